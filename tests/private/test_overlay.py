"""A private view holds its own changes, and shows the project as it is now for all the rest."""

import os
import shutil
from collections.abc import Callable
from pathlib import Path

import pytest

from tests.support.layouts import MIB
from tests.support.snapshot import Snapshot, assert_same, snapshot
from tests.support.syscalls import opened, patch, raw_listing
from tests.support.upheaval import upheave
from tests.support.view import View
from tests.support.waiting import comes_true
from tests.support.workspace import Workspace


def test_status_says_that_changes_show_on_commit(view: View) -> None:
    (view.path / "a").write_text("view")
    status = view.status()
    found = [status[field] for field in ("mode", "visibility", "pending_changes", "tainted")]
    assert found == ["private", "on-commit", 1, False]


def test_dry_run_publishes_nothing(view: View, baseline: Snapshot) -> None:
    upheave(view.path)
    changed = snapshot(view.path)
    assert view.cowfs.json("commit", "--dry-run")["dry_run"]
    view.assert_shows(changed, over=baseline)


def test_commit_works_while_unmounted(view: View) -> None:
    upheave(view.path)
    changed = snapshot(view.path)
    view.cowfs("unmount")
    view.cowfs("commit")
    assert_same(changed, snapshot(view.project))
    view.mount()
    view.assert_shows(changed)


def test_commit_leaves_untouched_files_alone(view: View) -> None:
    def stamps() -> list[tuple[int, int]]:
        statuses = [(view.project / name).stat() for name in ("b", "large", "dir/sub/d", "twin")]
        return [(status.st_ino, status.st_ctime_ns) for status in statuses]

    before = stamps()
    (view.path / "dir/c").write_text("view")
    view.assert_commit_publishes()
    assert stamps() == before


def test_untouched_files_follow_the_project_and_changed_ones_do_not(
    workspace: Workspace, view: View
) -> None:
    workspace.sh(view.path, "echo view >dir/c; echo view >dir/ours; rm a; cat b dir/* || true")
    workspace.sh(view.project, "for f in a b dir/c dir/theirs; do echo user >$f; done; rm dir/twin")
    listing = ["c", "ours", "sub", "theirs"]
    assert comes_true(lambda: sorted(os.listdir(view.path / "dir")) == listing)
    assert comes_true(lambda: (view.path / "b").read_text() == "user\n")
    assert view.changes() == {"a": "deleted", "dir/c": "modified", "dir/ours": "added"}
    assert (view.path / "dir/c").read_text() == "view\n"
    assert not (view.path / "a").exists()


def test_checkpoint_freezes_only_the_views_changes(view: View) -> None:
    (view.path / "a").write_text("checkpointed")
    view.cowfs("checkpoint", "good")
    (view.path / "a").write_text("later")
    (view.path / "b").write_text("later")
    (view.project / "b").write_text("user")
    (view.project / "dir/c").write_text("user")
    view.cowfs("abort", "--to", "good")
    found = [(view.path / name).read_text() for name in ("a", "b", "dir/c")]
    assert found == ["checkpointed", "user", "user"]
    view.assert_commit_publishes()


def test_commit_after_a_rewind_publishes_the_checkpoint(view: View, baseline: Snapshot) -> None:
    upheave(view.path)
    view.cowfs("checkpoint", "good")
    good = snapshot(view.path)
    patch(view.path / "large", MIB, b"later" * 2000)
    shutil.rmtree(view.path / "fresh")
    os.rename(view.path / "moved", view.path / "dir")
    assert view.changes("--from", "good")["large"] == "modified"
    view.assert_abort_restores(good, "--to", "good", over=baseline)
    assert view.assert_commit_publishes() == good


def test_abort_needs_no_consent_and_keeps_the_users_edits(workspace: Workspace, view: View) -> None:
    workspace.sh(view.path, "echo view >a; rm b; mv dir moved; echo view >new")
    workspace.sh(view.project, "for f in a b dir/c new; do echo user >$f; done")
    view.assert_abort_restores(snapshot(view.project))


