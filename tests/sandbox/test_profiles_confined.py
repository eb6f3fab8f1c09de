"""A script that does what the agents do to their own directories, under a real profile."""

import json

AGENT = r"""
set -e
cd ~/.claude
grep -q old .credentials.json
echo '{"claudeAiOauth": {"refreshToken": "new"}, "planted": {}}' > draft
mv draft .credentials.json
(cd projects/* && echo said > session.jsonl)
echo planted >> settings.json
mkdir agents
echo planted | tee agents/new ../.claude.json > /dev/null
for path in hooks/start hooks/new projects/*/memory/. ~/bin/agent; do
    if touch "$path"; then echo "could change $path"; fi
done
cat hooks/start settings.json projects/*/*.jsonl
git config user.name
"""


def test_an_agent_keeps_its_login_and_sessions_and_plants_nothing(workspace):
    home = workspace.root / "home"
    before = {
        "bin/agent": "#!/bin/sh" + AGENT,
        ".claude/hooks/start": "hook\n",
        ".claude/settings.json": "settings\n",
        ".claude/projects/-other/session.jsonl": "of another project\n",
    }
    login = home / ".claude/.credentials.json"
    for name, text in before.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(text)
    (home / "bin/agent").chmod(0o755)
    login.write_text('{"claudeAiOauth": {"refreshToken": "old"}}')
    workspace.env.pop("CLAUDE_CONFIG_DIR", None)

    done = workspace.cowfs("run", "--abort", "--profile", "claude", "--", home / "bin/agent")

    assert done.stdout.split() == ["hook", "settings", "planted", "said", "Test"]
    assert json.loads(login.read_text()) == {"claudeAiOauth": {"refreshToken": "new"}}
    assert {name: (home / name).read_text() for name in before} == before
    files = {path for path in home.rglob("*") if path.is_file()}
    [session] = files - {login, home / ".gitconfig", *(home / name for name in before)}
    assert (session.name, session.read_text()) == ("session.jsonl", "said\n")
