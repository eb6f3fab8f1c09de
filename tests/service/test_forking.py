"""`mount --from`: its sources, its refusals, and what a killed one leaves."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.leftovers import processes_of
from tests.support.waiting import comes_true

# A client that dies just before or just after its source makes the store.
KILLED_CLIENT = """
import os, signal, sys
from cowfs.cli.main import main
from cowfs.service.session import Session

def call(*arguments, real=Session.call):
    if sys.argv[1] == "after":
        real(*arguments)
    os.kill(os.getpid(), signal.SIGKILL)

Session.call = call
main(["mount", "--from", "base", "--name", "fork"])
"""


@pytest.fixture
def base(project, cowfs):
    status = cowfs.json("mount", "--mode", "private", "--name", "base")
    Path(status["mountpoint"], "early").write_text("early")
    cowfs("checkpoint", "mark@1")
    Path(status["mountpoint"], "late").write_text("late")
    return status


def layout(state_dir):
    return sorted(state_dir.glob("*/*"))


def added(cowfs, name):
    return sorted(change["path"] for change in cowfs.json("--view", name, "diff")["changes"])


@pytest.mark.parametrize("state", ["mounted", "unmounted", "crashed"])
def test_fork_starts_from_its_source_in_any_state(base, cowfs, state):
    if state == "unmounted":
        cowfs("unmount")
    elif state == "crashed":
        os.kill(base["pid"], signal.SIGKILL)
    fork = cowfs.json("mount", "--from", "base", "--name", "fork")
    assert (fork["mode"], fork["mounted"]) == ("private", True)
    assert [point["name"] for point in fork["checkpoints"]] == ["fork"]
    assert cowfs.json("--view", "base", "status")["mounted"] == (state != "unmounted")
    cowfs("--view", "base", "drop", "--force")
    assert Path(fork["mountpoint"], "late").read_text() == "late"


def test_fork_can_start_from_a_checkpoint(base, cowfs):
    cowfs("mount", "--from", "base@mark@1", "--name", "fork", env={"COWFS_MODE": "through"})
    assert added(cowfs, "fork") == ["early"]


def test_fork_can_be_served_in_the_foreground(base, project, cowfs):
    command = cowfs.argv("mount", "--from", "base", "--name", "fork", "--foreground", "--json")
    with subprocess.Popen(command, cwd=project, env=cowfs.env, stdout=subprocess.PIPE) as process:
        try:
            assert json.loads(process.stdout.readline())["pending_changes"] == 2
            cowfs("--view", "fork", "unmount")
            assert process.wait(30) == 0
        finally:
            process.kill()


@pytest.mark.parametrize(
    ("source", "name", "code"),
    [
        ("nobody", "fork", "unknown-view"),
        ("base@never", "fork", "unknown-checkpoint"),
        ("base@", "fork", "unknown-checkpoint"),
        ("../base", "fork", "usage"),
        ("through", "fork", "usage"),
        ("base", "base", "usage"),
    ],
)
def test_refused_fork_leaves_nothing_behind(workspace, base, cowfs, source, name, code):
    cowfs("mount", "--name", "through")
    before = layout(workspace.state_dir), processes_of(workspace.root)
    error = cowfs.json("mount", ".", "../new/place", "--from", source, "--name", name, code=2)
    assert error["error"]["code"] == code
    assert (layout(workspace.state_dir), processes_of(workspace.root)) == before
    assert not (workspace.root / "new").exists()


@pytest.mark.parametrize("moment", ["before", "after"])
@pytest.mark.parametrize("then", ["mount", "drop"])
def test_killed_fork_is_no_view_and_is_cleared_away(workspace, base, cowfs, moment, then):
    command = [sys.executable, "-c", KILLED_CLIENT, moment]
    killed = subprocess.run(command, cwd=workspace.project, env=workspace.env)
    assert killed.returncode == -signal.SIGKILL
    assert comes_true(lambda: list(processes_of(workspace.root)) == [base["pid"]])
    assert [view["name"] for view in cowfs.json("list")["views"]] == ["base"]
    cowfs("--view", "fork", "status", code=2)
    if then == "mount":
        cowfs("mount", "--from", "base", "--name", "fork")
        assert added(cowfs, "fork") == ["early", "late"]
    else:
        cowfs("drop", "--force")
        assert layout(workspace.state_dir) == []


def test_one_of_racing_forks_gets_the_name(base, project, cowfs):
    command = cowfs.argv("mount", "--from", "base", "--name", "fork")
    racers = [subprocess.Popen(command, cwd=project, env=cowfs.env) for _ in range(3)]
    assert sorted(racer.wait(60) for racer in racers) == [0, 2, 2]
    assert added(cowfs, "fork") == ["early", "late"]
