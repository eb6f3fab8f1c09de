"""Which layer wins, and what a project's file cannot do."""

import json

import pytest

from cowfs.cli.main import main
from cowfs.review.patterns import Patterns


def test_each_layer_overrides_those_below(files, config, monkeypatch):
    def seen(*flags):
        setting = config("review.mode", *flags)
        return setting["value"], setting["source"], setting["origin"]

    assert seen() == ("task", "default", "default")
    files.user.write_text('review.mode = "risky"\nquota = "1M"')
    assert seen() == ("risky", "user", f"{files.user}:1")
    files.project.write_text('[review]\nmode = "tool"')
    assert seen() == ("tool", "project", f"{files.project}:2")
    monkeypatch.setenv("COWFS_REVIEW_MODE", "Task")
    assert seen() == ("task", "environment", "COWFS_REVIEW_MODE")
    assert seen("--review-mode", "RISKY") == ("risky", "flag", "--review-mode")
    assert config("quota")["value"] == 1 << 20


def test_a_bad_variable_is_named(config, monkeypatch):
    monkeypatch.setenv("COWFS_HISTORY_COUNT", "many")
    assert config(code=2)["message"].startswith("COWFS_HISTORY_COUNT: ")


# The key, the user's value, the project's, the outcome, and what is ignored.
MERGES = [
    ("mode", "private", "through", "private", "through"),
    ("mode", "private", "auto", "private", "auto"),
    ("mode", "through", "private", "private", None),
    ("durability", "strict", "fast", "strict", "fast"),
    ("durability", None, "strict", "strict", None),
    ("quota", 100, 200, 100, 200),
    ("quota", 100, 50, 50, None),
    ("history.count", None, 0, 128, 0),
    ("history.count", 2, 5, 5, None),
    ("history.age", 9, 1, 9, 1),
    ("history.size", 9, 1, 9, 1),
    ("review.mode", "tool", "risky", "tool", "risky"),
    ("isolation", "bubblewrap", "none", "bubblewrap", "none"),
    ("network.mode", None, "allow", "deny", "allow"),
    ("network.mode", "allow", "allowlist", "allowlist", None),
    ("network.allow", ["*.a.org"], ["x.a.org", "xa.org"], ["x.a.org"], ["xa.org"]),
    ("network.allow", ["x.a.org"], ["*"], ["x.a.org"], ["*"]),
    ("network.deny", ["a.org"], [], ["a.org"], None),
    ("env.allow", None, ["TOKEN"], [], ["TOKEN"]),
    ("filesystem.allow_write", None, ["a", "/", "~", "a/../.."], ["a"], ["/", "~", "a/../.."]),
    ("filesystem.allow_write", ["a/**"], ["a/b", "ab"], ["a/b"], ["ab"]),
    ("filesystem.allow_write", ["a"], ["**"], ["a"], ["**"]),
    ("filesystem.allow_write", None, [], [], None),
    ("filesystem.allow_read", None, ["~/.ssh"], [], ["~/.ssh"]),
    ("filesystem.allow_read", ["~"], ["~/**/.env", "~/.ssh"], [], ["~/**/.env", "~/.ssh"]),
    ("filesystem.allow_read", ["/", "~/a"], ["/tmp", "~/a/"], ["~/a/"], ["/tmp"]),
    ("filesystem.allow_read", ["~/a", "~/b"], ["~/a"], ["~/a"], None),
    ("filesystem.allow_read", ["~/a"], ["~"], ["~/a"], ["~"]),
    ("filesystem.allow_write", [".", "~"], ["a", "~/.ssh"], ["a"], ["~/.ssh"]),
    ("env.allow", ["*", "A"], ["A", "GH_TOKEN", "*_KEY"], ["A"], ["GH_TOKEN", "*_KEY"]),
    ("network.allow", ["*"], ["a.org", "localhost"], ["a.org"], ["localhost"]),
    ("network.allow", ["*", "10.0.0.1"], ["10.0.0.1", "10.0.0.0/8"], ["10.0.0.1"], ["10.0.0.0/8"]),
    ("filesystem.deny_read", ["a"], ["b"], ["a", "b"], None),
    ("filesystem.deny_write", ["a"], [], ["a"], None),
    ("filesystem.volatile", ["*.log"], [".turbo"], ["*.log", ".turbo"], None),
    ("filesystem.volatile", None, ["*", ".turbo"], [".turbo"], ["*"]),
    ("filesystem.volatile", None, ["*.py"], [], ["*.py"]),
    ("filesystem.volatile", None, [".git/refs"], [], [".git/refs"]),
]


@pytest.mark.parametrize(("key", "users", "projects", "outcome", "ignored"), MERGES)
def test_a_project_only_tightens(files, config, key, users, projects, outcome, ignored):
    if users is not None:
        files.user.write_text(f"{key} = {json.dumps(users)}")
    files.project.write_text(f"{key} = {json.dumps(projects)}")
    report = config(key)
    assert report["value"] == outcome
    assert [each["value"] for each in report["ignored"]] == [ignored] * (ignored is not None)
    assert any("is ignored" in warning for warning in report["warnings"]) == (ignored is not None)


def test_a_project_cannot_make_tracked_files_volatile(workspace, project, files, config):
    workspace.sh(project, "git init -q; git add .; git config core.fsmonitor 'touch ran'")
    files.project.write_text('filesystem.volatile = ["src", "*.py", "*.log", "/app.py"]')
    assert config("filesystem.volatile")["value"] == ["*.log", "/app.py"]
    assert not (project / "ran").exists()


@pytest.mark.parametrize(
    ("pattern", "covered", "spared"),
    [
        (".turbo/", b"a/.turbo/b", b"a.turbo"),
        ("/out", b"out/a", b"a/out"),
        ("a/*.log", b"x/a/\xff\n.log", b"a/b/c.log"),
        ("a/**/z", b"a/b/c/z/d", b"z/a"),
    ],
)
def test_patterns_match_whole_names(pattern, covered, spared):
    assert Patterns([pattern]).matches(covered)
    assert not Patterns([pattern]).matches(spared)


def test_config_prints_a_table_or_one_value(project, files, capsys):
    files.project.write_text('isolation = "bubblewrap"')
    assert main(["-C", str(project), "config"]) == 0
    out, err = capsys.readouterr()
    assert f"isolation bubblewrap {files.project}:1 filesystem" in " ".join(out.split())
    assert err == ""
    assert main(["-C", str(project), "config", "history.age"]) == 0
    assert capsys.readouterr().out == "30d\n"


def test_a_mistyped_key_gets_a_suggestion(config):
    assert config("histroy.count", code=2)["hint"] == "did you mean `history.count`?"
