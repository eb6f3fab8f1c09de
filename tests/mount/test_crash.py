"""kill -9 of the daemon. The next command recovers, with no manual unmount."""

import os
import subprocess
import sys
from collections.abc import Callable

import pytest

from tests.support import layouts
from tests.support.snapshot import Snapshot, assert_same, differences, snapshot
from tests.support.upheaval import upheave
from tests.support.view import View
from tests.support.waiting import DEADLINE, comes_true
from tests.support.workspace import Workspace

# Each runs until the mount fails, and prints a line for each round.
WRITERS = {
    "large-writes": """
file = os.open("large", os.O_WRONLY)
for n in itertools.count():
    os.pwrite(file, bytes([n % 256]) * 300_000, n * 70_001 % 4_000_000)
    print(flush=True)
""",
    "appends": """
file = os.open("small", os.O_WRONLY | os.O_APPEND)
while True:
    os.write(file, b"x" * 100)
    print(flush=True)
""",
    "names": """
for n in itertools.count():
    os.mkdir(f"dir/new{n}")
    pathlib.Path(f"dir/new{n}/draft").write_text("draft")
    os.link(f"dir/new{n}/draft", f"dir/link{n}")
    os.rename(f"dir/new{n}/draft", "twin")
    os.rename("other", f"dir/new{n}/other")
    os.rename(f"dir/new{n}/other", "other")
    os.chmod("a", 0o600 + n % 8)
    os.unlink(f"dir/link{n}")
    print(flush=True)
""",
}


@pytest.mark.parametrize("kind", WRITERS)
def test_abort_is_exact_after_a_kill_in_mid_write(
    view: View, baseline: Snapshot, kind: str
) -> None:
    for rounds in (1, 40):
        pid = view.status()["pid"]
        program = [sys.executable, "-Sc", "import itertools, os, pathlib" + WRITERS[kind]]
        with subprocess.Popen(
            program, cwd=view.path, stdout=subprocess.PIPE, stderr=subprocess.PIPE
        ) as writer:
            try:
                assert writer.stdout
                assert len(writer.stdout.read(rounds)) == rounds, writer.communicate()[1]
                view.kill_daemon(pid)
                writer.communicate(timeout=DEADLINE)
            finally:
                writer.kill()
        view.cowfs("abort")
        assert_same(baseline, snapshot(view.project))
        view.mount()
        view.assert_shows(baseline)


def test_finished_work_and_checkpoints_survive_a_kill(view: View, baseline: Snapshot) -> None:
    pid = view.status()["pid"]
    (view.path / "a").write_text("checkpointed")
    view.cowfs("checkpoint", "good")
    good = snapshot(view.path)
    upheave(view.path)
    changed = snapshot(view.path)
    view.kill_daemon(pid)
    view.mount()
    assert_same(changed, snapshot(view.path))
    assert view.status()["tainted_paths"] == []
    view.assert_abort_restores(good, "--to", "good", over=baseline)
    view.assert_abort_restores(baseline)


def test_dead_mount_still_names_its_view(
    workspace: Workspace, view: View, baseline: Snapshot
) -> None:
    upheave(view.path)
    view.kill_daemon()
    workspace.cowfs("-C", view.path / "fresh", "abort", cwd=workspace.root)
    assert_same(baseline, snapshot(view.project))


def test_dead_mount_that_is_in_use_does_not_block_the_next(view: View, baseline: Snapshot) -> None:
    with subprocess.Popen(["cat"], cwd=view.path / "dir", stdin=subprocess.PIPE):
        view.kill_daemon()
        view.mount()
        view.assert_shows(baseline)


@pytest.mark.modes("through")
def test_outside_edit_after_a_kill_is_not_taken_for_our_own(view: View) -> None:
    pid = view.status()["pid"]
    (view.path / "a").write_text("view")
    view.kill_daemon(pid)
    (view.project / "a").write_text("user")
    view.cowfs("abort", code=3)
    assert (view.project / "a").read_text() == "user"


@pytest.mark.modes("through")
def test_killed_abort_ends_wholly_done_or_wholly_not(
    workspace: Workspace, mount: Callable[..., View]
) -> None:
    layouts.crowded(workspace.project)
    baseline = snapshot(workspace.project)
    view = mount()
    workspace.sh(view.path, "rm many/*")
    emptied, pid = snapshot(view.project), view.status()["pid"]
    with subprocess.Popen(view.cowfs.argv("abort"), env=workspace.env, cwd=workspace.root):
        assert comes_true(lambda: os.listdir(view.project / "many"))
        view.kill_daemon(pid)
    view.mount()
    found = snapshot(view.project)
    assert not differences(baseline, found) or not differences(emptied, found)
    view.assert_abort_restores(baseline)