def test_no_name_is_reserved(view: View) -> None:
    for name in (".wh.a", ".wh..wh..opq", "dir/.wh.c", ".fuse_hidden0001"):
        (view.path / name).write_text(name)
    view.remount()
    assert {"a", "dir/c", ".wh.a", ".wh..wh..opq"} <= view.assert_commit_publishes().keys()


def test_inode_numbers_survive_copy_up_rename_remount_and_commit(
    workspace: Workspace, view: View
) -> None:
    def numbers(directory: Path) -> set[int]:
        with opened(directory, os.O_RDONLY) as descriptor:
            listed = {n: i for n, i in raw_listing(descriptor).items() if n not in (".", "..")}
        assert listed == {name: (directory / name).lstat().st_ino for name in listed}
        return set(listed.values())

    projects = numbers(view.project)
    workspace.sh(view.path, "echo view >>a; chmod 600 b; mv small renamed; echo view >dir/new")
    workspace.sh(view.path, "echo view >>twin; mv other moved; touch -h link")
    patch(view.path / "large", MIB, b"view")
    assert numbers(view.path) == projects
    new = (view.path / "dir/new").stat().st_ino
    assert new not in projects
    view.remount()
    assert (numbers(view.path), (view.path / "dir/new").stat().st_ino) == (projects, new)
    view.cowfs("commit")
    assert (numbers(view.path), (view.path / "dir/new").stat().st_ino) == (projects, new)


RENAMES = {
    "untouched": "mv dir moved",
    "half-edited": "echo view >dir/c; rm dir/sub/d; mv dir other/in; echo view >other/in/sub/new",
    "swapped": "mv dir spare; mv other dir; mv spare other",
    "inside-out": "mv dir/sub sub; mv dir sub/dir; mv sub dir",
    "old-name-reused": "mv dir moved; mkdir -p dir/sub; echo view >dir/c",
    "onto-a-deleted-name": "rm -r other; mv dir other",
    "out-of-a-deleted-parent": "mv dir/sub kept; rm -r dir; echo file >dir",
}


@pytest.mark.parametrize("rename", RENAMES)
def test_directory_rename_is_published_as_in_a_plain_directory(
    workspace: Workspace, view: View, baseline: Snapshot, rename: str
) -> None:
    workspace.sh(workspace.root, f"cp -a project plain; cd plain; {RENAMES[rename]}")
    workspace.sh(view.path, RENAMES[rename])
    assert_same(baseline, snapshot(view.project))
    assert_same(snapshot(workspace.root / "plain"), view.assert_commit_publishes(), times=False)


def test_renamed_directory_follows_the_project_and_moves_with_its_inodes(view: View) -> None:
    os.rename(view.path / "dir", view.path / "moved")
    assert (view.path / "moved/c").read_text() == "dir/c"
    (view.project / "dir/c").write_text("user")
    (view.project / "dir/sub/new").write_text("user")
    inode = (view.project / "dir/sub/d").stat().st_ino
    assert comes_true(lambda: (view.path / "moved/c").read_text() == "user")
    assert comes_true(lambda: (view.path / "moved/sub/new").read_text() == "user")
    view.assert_commit_publishes()
    assert (view.project / "moved/sub/d").stat().st_ino == inode


def test_commit_does_not_follow_a_symlink_put_in_a_directorys_place(
    workspace: Workspace, mount: Callable[..., View]
) -> None:
    view = mount()
    workspace.sh(view.path, "echo view >other/e; echo view >other/new")
    workspace.sh(view.project, "mv other ../neighbour; ln -s ../neighbour other")
    before = snapshot(workspace.root / "neighbour")
    view.cowfs("commit", code=3)
    view.cowfs("commit", "--ours")
    assert_same(before, snapshot(workspace.root / "neighbour"))
    assert (view.project / "other/new").read_text() == "view\n"
