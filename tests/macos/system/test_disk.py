"""What the disk layer does in the place of O_PATH, /proc and fallocate."""

import errno
import os
import stat
import tempfile
from pathlib import Path

import pytest

from cowfs import host
from cowfs.disk import attributes, data, entries, places
from cowfs.review.private import PrivateWorkspace
from cowfs.review.through import ThroughWorkspace
from cowfs_macos.disk import handles

MEBIBYTE = 1 << 20
NOBODY = 65534


@pytest.fixture
def keep():
    kept, before = [], len(os.listdir("/dev/fd"))
    yield lambda fd: kept.append(fd) or fd
    for fd in kept:
        entries.close(fd)
    assert len(os.listdir("/dev/fd")) == before
    assert not handles._objects


@pytest.fixture
def root(tmp_path, keep):
    return keep(entries.open_root(str(tmp_path)))


@pytest.fixture
def users():
    """A directory of an ordinary user's, which this process is until the test ends."""
    is_root = not os.geteuid()
    if is_root:
        os.setegid(NOBODY)
        os.seteuid(NOBODY)
    try:
        with tempfile.TemporaryDirectory(dir="/tmp") as made:
            yield Path(made)
    finally:
        if is_root:
            os.seteuid(0)
            os.setegid(0)


def code_of(call, *arguments):
    with pytest.raises(OSError) as caught:
        call(*arguments)
    return caught.value.errno


def test_a_fifo_is_changed_without_being_opened(tmp_path, root, keep):
    entries.make(root, b"fifo", stat.S_IFIFO | 0o600)
    fd = keep(entries.open_entry(root, b"fifo", entries.LOCATE))
    attributes.set_mode(fd, 0o640)
    attributes.set_times(fd, None, 7 * 10**9)
    found = (tmp_path / "fifo").lstat()
    assert (found.st_mode, found.st_mtime) == (stat.S_IFIFO | 0o640, 7)
    assert attributes.status(fd).st_ctime_ns == found.st_ctime_ns
    assert code_of(os.open, tmp_path / "fifo", os.O_WRONLY | os.O_NONBLOCK) == errno.ENXIO


def test_a_socket_is_followed_through_a_rename_and_never_taken_for_its_successor(root, keep):
    entries.make(root, b"socket", stat.S_IFSOCK | 0o600)
    fd = keep(entries.open_entry(root, b"socket", entries.LOCATE))
    entries.rename(root, b"socket", root, b"moved", entries.NOREPLACE)
    entries.link(fd, root, b"linked")
    assert attributes.status(fd).st_nlink == 2
    keep(entries.create(root, b"successor", 0o600))
    entries.rename(root, b"successor", root, b"moved")
    entries.unlink(root, b"linked")
    gone = attributes.status(fd)
    assert (stat.S_ISSOCK(gone.st_mode), gone.st_nlink, gone.st_mtime_ns > 0) == (True, 0, True)
    assert code_of(attributes.set_mode, fd, 0) == errno.ESTALE
    assert stat.S_IMODE(entries.status(root, b"moved").st_mode) == 0o600


def test_a_closed_directory_can_be_entered_once_it_is_eased(users, keep):
    root = keep(entries.open_root(str(users)))
    (users / "closed").mkdir()
    (users / "closed/inner").touch()
    (users / "closed").chmod(0)
    fd = keep(entries.open_entry(root, b"closed", entries.LOCATE))
    assert code_of(entries.status, fd, b"inner") == code_of(entries.names, fd) == errno.EACCES
    attributes.set_mode(fd, 0o100)
    assert entries.status(fd, b"inner").st_size == 0
    assert code_of(entries.names, fd) == errno.EACCES
    attributes.set_mode(fd, 0o700)
    assert entries.names(fd) == [b"inner"]


@pytest.mark.parametrize("mode", ["through", "private"])
def test_an_ordinary_user_settles_what_is_closed(users, mode):
    project, store = users / "project", str(users / "store")
    (project / "closed").mkdir(parents=True)
    (project / "closed/file").write_text("old")
    (project / "closed/file").chmod(0)
    (project / "closed").chmod(0)
    (users / "commons").mkdir()
    if mode == "through":
        view = ThroughWorkspace(str(project), store, create=True)
    else:
        commons = str(users / "commons")
        view = PrivateWorkspace(
            str(project), store, commons=commons, uid="a", name="a", create=True
        )
    try:
        with (engine := view.engine):
            directory = engine.lookup(engine.root, b"closed")[0]
            engine.files.write(engine.lookup(directory, b"file")[0], 0, b"new", 1)
        assert [change.path for change in view.diff()] == ["closed/file"]
        view.abort(pid=1) if mode == "through" else view.commit(pid=1)
    finally:
        view.close()
    for path in (project / "closed", project / "closed/file"):
        assert stat.S_IMODE(path.stat().st_mode) == 0
        path.chmod(0o700)
    assert path.read_text() == ("old" if mode == "through" else "new")


