"""rename and renameat2."""

import errno
import os
import shutil
import stat
from pathlib import Path

import pytest

from tests.support.snapshot import assert_same, snapshot
from tests.support.syscalls import (
    RENAME_EXCHANGE,
    RENAME_NOREPLACE,
    RENAME_WHITEOUT,
    fails_with,
    patch,
    renameat2,
)


@pytest.mark.parametrize("name", ["a", "dir", "link", "fifo"])
def test_rename_keeps_the_inode_and_its_mtime(tree: Path, name: str) -> None:
    before = (tree / name).lstat()
    os.rename(tree / name, tree / "other/moved")
    after = (tree / "other/moved").lstat()
    assert (after.st_ino, after.st_mtime_ns) == (before.st_ino, before.st_mtime_ns)
    assert not os.path.lexists(tree / name)


def test_atomic_save_replaces_an_edited_file(tree: Path, file: Path) -> None:
    patch(file, 0, b"edited")
    for version in ("one", "two"):
        (tree / "draft").write_text(version)
        os.rename(tree / "draft", file)
        assert file.read_text() == version


def test_untouched_directory_moves_with_all_it_holds(tree: Path) -> None:
    before = snapshot(tree / "dir")
    os.rename(tree / "dir", tree / "other/moved")
    assert_same(before, snapshot(tree / "other/moved"))
    assert (tree / "other/moved/..").samefile(tree / "other")


def test_half_edited_directory_moves_and_can_be_edited_further(tree: Path) -> None:
    (tree / "dir/c").write_text("edited")
    (tree / "dir/new").write_text("new")
    (tree / "dir/twin").unlink()
    os.rename(tree / "dir", tree / "moved")
    assert sorted(os.listdir(tree / "moved")) == ["c", "new", "sub"]
    patch(tree / "moved/sub/d", 0, b"DIR")
    assert [(tree / "moved" / n).read_text() for n in ("c", "sub/d")] == ["edited", "DIR/sub/d"]


def test_parent_and_child_can_trade_places(tree: Path) -> None:
    os.rename(tree / "dir/sub", tree / "spare")
    os.rename(tree / "dir", tree / "spare/sub")
    os.rename(tree / "spare", tree / "dir")
    assert [(tree / "dir" / name).read_text() for name in ("d", "sub/c")] == ["dir/sub/d", "dir/c"]


def test_files_can_move_in_a_cycle(tree: Path) -> None:
    for source, target in [("a", "spare"), ("b", "a"), ("dir/c", "b"), ("spare", "dir/c")]:
        os.rename(tree / source, tree / target)
    assert [(tree / name).read_text() for name in ("a", "b", "dir/c")] == ["b", "dir/c", "a"]


def test_old_entries_can_move_into_a_new_directory(tree: Path) -> None:
    (tree / "fresh/inner").mkdir(parents=True)
    for name in ("a", "dir"):
        os.rename(tree / name, tree / "fresh/inner" / name)
    os.rename(tree / "fresh", tree / "dir")
    assert (tree / "dir/inner/dir/sub/d").read_text() == "dir/sub/d"


def test_file_rescued_from_a_directory_outlives_it(tree: Path) -> None:
    os.rename(tree / "dir/sub/d", tree / "rescued")
    shutil.rmtree(tree / "dir")
    assert (tree / "rescued").read_text() == "dir/sub/d"


def test_rename_onto_a_just_deleted_name_shows_nothing_of_it(tree: Path) -> None:
    shutil.rmtree(tree / "dir")
    (tree / "b").unlink()
    os.rename(tree / "other", tree / "dir")
    os.rename(tree / "a", tree / "b")
    assert (os.listdir(tree / "dir"), (tree / "b").read_text()) == (["e"], "a")


def test_directory_replaces_an_empty_one(tree: Path) -> None:
    os.rename(tree / "other", tree / "empty")
    assert os.listdir(tree / "empty") == ["e"]


def test_rename_there_and_back_leaves_the_same_files(tree: Path) -> None:
    before = snapshot(tree)
    os.rename(tree / "dir", tree / "away")
    os.rename(tree / "away", tree / "dir")
    assert_same(before, snapshot(tree), times=False)


def test_impossible_renames_change_nothing(tree: Path) -> None:
    before = snapshot(tree)
    for source, target, flags, number in [
        ("other", "dir", 0, errno.ENOTEMPTY),
        ("a", "empty", 0, errno.EISDIR),
        ("empty", "a", 0, errno.ENOTDIR),
        ("dir", "dir/sub/inside", 0, errno.EINVAL),
        ("missing", "a", 0, errno.ENOENT),
        ("a", "b", RENAME_NOREPLACE, errno.EEXIST),
        ("a", "missing", RENAME_EXCHANGE, errno.ENOENT),
        ("a", "b", RENAME_EXCHANGE | RENAME_NOREPLACE, errno.EINVAL),
    ]:
        with fails_with(number):
            renameat2(tree / source, tree / target, flags)
    assert_same(before, snapshot(tree))


def test_noreplace_moves_to_a_free_name(tree: Path) -> None:
    (tree / "b").unlink()
    renameat2(tree / "a", tree / "b", RENAME_NOREPLACE)
    assert (tree / "b").read_text() == "a"


@pytest.mark.parametrize("names", [("a", "dir/c"), ("dir/sub", "other"), ("a", "dir/sub")], ids=str)
def test_exchange_swaps_two_entries(tree: Path, names: tuple[str, str]) -> None:
    paths = [tree / name for name in names]
    inodes = [path.stat().st_ino for path in paths]
    renameat2(paths[0], paths[1], RENAME_EXCHANGE)
    assert [path.stat().st_ino for path in paths] == inodes[::-1]


def test_exchanged_files_take_later_writes_under_their_new_names(tree: Path) -> None:
    renameat2(tree / "a", tree / "b", RENAME_EXCHANGE)
    patch(tree / "a", 1, b"+")
    assert [(tree / name).read_text() for name in "ab"] == ["b+", "a"]


def test_whiteout_takes_the_place_of_the_source(tree: Path) -> None:
    renameat2(tree / "a", tree / "b", RENAME_WHITEOUT)
    whiteout = (tree / "a").lstat()
    assert stat.S_ISCHR(whiteout.st_mode) and whiteout.st_rdev == 0
    assert (tree / "b").read_text() == "a"
