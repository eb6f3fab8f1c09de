"""A view outlives its mount."""

import os
import shutil

from tests.support.snapshot import Snapshot, assert_same, snapshot
from tests.support.upheaval import upheave
from tests.support.view import View


def test_pending_changes_survive_a_remount(view: View, baseline: Snapshot) -> None:
    upheave(view.path)
    changed, changes = snapshot(view.path), view.changes()
    view.remount()
    assert_same(changed, snapshot(view.path))
    assert view.changes() == changes
    view.assert_abort_restores(baseline)


def test_abort_works_while_unmounted(view: View, baseline: Snapshot) -> None:
    upheave(view.path)
    view.cowfs("unmount")
    assert os.listdir(view.path) == []
    view.cowfs("abort")
    assert_same(baseline, snapshot(view.project))
    assert not view.status()["mounted"]


def test_delete_and_recreate_hold_across_remounts(view: View, baseline: Snapshot) -> None:
    shutil.rmtree(view.path / "dir")
    view.remount()
    (view.path / "dir/sub").mkdir(parents=True)
    (view.path / "dir/sub/new").touch()
    view.remount()
    assert sorted(snapshot(view.path / "dir")) == [".", "sub", "sub/new"]
    view.assert_abort_restores(baseline)


def test_checkpoints_and_the_review_survive_a_remount(view: View, baseline: Snapshot) -> None:
    (view.path / "a").write_text("first")
    view.cowfs("checkpoint", "first")
    first = snapshot(view.path)
    (view.path / "a").write_text("second")
    view.cowfs("review", "begin")
    second = snapshot(view.path)
    (view.path / "a").write_text("third")
    view.remount()
    upheave(view.path)
    view.assert_abort_restores(second, over=baseline)
    view.assert_abort_restores(first, "--to", "first", over=baseline)


def test_inode_numbers_are_the_projects_throughout(view: View) -> None:
    inodes = {name: (view.project / name).stat().st_ino for name in ("a", "b", "large", "dir/c")}
    (view.path / "a").write_text("edited")
    view.remount()
    assert {name: (view.path / name).stat().st_ino for name in inodes} == inodes
    upheave(view.path)
    view.cowfs("abort")
    assert {name: (view.path / name).stat().st_ino for name in inodes} == inodes


def test_drop_refuses_pending_changes_until_forced(view: View, baseline: Snapshot) -> None:
    upheave(view.path)
    changed = snapshot(view.path)
    view.cowfs("drop", code=3)
    assert_same(changed, snapshot(view.path))
    view.drop("--force")
    assert_same(baseline, snapshot(view.project))
