"""The tree comparison judges every abort, so it must notice each kind of difference."""

import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import pytest

from tests.support.snapshot import assert_same, differences, snapshot

MIB = 1 << 20


@pytest.fixture
def tree(tmp_path: Path) -> Path:
    root = tmp_path / "tree"
    (root / "dir").mkdir(parents=True)
    (root / "file").write_bytes(b"x" * 100 + b"a")
    os.setxattr(root / "file", "user.key", b"one")
    (root / "link").symlink_to("file")
    os.mkfifo(root / "fifo")
    (root / "sparse").touch()
    os.truncate(root / "sparse", MIB)
    for name in ("a", "b"):
        (root / f"{name}1").write_bytes(b"twin")
        os.link(root / f"{name}1", root / f"{name}2")
    return root


def retarget(root: Path) -> None:
    (root / "link").unlink()
    (root / "link").symlink_to("./file")


def retype(root: Path) -> None:
    (root / "fifo").unlink()
    (root / "fifo").touch()


def regroup(root: Path) -> None:
    os.rename(root / "a2", root / "spare")
    os.rename(root / "b2", root / "a2")
    os.rename(root / "spare", root / "b2")


CHANGES: dict[str, Callable[[Path], object]] = {
    "'dir/new': file only in the second": lambda root: (root / "dir/new").touch(),
    "'dir': directory only in the first": lambda root: (root / "dir").rmdir(),
    "'fifo': type": retype,
    "'file': content": lambda root: (root / "file").write_bytes(b"x" * 100 + b"b"),
    "'file': size": lambda root: os.truncate(root / "file", 5),
    "'file': mode": lambda root: (root / "file").chmod(0o4644),
    "'.': mode": lambda root: root.chmod(0o711),
    "'file': xattrs": lambda root: os.setxattr(root / "file", "user.key", b"two"),
    "'dir': xattrs": lambda root: os.setxattr(root / "dir", "user.new", b""),
    "'.': xattrs": lambda root: os.setxattr(root, "user.new", b""),
    "'link': content": retarget,
    "'sparse': holes": lambda root: (root / "sparse").write_bytes(bytes(MIB)),
    "'file': links": lambda root: os.link(root / "file", root.parent / "elsewhere"),
    "'a1': group": regroup,
}


@pytest.mark.parametrize("report", CHANGES)
def test_difference_is_reported(tree: Path, report: str) -> None:
    before = snapshot(tree)
    CHANGES[report](tree)
    with pytest.raises(AssertionError, match=report):
        assert_same(before, snapshot(tree), times=False)


@pytest.mark.parametrize("name", [".", "dir", "file", "link", "fifo"])
def test_one_nanosecond_of_mtime_counts_unless_times_are_off(tree: Path, name: str) -> None:
    before = snapshot(tree)
    os.utime(tree / name, ns=(0, before[name].mtime_ns + 1), follow_symlinks=False)
    (line,) = differences(before, snapshot(tree))
    assert line.startswith(f"{name!r}: mtime_ns")
    assert_same(before, snapshot(tree), times=False)


def test_owner_is_recorded_and_compared(tree: Path) -> None:
    before = snapshot(tree)
    assert before["file"].owner == (os.getuid(), os.getgid())
    assert differences(before, before | {"file": replace(before["file"], owner=(7, 7))})


def test_switching_off_link_counts_keeps_hard_link_groups(tree: Path) -> None:
    before = snapshot(tree)
    os.link(tree / "file", tree.parent / "elsewhere")
    assert_same(before, snapshot(tree), links=False)
    regroup(tree)
    assert differences(before, snapshot(tree), times=False, links=False)


def test_taking_a_snapshot_changes_nothing(tree: Path) -> None:
    assert snapshot(tree) == snapshot(tree)


def test_excluded_subtree_is_left_out(tree: Path) -> None:
    (tree / "dir/inner").touch()
    assert snapshot(tree).keys() - snapshot(tree, exclude=["dir"]).keys() == {"dir", "dir/inner"}


def test_file_beyond_the_path_limit_is_read(tmp_path: Path) -> None:
    names = ["d" * 250] * 20
    directory = os.open(tmp_path, os.O_RDONLY)
    for name in names:
        os.mkdir(name, dir_fd=directory)
        directory, parent = os.open(name, os.O_RDONLY, dir_fd=directory), directory
        os.close(parent)
    Path(f"/proc/self/fd/{directory}/leaf").write_bytes(b"deep")
    os.close(directory)
    assert "b'deep'" in str(snapshot(tmp_path)["/".join([*names, "leaf"])].content)