def test_a_file_that_was_moved_outside_is_reopened_and_its_successor_is_not(tmp_path, root, keep):
    (tmp_path / "sub").mkdir()
    (tmp_path / "file").write_text("old")
    fd = keep(entries.open_entry(root, b"file", entries.LOCATE))
    (tmp_path / "file").rename(tmp_path / "sub/moved")
    (tmp_path / "file").write_text("other")
    data.write(keep(entries.reopen(fd, entries.WRITE)), 0, b"new")
    assert [(tmp_path / name).read_text() for name in ("sub/moved", "file")] == ["new", "other"]
    (tmp_path / "file").replace(tmp_path / "sub/moved")
    assert code_of(entries.reopen, fd, entries.WRITE) == errno.ESTALE
    assert data.read(keep(entries.reopen(fd, entries.READ)), 0, 9) == b"new"


def test_a_symlink_is_never_followed(tmp_path, root, keep):
    (tmp_path / "file").touch()
    (tmp_path / "link").symlink_to("file")
    fd = keep(entries.open_entry(root, b"link", entries.LOCATE))
    attributes.set_times(fd, None, 10**9)
    entries.link(fd, root, b"twin")
    assert entries.read_link(fd) == b"file"
    assert (tmp_path / "twin").lstat().st_mtime == 1 != (tmp_path / "file").stat().st_mtime
    assert code_of(entries.open_entry, root, b"link", entries.READ) == errno.ELOOP


def test_the_path_of_a_directory_leads_there_when_another_has_taken_its_name(tmp_path, root, keep):
    (tmp_path / "a/inner").mkdir(parents=True)
    path = places.path_of(keep(entries.open_entry(root, b"a", entries.LOCATE)))
    (tmp_path / "a").rename(tmp_path / "b")
    (tmp_path / "a").mkdir()
    assert entries.names(keep(entries.open_root(path))) == [b"inner"]
    assert entries.names(keep(entries.open_root(str(tmp_path / "a")))) == []


def test_renames_exchange_and_refuse_to_replace(tmp_path, root):
    for name in "ab":
        (tmp_path / name).write_text(name)
    assert code_of(entries.rename, root, b"a", root, b"b", entries.NOREPLACE) == errno.EEXIST
    entries.rename(root, b"a", root, b"b", entries.EXCHANGE)
    assert (tmp_path / "a").read_text() == "b"


def test_xattrs_take_the_engines_flags_and_give_its_errors(root, keep):
    fd = keep(entries.create(root, b"file", 0o600))
    assert code_of(attributes.set_xattr, fd, b"user.a", b"", host.XATTR_REPLACE) == errno.ENODATA
    attributes.set_xattr(fd, b"user.a", b"1", host.XATTR_CREATE)
    assert code_of(attributes.set_xattr, fd, b"user.a", b"", host.XATTR_CREATE) == errno.EEXIST
    assert attributes.xattrs(fd) == {b"user.a": b"1"}


def test_a_range_is_cleared_to_the_byte_and_its_whole_blocks_become_a_hole(root, keep):
    fd = keep(entries.create(root, b"file", 0o600))
    data.write(fd, 0, b"x" * 3 * MEBIBYTE)
    data.sync(fd)
    data.clear(fd, MEBIBYTE - 5, MEBIBYTE + 10)
    rest = b"x" * (MEBIBYTE - 5)
    assert data.read(fd, 0, 4 * MEBIBYTE) == rest + bytes(MEBIBYTE + 10) + rest
    assert (MEBIBYTE, 2 * MEBIBYTE, False) in data.segments(fd, 5, 3 * MEBIBYTE)
    assert data.seek(fd, 5, os.SEEK_DATA) == 5


def test_data_that_the_filesystem_calls_a_hole_is_still_data(root, keep, monkeypatch):
    def all_is_a_hole(fd, offset, whence):
        if whence == os.SEEK_DATA:
            raise OSError(errno.ENXIO, "")
        return offset

    fd = keep(entries.create(root, b"file", 0o600))
    data.truncate(fd, 3 * MEBIBYTE)
    monkeypatch.setattr(os, "lseek", all_is_a_hole)
    assert list(data.segments(fd, 0, 3 * MEBIBYTE)) == [(0, 3 * MEBIBYTE, False)]
    data.write(fd, 2 * MEBIBYTE, b"x")
    assert list(data.segments(fd, 0, 3 * MEBIBYTE)) == [(0, 3 * MEBIBYTE, True)]


def test_an_append_goes_to_the_end_and_a_later_write_does_not(root, keep):
    fd = keep(entries.create(root, b"file", 0o600))
    data.write(fd, 0, b"abc")
    data.append(fd, b"d")
    data.write(fd, 0, b"A")
    assert data.read(fd, 0, 9) == b"Abcd"
