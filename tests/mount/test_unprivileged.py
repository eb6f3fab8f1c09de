"""An ordinary user's view: mounted by fusermount3, with a daemon that permissions bind."""

import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import pytest

from tests.support.layouts import MANY, crowded
from tests.support.snapshot import Snapshot, assert_same, snapshot
from tests.support.syscalls import opened
from tests.support.upheaval import upheave
from tests.support.view import View
from tests.support.waiting import comes_true
from tests.support.workspace import Workspace

pytestmark = pytest.mark.unprivileged

CHURN = """
import os
print(flush=True)
while True:
    os.utime(".")
"""


def test_very_first_access_is_allowed(view: View) -> None:
    """Until something asks for its attributes, the kernel takes a mount's root to be root's."""
    assert (view.path / "a").read_text() == "a"


@pytest.mark.modes("private")
def test_very_first_access_is_allowed_amid_outside_edits(view: View) -> None:
    """The kernel discards attributes that cross an invalidation, and judges by those it had."""
    command = [sys.executable, "-c", CHURN]
    with subprocess.Popen(command, cwd=view.project, stdout=subprocess.PIPE) as churn:
        try:
            assert churn.stdout and churn.stdout.readline()
            for _ in range(4):
                view.remount()
                assert (view.path / "a").read_text() == "a"
        finally:
            churn.kill()


def test_root_follows_outside_edits_before_and_after_the_first_access(view: View) -> None:
    for bits in (0o750, 0o700, 0o755):
        assert view.path.stat().st_mode & 0o777 != bits
        view.project.chmod(bits)
        assert comes_true(lambda bits=bits: view.path.stat().st_mode & 0o777 == bits)
        assert "a" in os.listdir(view.path)


def test_daemon_has_no_privilege_and_recovers_from_a_kill(view: View, baseline: Snapshot) -> None:
    pid = view.status()["pid"]
    assert "CapEff:\t0000000000000000" in Path(f"/proc/{pid}/status").read_text()
    upheave(view.path)
    view.kill_daemon(pid)
    view.mount()
    view.assert_abort_restores(baseline)


def test_git_works_with_its_read_only_objects(
    workspace: Workspace, project: Path, mount: Callable[..., View]
) -> None:
    workspace.sh(project, "git init -q; git add -A; git commit -qm start")
    baseline = snapshot(project)
    view = mount()
    workspace.sh(view.path, "echo view >a; git commit -qam view; git gc -q; git fsck; rm -rf .git")
    view.assert_abort_restores(baseline)


def test_unreadable_entries_return_with_all_they_held(
    workspace: Workspace, project: Path, baseline: Snapshot, mount: Callable[..., View]
) -> None:
    locked = {name: (project / name).stat().st_mode for name in ("dir", "other", "a", "large")}
    for name in locked:
        (project / name).chmod(0)
    closed = snapshot(project)
    view = mount()
    view.assert_shows(closed)
    workspace.sh(view.path, "chmod 700 dir; rm -r dir; mv other moved; rm -f a")
    workspace.sh(view.path, "chmod 200 large; echo view >large; chmod 0 large")
    view.remount()
    view.assert_abort_restores(closed)
    view.drop()
    for name, bits in locked.items():
        (project / name).chmod(bits)
    assert_same(baseline, snapshot(project))


def test_locked_changes_can_be_listed_committed_and_dropped(
    workspace: Workspace, view: View
) -> None:
    workspace.sh(
        view.path, "echo view >a; chmod 0 a; mkdir -m 0 shut; chmod 555 dir; rm -f readonly"
    )
    assert view.changes() == {
        "a": "modified",
        "shut": "added",
        "dir": "metadata",
        "readonly": "deleted",
    }
    changed = snapshot(view.path)
    view.cowfs("commit")
    view.drop()
    assert_same(changed, snapshot(view.project))


def test_file_created_read_only_stays_writable_among_many_others(
    workspace: Workspace, mount: Callable[..., View]
) -> None:
    crowded(workspace.project)
    view = mount()
    with opened(view.path / "object", os.O_WRONLY | os.O_CREAT, 0o444) as file:
        os.write(file, b"first ")
        for name in MANY:  # Pushes it out of any descriptor cache.
            (view.path / "many" / name).read_bytes()
        view.cowfs("checkpoint")
        os.write(file, b"second")
    assert (view.path / "object").read_text() == "first second"


@pytest.mark.modes("through")
def test_outside_edits_are_followed_and_told_from_our_own(view: View) -> None:
    (view.path / "a").write_text("view")
    assert (view.path / "b").read_text() == "b"
    (view.project / "b").write_text("user")
    assert comes_true(lambda: (view.path / "b").read_text() == "user")
    assert view.status()["tainted_paths"] == []
    (view.project / "a").write_text("user")
    assert view.status()["tainted_paths"] == ["a"]
