import pytest

from cowfs.errors import UsageError
from cowfs.sandbox import environment, profiles, secrets

AGENTS = {"claude": "CLAUDE_CONFIG_DIR", "codex": "CODEX_HOME", "pi": "PI_CODING_AGENT_DIR"}


@pytest.mark.parametrize(
    ("name", "hint"),
    [("Claud", "did you mean `claude`?"), ("x", "the profiles are claude, codex, pi, npm, pip")],
)
def test_an_unknown_name_is_answered_with_the_nearest_or_with_all(name, hint):
    with pytest.raises(UsageError, match=f"unknown profile '{name}'") as caught:
        profiles.find(name, "/home/u", {})
    assert caught.value.hint == hint


@pytest.mark.parametrize(
    ("name", "sessions"),
    [
        ("claude", "/home/u/.claude/projects/-work-my-app-x"),
        ("codex", "/home/u/.codex/sessions"),
        ("pi", "/home/u/.pi/agent/sessions/--work-my_app.x--"),
    ],
)
def test_an_agent_may_write_only_its_sessions(name, sessions):
    profile = profiles.find(name, "/home/u", {}, "/work/my_app.x")
    assert profile.allow_write == (sessions,)
    assert set(profile.prepare) == {sessions, *profile.deny_write}


@pytest.mark.parametrize("name", ["claude", "pi"])
def test_sessions_are_not_kept_for_a_directory_too_long_to_name_them(name):
    profile = profiles.find(name, "/home/u", {}, "/long" * 60)
    assert (profile.allow_write, profile.prepare) == ((), {})


@pytest.mark.parametrize(("name", "variable"), AGENTS.items())
def test_an_agents_variable_moves_its_files_and_its_login_stays_a_secret(name, variable):
    environ = {variable: "/moved"}
    profile = profiles.find(name, "/home/u", environ, "/work")
    [login] = profile.logins
    assert profile.private == ("/moved",)
    assert all(path.startswith("/moved/") for path in profile.copied + profile.allow_write)
    assert login.path in profile.copied
    assert login.path in secrets.paths("/home/u", environ)
    assert environment.filtered(environ, profile.allow_env) == (environ, [])


def test_an_agent_gets_its_own_keys_and_no_others():
    environ = dict.fromkeys(["ANTHROPIC_API_KEY", "ANTHROPIC_ADMIN_KEY", "OPENAI_API_KEY"], "k")
    given, _ = environment.filtered(environ, profiles.find("claude", "/home/u", {}).allow_env)
    assert list(given) == ["ANTHROPIC_API_KEY"]


def test_codex_sees_the_users_skills_and_can_put_its_own_beside_them(tmp_path):
    skills = tmp_path / ".codex/skills"
    for name in ("mine", ".system"):
        (skills / name).mkdir(parents=True)
    shown = profiles.find("codex", str(tmp_path), {}).allow_read
    assert [path for path in shown if path.startswith(str(skills))] == [str(skills / "mine")]


def test_pi_reaches_only_the_providers_that_the_user_has_set_up(tmp_path):
    assert profiles.find("pi", str(tmp_path), {}).allow_hosts == ()
    (tmp_path / ".pi/agent").mkdir(parents=True)
    (tmp_path / ".pi/agent/auth.json").write_text('{"mistral": {}, "unheard-of": {}}')
    profile = profiles.find("pi", str(tmp_path), {"GROQ_API_KEY": "k"})
    assert profile.allow_hosts == ("api.groq.com", "api.mistral.ai")


def test_a_mirror_that_a_variable_names_is_reached_on_its_own_port():
    environ = {
        "PIP_INDEX_URL": "https://me:word@one.example/simple",
        "PIP_EXTRA_INDEX_URL": "http://two.example:8080 file:///wheels https://*/",
    }
    hosts = profiles.find("pip", "/home/u", environ).allow_hosts
    assert hosts == ("pypi.org", "files.pythonhosted.org", "one.example:443", "two.example:8080")
