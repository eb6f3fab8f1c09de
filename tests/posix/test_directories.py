"""Making, removing and listing directories."""

import errno
import os
import shutil
from pathlib import Path

import pytest

from tests.support.layouts import MANY, crowded
from tests.support.snapshot import assert_same, snapshot
from tests.support.syscalls import fails_with, opened, raw_listing

in_a_crowd = pytest.mark.parametrize("layout", [crowded])


def test_impossible_removals_and_creations_change_nothing(tree: Path) -> None:
    before = snapshot(tree)
    for call, name, number in [
        (os.rmdir, "dir", errno.ENOTEMPTY),
        (os.rmdir, "a", errno.ENOTDIR),
        (os.rmdir, "dirlink", errno.ENOTDIR),
        (os.unlink, "empty", errno.EISDIR),
        (os.unlink, "missing", errno.ENOENT),
        (os.mkdir, "dangling", errno.EEXIST),
        (os.mkdir, "missing/child", errno.ENOENT),
    ]:
        with fails_with(number):
            call(tree / name)
    assert_same(before, snapshot(tree))


def test_directory_is_removable_only_once_emptied(tree: Path) -> None:
    (tree / "other/new").touch()
    (tree / "other/e").unlink()
    with fails_with(errno.ENOTEMPTY):
        (tree / "other").rmdir()
    (tree / "other/new").unlink()
    (tree / "other").rmdir()
    assert "other" not in os.listdir(tree)


def test_recreated_directory_holds_nothing_of_the_old_one(tree: Path) -> None:
    for _ in range(2):
        shutil.rmtree(tree / "dir")
        (tree / "dir/sub").mkdir(parents=True)
        assert (os.listdir(tree / "dir"), os.listdir(tree / "dir/sub")) == (["sub"], [])
        assert "user.colour" not in os.listxattr(tree / "dir")
        (tree / "dir/sub/d").write_text("again")


def test_name_can_change_its_type(tree: Path) -> None:
    (tree / "a").unlink()
    (tree / "a").mkdir()
    (tree / "a/inner").write_text("inner")
    shutil.rmtree(tree / "dir")
    (tree / "dir").write_text("file")
    assert [(tree / name).read_text() for name in ("a/inner", "dir")] == ["inner", "file"]


def test_whole_tree_can_be_removed(tree: Path) -> None:
    shutil.rmtree(tree)
    assert tree.name not in os.listdir(tree.parent)


def test_link_count_of_a_directory_follows_its_subdirectories(tree: Path, tmp_path: Path) -> None:
    step = 0 if tmp_path.stat().st_nlink == 1 else 1  # btrfs does not count them.
    before = (tree / "dir").stat().st_nlink
    os.rename(tree / "empty", tree / "dir/empty")
    assert (tree / "dir").stat().st_nlink == before + step
    (tree / "dir/empty").rmdir()
    assert (tree / "dir").stat().st_nlink == before


def test_listing_gives_the_inode_numbers_that_stat_gives(tree: Path) -> None:
    (tree / "dir/c").write_text("edited")
    (tree / "dir/new").touch()
    for path in (tree, tree / "dir", tree / "empty"):
        with opened(path, os.O_RDONLY) as directory:
            listed = raw_listing(directory)
        names = [".", "..", *os.listdir(path)]
        assert listed == {name: (path / name).lstat().st_ino for name in names}


def test_listing_gives_types(tree: Path) -> None:
    entries = list(os.scandir(tree))
    assert {e.name for e in entries if e.is_symlink()} == {"link", "dirlink", "dangling"}
    assert {e.name for e in entries if e.is_dir(follow_symlinks=False)} == {"dir", "empty", "other"}


def test_rewound_listing_shows_changes(tree: Path) -> None:
    with opened(tree / "empty", os.O_RDONLY) as directory:
        assert os.listdir(directory) == []
        (tree / "empty/new").touch()
        assert os.listdir(directory) == ["new"]
        (tree / "empty/new").unlink()
        assert os.listdir(directory) == []


@in_a_crowd
def test_interleaved_listings_each_give_every_name_once(tree: Path) -> None:
    with os.scandir(tree / "many") as slow:
        names = [next(slow).name for _ in range(700)]
        assert sorted(os.listdir(tree / "many")) == MANY
        names += [entry.name for entry in slow]
    assert sorted(names) == MANY


@in_a_crowd
def test_deleting_while_listing_skips_nothing(tree: Path) -> None:
    for entry in os.scandir(tree / "many"):
        os.unlink(entry)
    assert os.listdir(tree / "many") == []


@in_a_crowd
def test_listing_survives_changes_and_a_second_reader(tree: Path) -> None:
    seen = []
    for number, entry in enumerate(os.scandir(tree / "many")):
        seen.append(entry.name)
        if number % 100 == 0:
            os.unlink(entry)
            (tree / "many" / f"added-{number}").touch()
            os.listdir(tree / "many")
    assert sorted(name for name in seen if not name.startswith("added")) == MANY
