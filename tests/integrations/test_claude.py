"""The hooks for Claude Code: called as its documentation says, and with --long by itself."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.snapshot import snapshot
from tests.support.unprivileged import CHECKOUT

PLUGIN = CHECKOUT / "integrations/claude"
HOOKS = json.loads((PLUGIN / "hooks/hooks.json").read_text())["hooks"]
PATH = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
CLAUDE = "@anthropic-ai/claude-code-linux-x64"


@pytest.fixture
def hook(workspace):
    def hook(directory, event="PreToolUse", tool="Bash", *, wrapper=(), **given):
        command = HOOKS[event][0]["hooks"][0]["command"]
        told = {"hook_event_name": event, "cwd": str(directory), "tool_name": tool}
        ours = {"CLAUDE_PLUGIN_ROOT": str(PLUGIN), "CLAUDE_PROJECT_DIR": str(directory)}
        return subprocess.run(
            [*wrapper, "sh", "-c", command],
            input=json.dumps(told | {"tool_input": given}),
            env=workspace.env | ours | {"PATH": PATH},
            cwd=workspace.root,
            capture_output=True,
            text=True,
        )

    return hook


def names(view):
    with view.handle() as handle:
        return [point.name for point in handle.checkpoints() if "#" in (point.name or "")]


def test_each_call_can_be_taken_back(workspace, view, hook):
    states = []
    for script in ("echo new > src/app.py", "rm -r src"):
        states.append(snapshot(view.path))
        assert hook(view.path, command=script).returncode == 0
        workspace.sh(view.path, script)
    first, second = names(view)
    assert second.startswith("before Bash rm -r src #")
    for name, state in ((second, states[1]), (first, states[0])):
        view.cowfs("abort", "--to", name)
        assert snapshot(view.path) == state


@pytest.mark.modes("private")
def test_command_at_the_projects_path_gets_checkpoints_whatever_its_text(view, hook):
    text = "--list $(touch owned)\0\n\x1b[2J" + "\U0001f600" * 500
    done = hook(view.project, wrapper=view.cowfs.argv("exec", "--"), command=text)
    assert done.returncode == 0, done.stderr
    [name] = names(view)
    assert name.startswith("before Bash --list $(touch owned) [2J")
    assert view.changes() == {}


@pytest.mark.modes("through")
def test_real_project_gets_a_notice_and_no_checkpoint(view, hook):
    assert (
        "no checkpoints" in json.loads(hook(view.project, "SessionStart").stdout)["systemMessage"]
    )
    assert hook(view.project, command="true").returncode == 0
    assert names(view) == []


def test_a_command_in_a_copy_view_gets_a_notice_and_is_not_blocked(project, cowfs, hook):
    cowfs("mount", "--mode", "copy")
    wrapper = cowfs.argv("-C", project, "exec", "--")
    assert "no checkpoints" in hook(project, "SessionStart", wrapper=wrapper).stdout
    assert hook(project, wrapper=wrapper, command="ls").returncode == 0


def test_call_is_blocked_when_its_view_is_gone(project, hook):
    done = hook(project, wrapper=["env", f"COWFS_INSIDE={project}"], command="rm -r src")
    assert (done.returncode, done.stderr[:33]) == (2, "cowfs could not make a checkpoint")


@pytest.fixture(scope="session")
def claude(tmp_path_factory):
    home = tmp_path_factory.mktemp("claude")
    subprocess.run(["npm", "install", "--prefix", home, f"{CLAUDE}@2.1.358"], check=True)
    return home / "node_modules" / CLAUDE / "claude"


@pytest.mark.long
@pytest.mark.root
@pytest.mark.timeout(600)
def test_claude_code_checkpoints_its_edits_and_its_shell(workspace, view, claude):
    before = snapshot(view.path)
    calls = [
        ("Write", {"file_path": f"{view.project}/notes.txt", "content": "notes\n"}),
        ("Bash", {"command": "rm -r src"}),
    ]
    agent = [claude, "-p", "go", "--plugin-dir", PLUGIN, "--allowedTools", "Write", "Bash"]
    model = [sys.executable, "-m", "tests.integrations.scripted_model", json.dumps(calls)]
    subprocess.run(
        ["unshare", "--net", *model, *view.cowfs.argv("exec", "--", *agent)],
        env=workspace.env | {"PATH": PATH},
        cwd=CHECKOUT,
        stdin=subprocess.DEVNULL,
        check=True,
    )
    assert not (view.path / "src").exists()
    write, shell = names(view)
    assert write.startswith("before Write notes.txt #")
    view.cowfs("abort", "--to", shell)
    assert view.changes() == {"notes.txt": "added"}
    view.assert_abort_restores(before, "--to", write)
