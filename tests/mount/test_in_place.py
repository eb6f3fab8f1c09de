"""--in-place: the mount covers the project's own path."""

from collections.abc import Callable
from pathlib import Path

from tests.support import leftovers
from tests.support.snapshot import Snapshot, assert_same, snapshot
from tests.support.upheaval import upheave
from tests.support.view import View


def test_abort_is_exact_above_and_below_the_mount(
    project: Path, baseline: Snapshot, mount: Callable[..., View]
) -> None:
    view = mount(in_place=True)
    upheave(project)
    view.assert_abort_restores(baseline)
    view.cowfs("unmount")
    assert leftovers.mounts_under(project) == []
    assert_same(baseline, snapshot(project))


def test_absolute_symlink_stays_within_the_view(project: Path, mount: Callable[..., View]) -> None:
    (project / "absolute").symlink_to(project / "a")
    view = mount(in_place=True)
    (project / "absolute").write_text("edited")
    assert view.changes() == {"a": "modified"}


def test_commit_reaches_the_directory_below(project: Path, mount: Callable[..., View]) -> None:
    view = mount(in_place=True)
    upheave(project)
    changed = snapshot(project)
    view.cowfs("commit")
    view.drop()
    assert_same(changed, snapshot(project))


def test_project_is_reachable_again_after_a_kill(
    project: Path, baseline: Snapshot, mount: Callable[..., View]
) -> None:
    view = mount(in_place=True)
    upheave(project)
    view.kill_daemon()
    view.assert_abort_restores(baseline)
