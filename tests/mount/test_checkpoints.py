"""Checkpoints, reviews and commits decide how far an abort goes."""

import os
import shutil

from tests.support.layouts import LARGE, MIB
from tests.support.snapshot import Snapshot, assert_same, snapshot
from tests.support.syscalls import opened, patch
from tests.support.upheaval import upheave
from tests.support.view import View


def test_mount_shows_the_project_and_changes_nothing(view: View, baseline: Snapshot) -> None:
    view.assert_shows(baseline)
    assert view.changes() == {}
    view.assert_abort_restores(baseline)


def test_skipped_review_is_rewound_with_the_next(view: View, baseline: Snapshot) -> None:
    (view.path / "a").write_text("before the first begin")
    anchor = snapshot(view.path)
    view.cowfs("review", "begin")
    (view.path / "b").write_text("first edit")
    view.cowfs("review", "skip")
    view.cowfs("review", "begin")
    (view.path / "dir/c").write_text("second edit")
    view.assert_abort_restores(anchor, over=baseline)
    assert view.changes() == {"a": "modified"}
    view.assert_abort_restores(baseline)


def test_abort_all_goes_past_the_open_review(view: View, baseline: Snapshot) -> None:
    (view.path / "a").write_text("before the review")
    view.cowfs("review", "begin")
    upheave(view.path)
    view.assert_abort_restores(baseline, "--all")


def test_each_checkpoint_can_be_rewound_to_in_turn(view: View, baseline: Snapshot) -> None:
    upheave(view.path)
    states = []
    for number in range(3):
        view.cowfs("checkpoint", f"step{number}")
        states.append(snapshot(view.path))
        patch(view.path / "large", MIB + number * 3000, bytes([number]) * 5000)
        (view.path / "a").write_text(f"version {number}")
        os.rename(view.path / "fresh", view.path / "spare")
        os.rename(view.path / "moved", view.path / "fresh")
        os.rename(view.path / "spare", view.path / "moved")
        (view.path / f"fresh/file{number}").touch()
    for number in (2, 0):
        view.cowfs("abort", "--to", f"step{number}")
        view.assert_shows(states[number], over=baseline, store_links=True)
    view.assert_abort_restores(baseline)


def test_checkpoint_can_be_rewound_to_again(view: View, baseline: Snapshot) -> None:
    (view.path / "a").write_text("kept")
    view.cowfs("checkpoint", "good")
    good = snapshot(view.path)
    for _ in range(2):
        upheave(view.path)
        view.assert_abort_restores(good, "--to", "good", over=baseline)


def test_files_new_before_a_checkpoint_are_saved_after_it(view: View, baseline: Snapshot) -> None:
    (view.path / "fresh").mkdir()
    (view.path / "fresh/small").write_text("new")
    (view.path / "fresh/large").write_bytes(LARGE)
    view.cowfs("checkpoint", "made")
    made = snapshot(view.path)
    (view.path / "fresh/small").write_text("edited")
    patch(view.path / "fresh/large", MIB, b"edited")
    shutil.rmtree(view.path / "fresh")
    view.assert_abort_restores(made, "--to", "made", over=baseline)


def test_descriptor_open_across_checkpoint_commit_and_abort_is_tracked(view: View) -> None:
    with opened(view.path / "small") as small, opened(view.path / "large") as large:

        def write(data: bytes) -> None:
            assert os.pwrite(small, data, 0) == os.pwrite(large, data, 0) == len(data)

        write(b"one")
        view.cowfs("commit")
        committed = snapshot(view.path)
        write(b"two")
        view.cowfs("checkpoint", "two")
        two = snapshot(view.path)
        write(b"six")
        view.assert_abort_restores(two, "--to", "two", over=committed)
        assert os.pread(small, 3, 0) == os.pread(large, 3, 0) == b"two"
        write(b"ten")
        view.assert_abort_restores(committed)


def test_commit_is_the_new_baseline(view: View) -> None:
    upheave(view.path)
    committed = view.assert_commit_publishes()
    shutil.rmtree(view.path / "fresh")
    (view.path / "moved/twin").write_text("after the commit")
    view.cowfs("abort")
    view.assert_shows(committed, store_links=True)


def test_dry_run_changes_nothing(view: View, baseline: Snapshot) -> None:
    upheave(view.path)
    changed = snapshot(view.path)
    view.cowfs("abort", "--dry-run")
    assert_same(changed, snapshot(view.path))
    view.assert_abort_restores(baseline)


def test_diff_lists_net_changes_only(view: View) -> None:
    (view.path / "a").write_text("edited")
    (view.path / "b").unlink()
    (view.path / "new").write_text("new")
    (view.path / "large").chmod(0o600)
    os.rename(view.path / "small", view.path / "renamed")
    (view.path / "passing").write_text("gone again")
    (view.path / "passing").unlink()
    assert view.changes() == {
        "a": "modified",
        "b": "deleted",
        "new": "added",
        "large": "metadata",
        "renamed": "renamed",
    }
