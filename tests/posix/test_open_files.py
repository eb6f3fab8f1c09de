"""Files and directories that lose their name while open, or never had one."""

import errno
import os
import shutil
import stat
import subprocess
from pathlib import Path

from tests.support.syscalls import fails_with, link_descriptor, opened

TMPFILE = os.O_TMPFILE | os.O_RDWR


def uncached(file: int) -> bytes:
    """The whole content, from the filesystem rather than the page cache."""
    os.fsync(file)
    os.posix_fadvise(file, 0, 0, os.POSIX_FADV_DONTNEED)
    return os.pread(file, 1 << 23, 0)


def test_deleted_file_stays_usable_through_its_descriptor(file: Path, content: bytes) -> None:
    others = set(os.listdir(file.parent)) - {file.name}
    with opened(file) as descriptor:
        file.unlink()
        assert set(os.listdir(file.parent)) == others
        os.pwrite(descriptor, b"ghost", 0)
        os.ftruncate(descriptor, 9000)
        os.fchmod(descriptor, 0o600)
        os.setxattr(descriptor, "user.ghost", b"yes")
        status = os.fstat(descriptor)
        assert (status.st_nlink, status.st_size, stat.S_IMODE(status.st_mode)) == (0, 9000, 0o600)
        assert uncached(descriptor) == b"ghost" + content[5:9000]


def test_replaced_file_stays_apart_from_its_successor(file: Path, content: bytes) -> None:
    with opened(file) as descriptor:
        os.rename(file.parent / "a", file)
        os.pwrite(descriptor, b"ghost", 0)
        assert uncached(descriptor) == b"ghost" + content[5:]
    assert file.read_text() == "a"


def test_deleted_file_stays_apart_from_a_new_one_of_its_name(tree: Path) -> None:
    with opened(tree / "a") as descriptor:
        (tree / "a").unlink()
        (tree / "a").write_text("successor")
        assert uncached(descriptor) == b"a"
        assert os.fstat(descriptor).st_ino != (tree / "a").stat().st_ino


def test_writes_follow_a_file_through_renames(tree: Path) -> None:
    with opened(tree / "dir/c") as descriptor:
        os.rename(tree / "dir/c", tree / "dir/sub/renamed")
        os.rename(tree / "dir", tree / "moved")
        os.write(descriptor, b"DIR")
    assert (tree / "moved/sub/renamed").read_text() == "DIR/c"


def test_open_file_outlives_its_directory(tree: Path) -> None:
    with opened(tree / "dir/sub/d") as descriptor:
        shutil.rmtree(tree / "dir")
        os.write(descriptor, b"DIR")
        assert uncached(descriptor) == b"DIR/sub/d"


def test_deleted_file_can_be_reopened_through_proc(tree: Path) -> None:
    with opened(tree / "a", os.O_PATH) as descriptor:
        (tree / "a").unlink()
        with opened(f"/proc/self/fd/{descriptor}") as again:
            assert uncached(again) == b"a"


def test_directory_descriptor_follows_a_rename(tree: Path) -> None:
    with opened(tree / "dir/sub", os.O_RDONLY) as directory:
        os.rename(tree / "dir", tree / "moved")
        os.mkdir("made", dir_fd=directory)
    assert sorted(os.listdir(tree / "moved/sub")) == ["d", "made"]


def test_removed_directory_can_be_examined_but_not_filled(tree: Path) -> None:
    with opened(tree / "empty", os.O_RDONLY) as directory:
        (tree / "empty").rmdir()
        assert os.fstat(directory).st_nlink == 0
        with fails_with(errno.ENOENT):
            os.mkdir("child", dir_fd=directory)


def test_tmpfile_has_no_name_and_leaves_no_trace(tree: Path) -> None:
    with opened(tree / "empty", TMPFILE) as descriptor:
        os.write(descriptor, b"scratch")
        assert (uncached(descriptor), os.fstat(descriptor).st_nlink) == (b"scratch", 0)
        assert os.listdir(tree / "empty") == []


def test_tmpfile_can_be_given_a_name(tree: Path) -> None:
    (tree / "a").unlink()
    with opened(tree / "dir", TMPFILE, 0o666) as descriptor:
        os.write(descriptor, b"before ")
        link_descriptor(descriptor, tree / "a")
        os.write(descriptor, b"after")
        assert os.fstat(descriptor).st_ino == (tree / "a").stat().st_ino
    status = (tree / "a").stat()
    assert (status.st_nlink, stat.S_IMODE(status.st_mode)) == (1, 0o644)
    assert (tree / "a").read_text() == "before after"


def test_exclusive_tmpfile_cannot_be_given_a_name(tree: Path) -> None:
    with opened(tree, TMPFILE | os.O_EXCL) as descriptor, fails_with(errno.ENOENT):
        link_descriptor(descriptor, tree / "named")


def test_program_runs_and_can_delete_itself(tree: Path) -> None:
    shutil.copy("/bin/sh", tree / "a")
    ran = subprocess.run([tree / "a", "-c", "rm a && echo alive"], cwd=tree, capture_output=True)
    assert (ran.stdout, (tree / "a").exists()) == (b"alive\n", False)
