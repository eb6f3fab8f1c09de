"""What an ordinary user may do to their own locked files, though their daemon has no privilege."""

import errno
import os
import stat
from collections.abc import Callable
from pathlib import Path

import pytest

from tests.support.layouts import LARGE
from tests.support.syscalls import fails_with, opened, patch

pytestmark = pytest.mark.unprivileged


@pytest.fixture
def layout() -> Callable[[Path], None]:
    return locked


def locked(root: Path) -> None:
    for name in ("frozen", "open"):
        (root / name).mkdir()
        (root / name / "inner").write_text("inner")
    for name, mode in {"readonly": 0o444, "writeonly": 0o200, "setuid": 0o6755}.items():
        (root / name).write_text(name)
        os.setxattr(root / name, "user.colour", b"red")
        (root / name).chmod(mode)
    (root / "pack").write_bytes(LARGE)
    (root / "pack").chmod(0o444)
    (root / "frozen").chmod(0o555)


def test_locked_entries_refuse_their_owner(tree: Path) -> None:
    for name in ("readonly", "frozen/new"):
        with fails_with(errno.EACCES):
            (tree / name).write_text("edited")
    with fails_with(errno.EACCES):
        (tree / "writeonly").read_text()
    with fails_with(errno.EACCES):
        (tree / "frozen/inner").unlink()


def test_read_only_files_can_be_deleted_and_replaced(tree: Path) -> None:
    (tree / "pack").unlink()
    os.rename(tree / "open/inner", tree / "readonly")
    assert (tree / "readonly").read_text() == "inner"


@pytest.mark.parametrize("name", ["readonly", "pack"])
def test_read_only_file_can_be_unlocked_edited_and_locked(tree: Path, name: str) -> None:
    (tree / name).chmod(0o644)
    patch(tree / name, 0, b"edited")
    os.setxattr(tree / name, "user.colour", b"green")
    (tree / name).chmod(0o400)
    assert (tree / name).read_bytes()[:6] == b"edited"


def test_write_only_file_can_be_written(tree: Path) -> None:
    patch(tree / "writeonly", 0, b"WRITE")
    assert stat.S_IMODE((tree / "writeonly").stat().st_mode) == 0o200
    (tree / "writeonly").chmod(0o600)
    assert (tree / "writeonly").read_text() == "WRITEonly"


@pytest.mark.parametrize("bits", [0o444, 0o000], ids=oct)
def test_file_created_locked_is_usable_through_its_descriptor(tree: Path, bits: int) -> None:
    with opened(tree / "made", os.O_RDWR | os.O_CREAT, bits) as file:
        os.write(file, b"written")
        os.ftruncate(file, 5)
        os.posix_fadvise(file, 0, 0, os.POSIX_FADV_DONTNEED)
        assert os.pread(file, 10, 0) == b"writt"
    assert stat.S_IMODE((tree / "made").stat().st_mode) == bits


def test_file_locked_while_open_is_usable_through_its_descriptor(tree: Path) -> None:
    with opened(tree / "open/inner") as file:
        os.fchmod(file, 0)
        os.write(file, b"IN")
        os.posix_fadvise(file, 0, 0, os.POSIX_FADV_DONTNEED)
        assert os.pread(file, 10, 0) == b"INner"
        assert stat.S_IMODE(os.fstat(file).st_mode) == 0


def test_open_file_stays_usable_when_its_directory_is_locked(tree: Path) -> None:
    with opened(tree / "open/inner") as file:
        (tree / "open").chmod(0)
        os.write(file, b"IN")
    with fails_with(errno.EACCES):
        os.listdir(tree / "open")
    (tree / "open").chmod(0o700)
    assert (tree / "open/inner").read_text() == "INner"


def test_file_in_a_read_only_directory_can_be_edited(tree: Path) -> None:
    (tree / "frozen/inner").write_text("edited")
    assert (tree / "frozen/inner").read_text() == "edited"


def test_read_only_directory_can_be_unlocked_changed_and_locked(tree: Path) -> None:
    (tree / "frozen").chmod(0o755)
    os.rename(tree / "frozen/inner", tree / "frozen/renamed")
    (tree / "frozen").chmod(0o555)
    os.rename(tree / "frozen", tree / "moved")
    assert os.listdir(tree / "moved") == ["renamed"]


def test_directory_without_read_permission_still_takes_changes(tree: Path) -> None:
    (tree / "open").chmod(0o300)
    (tree / "open/new").write_text("new")
    (tree / "open/inner").unlink()
    assert (tree / "open/new").read_text() == "new"
    with fails_with(errno.EACCES):
        os.listdir(tree / "open")


def test_locked_tree_can_be_made(tree: Path) -> None:
    """As Go's module cache is. The abort that follows has to remove it."""
    (tree / "cache/module").mkdir(parents=True)
    (tree / "cache/module/file").touch(0o444)
    (tree / "cache/module").chmod(0)
    (tree / "cache").chmod(0o555)
    assert os.listdir(tree / "cache") == ["module"]


def test_write_by_the_owner_clears_setuid_and_setgid(tree: Path) -> None:
    patch(tree / "setuid", 0, b"x")
    assert stat.S_IMODE((tree / "setuid").stat().st_mode) == 0o755
