import errno
import os
import shutil
import stat
import subprocess
import sys
import time

import pytest

from cowfs.disk import attributes, entries, places
from cowfs_windows.disk import ntdll
from tests.windows.others import attributes_of, failing_with, set_attributes

HIDDEN, READ_ONLY = stat.FILE_ATTRIBUTE_HIDDEN, stat.FILE_ATTRIBUTE_READONLY


@pytest.fixture
def file(tmp_path):
    (tmp_path / "file").write_text("file")
    return tmp_path / "file"


@pytest.fixture
def fd(root, file, keep):
    return keep(entries.open_entry(root, b"file", entries.LOCATE))


def test_the_mode_and_the_xattr_each_leave_the_others_attributes(fd, file):
    set_attributes(file, HIDDEN)
    attributes.set_mode(fd, 0o555)
    assert attributes_of(file) & (HIDDEN | READ_ONLY) == HIDDEN | READ_ONLY
    assert attributes.xattrs(fd) == {attributes.FLAGS: b"2"}
    assert attributes.status(fd).st_mode == stat.S_IFREG | 0o444
    attributes.set_mode(fd, 0o600)
    assert attributes_of(file) & (HIDDEN | READ_ONLY) == HIDDEN
    attributes.remove_xattr(fd, attributes.FLAGS)
    assert (attributes_of(file) & HIDDEN, attributes.xattrs(fd)) == (0, {})


@pytest.mark.parametrize(
    ("code", "act"),
    [
        (errno.ENOTSUP, lambda fd: attributes.set_xattr(fd, b"user.other", b"1")),
        (errno.EINVAL, lambda fd: attributes.set_xattr(fd, attributes.FLAGS, b"16")),
        (errno.ENODATA, lambda fd: attributes.remove_xattr(fd, attributes.FLAGS)),
        (errno.EPERM, lambda fd: attributes.set_owner(fd, 0, 0)),
        (errno.EINVAL, lambda fd: attributes.set_times(fd, None, -(1 << 70))),
    ],
)
def test_what_windows_cannot_keep_is_refused(fd, code, act):
    with failing_with(code) as caught:
        act(fd)
    assert caught.value.strerror != "Unknown error"


def test_times_are_kept_to_a_hundred_nanoseconds(fd, file):
    attributes.set_times(fd, 10**18, 1_234_567_890_123_456_789)
    attributes.set_times(fd, attributes.NOW, None)
    found = attributes.status(fd)
    assert found.st_mtime_ns == file.stat().st_mtime_ns == 1_234_567_890_123_456_700
    assert found.st_atime_ns > 10**18


def test_an_edit_that_hides_its_mtime_still_changes_the_stamp(root, file):
    before = entries.status(root, b"file")
    time.sleep(0.05)
    file.write_text("edit")
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    after = entries.status(root, b"file")
    assert (after.st_ino, after.st_mtime_ns) == (before.st_ino, before.st_mtime_ns)
    assert after.st_ctime_ns > before.st_ctime_ns


def test_an_id_follows_the_object_and_not_the_name(root, file):
    before = entries.status(root, b"file")
    file.rename(file.with_name("moved"))
    file.touch()
    assert entries.status(root, b"moved").identity == before.identity
    assert entries.status(root, b"file").identity != before.identity


def test_space_is_that_of_the_volume(root, tmp_path):
    space = attributes.space(root)
    assert space.f_blocks * space.f_frsize == shutil.disk_usage(tmp_path).total
    assert 0 < space.f_bavail <= space.f_bfree <= space.f_blocks


def test_every_process_has_the_same_boot_id():
    script = "from cowfs.disk import places; print(places.boot_id().hex())"
    theirs = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert bytes.fromhex(theirs) == places.boot_id() != bytes(16)


@pytest.mark.parametrize(
    ("status", "code"),
    [
        (0xC000007F, errno.ENOSPC),  # DISK_FULL
        (0xC00000D4, errno.EXDEV),  # NOT_SAME_DEVICE
        (0xC0000022, errno.EACCES),  # ACCESS_DENIED
        (0xC0000056, errno.ENOENT),  # DELETE_PENDING
        (0xC0000102, errno.EIO),  # FILE_CORRUPT_ERROR
    ],
)
def test_a_status_becomes_its_errno(status, code):
    assert ntdll.error_of(status).errno == code
