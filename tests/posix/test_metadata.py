"""Modes, times and extended attributes."""

import errno
import os
import stat
from collections.abc import Callable
from pathlib import Path

import pytest

from tests.support.syscalls import fails_with, opened, patch, umask

PAST = 1_000_000_000_987_654_321


def permissions(path: Path) -> int:
    return stat.S_IMODE(path.stat().st_mode)


def test_chmod_sets_every_bit(tree: Path) -> None:
    for name, mode in {"a": 0o6750, "large": 0o600, "dir": 0o3775, ".": 0o700}.items():
        (tree / name).chmod(mode)
        assert permissions(tree / name) == mode


@pytest.mark.parametrize("mask", [0o000, 0o077])
def test_creation_obeys_the_umask_of_the_caller(tree: Path, mask: int) -> None:
    with umask(mask):
        (tree / "file").touch(0o666)
        (tree / "directory").mkdir(0o777)
        os.mkfifo(tree / "pipe", 0o666)
    found = [permissions(tree / name) for name in ("file", "directory", "pipe")]
    assert found == [0o666 & ~mask, 0o777 & ~mask, 0o666 & ~mask]


def test_utime_keeps_nanoseconds_and_spares_a_symlinks_target(tree: Path) -> None:
    target = (tree / "a").stat().st_mtime_ns
    for name in ("b", "large", "dir", "link"):
        os.utime(tree / name, ns=(PAST + 1, PAST), follow_symlinks=False)
        status = (tree / name).lstat()
        assert (status.st_atime_ns, status.st_mtime_ns) == (PAST + 1, PAST)
    assert (tree / "a").stat().st_mtime_ns == target


@pytest.mark.parametrize("nanoseconds", [-1_500_000_001, 0, (1 << 32) * 10**9 + 1])
def test_mtime_may_be_before_1970_or_after_2106(tree: Path, nanoseconds: int) -> None:
    os.utime(tree / "a", ns=(0, nanoseconds))
    assert (tree / "a").stat().st_mtime_ns == nanoseconds


def test_extreme_times_are_clamped_as_the_filesystem_does(tree: Path, tmp_path: Path) -> None:
    plain = tmp_path / "reference"
    plain.touch()
    for path in (plain, tree / "a"):
        os.utime(path, (1 << 40, -1 << 40))
    wanted, found = plain.stat(), (tree / "a").stat()
    assert (found.st_atime_ns, found.st_mtime_ns) == (wanted.st_atime_ns, wanted.st_mtime_ns)


def test_changes_of_content_advance_mtime(tree: Path) -> None:
    changes: list[tuple[str, Callable[[], object]]] = [
        ("a", lambda: patch(tree / "a", 0, b"x")),
        ("a", lambda: os.truncate(tree / "a", 0)),
        ("b", lambda: os.utime(tree / "b")),
        ("dir", (tree / "dir/new").touch),
        ("dir", (tree / "dir/c").unlink),
        ("dir", lambda: os.rename(tree / "b", tree / "dir/b")),
        ("dir", lambda: os.rename(tree / "dir/b", tree / "b")),
    ]
    for name, change in changes:
        os.utime(tree / name, ns=(PAST, PAST))
        change()
        assert (tree / name).stat().st_mtime_ns > PAST


def test_later_change_never_has_an_earlier_mtime(tree: Path) -> None:
    """Or `make` would take a target for older than the source that was touched before it."""
    times = []
    for index in range(20):
        os.utime(tree / "a")
        (tree / f"target{index}").touch(exist_ok=False)
        (tree / f"directory{index}").mkdir()
        patch(tree / "b", 0, b"x")
        os.utime(tree / "small")
        names = ("a", f"target{index}", f"directory{index}", "b", "small")
        times += [(tree / name).stat().st_mtime_ns for name in names]
    assert times == sorted(times)


def test_changes_of_metadata_leave_mtime(file: Path) -> None:
    before = file.stat().st_mtime_ns
    file.chmod(0o600)
    os.setxattr(file, "user.key", b"value")
    os.link(file, file.parent / "alias")
    with opened(file) as descriptor:
        os.read(descriptor, 10)
    assert file.stat().st_mtime_ns == before


def test_edit_can_keep_size_and_mtime(file: Path, content: bytes) -> None:
    before = file.stat()
    patch(file, 0, b"hidden")
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert (file.stat().st_mtime_ns, file.stat().st_ino) == (before.st_mtime_ns, before.st_ino)
    assert file.read_bytes() == b"hidden" + content[6:]


@pytest.mark.parametrize("name", ["tagged", "dir"])
def test_xattrs_can_be_added_replaced_and_removed(tree: Path, name: str) -> None:
    path = tree / name
    wanted = {"user.colour": b"\0\xff" * 1000, "user.empty": b"", "user." + "n" * 250: b"long"}
    for key, value in wanted.items():
        os.setxattr(path, key, value)
    assert {k: os.getxattr(path, k) for k in os.listxattr(path) if k.startswith("user.")} == wanted
    os.removexattr(path, "user.colour")
    assert "user.colour" not in os.listxattr(path)


def test_impossible_xattr_calls_change_nothing(tree: Path) -> None:
    path = tree / "tagged"
    with fails_with(errno.EEXIST):
        os.setxattr(path, "user.colour", b"x", os.XATTR_CREATE)
    with fails_with(errno.ENODATA):
        os.setxattr(path, "user.missing", b"x", os.XATTR_REPLACE)
    with fails_with(errno.ENODATA):
        os.removexattr(path, "user.missing")
    with fails_with(errno.ENODATA):
        os.getxattr(path, "user.missing")
    with fails_with(errno.EPERM):
        os.setxattr(tree / "link", "user.colour", b"x", follow_symlinks=False)
    assert os.getxattr(path, "user.colour") == b"red"


def test_xattrs_survive_a_rewrite_and_a_rename(tree: Path) -> None:
    (tree / "tagged").write_text("rewritten")
    os.rename(tree / "tagged", tree / "a")
    assert os.getxattr(tree / "a", "user.colour") == b"red"
