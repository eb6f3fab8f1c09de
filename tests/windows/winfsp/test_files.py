import errno
import stat
import sys

import pytest

from cowfs.engine.rules.statement import Rules
from cowfs_windows.winfsp.information import UNCHANGED
from cowfs_windows.winfsp.statuses import Status, status_of
from cowfs_windows.winfsp.volume import CLEANUP_DELETE, DELETE_ON_CLOSE, WRITE_THROUGH
from tests.windows.winfsp.programs import refused

ARCHIVE, HIDDEN = stat.FILE_ATTRIBUTE_ARCHIVE, stat.FILE_ATTRIBUTE_HIDDEN
READ_ONLY, DIRECTORY = stat.FILE_ATTRIBUTE_READONLY, stat.FILE_ATTRIBUTE_DIRECTORY
README = r"\ReadMe.md"


def test_work_shows_is_aborted_at_once_and_can_be_committed(win):
    def work():
        win.save(README, b"new")
        win.make_directory(r"\out")
        win.save(r"\out\log", b"log")
        win.delete(r"\Src\App.py")
        win.delete(r"\Src")
        assert (win.names("\\"), win.load(README)) == (["out", "ReadMe.md"], b"new")

    work()
    win.abort()
    assert (win.names("\\"), win.load(README)) == (["ReadMe.md", "Src"], b"0123456789")
    work()
    assert win.commit() == {"ReadMe.md": b"new", "out": None, "out/log": b"log"}


def test_outside_edits_show_at_once(win):
    assert win.load(r"\src\app.py") == b"app"
    (win.project / "Src/App.py").unlink()
    (win.project / "Src/Other.py").write_bytes(b"other")
    assert win.load(r"\src\other.py") == b"other"
    with refused(Status.OBJECT_NAME_NOT_FOUND):
        win.load(r"\src\app.py")


def test_writes_append_extend_or_stay_within_the_file(win):
    with win.opened(README, WRITE_THROUGH) as handle:
        assert win.volume.write(handle, b"end", (1 << 64) - 1, True, False) == 3
        assert win.volume.write(handle, b"PAGE" * 1024, 11, False, True) == 2
        assert win.volume.write(handle, b"beyond", 13, False, True) == 0
        assert win.volume.write(handle, b"!", 15, False, False) == 1
        win.volume.flush(None)
        assert win.volume.read(handle, 8, 100) == b"89ePA\0\0!"
        with refused(Status.END_OF_FILE):
            win.volume.read(handle, 16, 1)
    win.abort()


def test_an_allocation_cuts_a_file_but_never_grows_it(win):
    with win.opened(README) as handle:
        win.volume.set_file_size(handle, 8192, True)
        assert win.changes() == {}
        win.volume.set_file_size(handle, 4097, False)
        found = win.volume.get_file_info(handle)
        assert (found["file_size"], found["allocation_size"]) == (4097, 8192)
        win.volume.set_file_size(handle, 4096, True)
    assert win.load(README) == b"0123456789".ljust(4096, b"\0")


def test_attributes_are_kept_merged_replaced_and_aborted(win):
    dropped = READ_ONLY * (sys.platform == "win32")  # By Wine, from a directory.
    win.set_attributes(README, ARCHIVE)
    assert win.changes() == {}
    win.set_attributes(README, HIDDEN | READ_ONLY)
    win.set_attributes(r"\Src", HIDDEN | READ_ONLY)
    assert win.volume.attributes(README) == ARCHIVE | HIDDEN | READ_ONLY
    assert win.volume.attributes(r"\Src") | dropped == DIRECTORY | HIDDEN | READ_ONLY
    win.abort()
    assert (win.volume.attributes(README), win.volume.attributes(r"\Src")) == (ARCHIVE, DIRECTORY)
    win.save(README, b"one", HIDDEN)
    win.save(README, b"two", stat.FILE_ATTRIBUTE_SYSTEM)
    win.commit()
    assert win.volume.attributes(README) == ARCHIVE | HIDDEN | stat.FILE_ATTRIBUTE_SYSTEM
    with win.opened(README) as handle:
        win.volume.overwrite(handle, stat.FILE_ATTRIBUTE_NORMAL, True)
    assert (win.volume.attributes(README), win.load(README)) == (ARCHIVE, b"")


def test_a_file_made_read_only_is_written_through_its_first_handle(win):
    win.save(r"\object", b"content", READ_ONLY)
    assert win.commit()["object"] == b"content"
    assert not (win.project / "object").stat().st_mode & stat.S_IWUSR


def test_a_time_that_was_set_outlasts_cleanup_and_special_values_set_none(win):
    ticks = 116_444_736_000_000_000 + 15 * 10**15
    with win.opened(README) as handle:
        win.volume.write(handle, b"x", 0, False, False)
        assert win.volume.set_basic_info(handle, UNCHANGED, 0, ticks)["last_write_time"] == ticks
        win.volume.set_basic_info(handle, UNCHANGED, (1 << 64) - 2, (1 << 64) - 1)
    win.commit()
    assert (win.project / "ReadMe.md").stat().st_mtime_ns == 15 * 10**17


def test_a_delete_happens_at_cleanup_and_the_handle_serves_until_close(win):
    handle = win.open(README)
    win.volume.can_delete(handle, handle.path)
    assert win.changes() == {}
    win.volume.cleanup(handle, handle.path, CLEANUP_DELETE)
    assert (win.names("\\"), win.volume.in_use) == (["Src"], set())
    win.save(README, b"another")
    assert win.volume.write(handle, b"ab", 0, False, True) == 2
    assert win.volume.read(handle, 0, 4) == b"ab23"
    win.volume.close(handle)
    assert win.load(README) == b"another"
    win.abort()


def test_a_temporary_file_leaves_no_change(win):
    handle = win.create(r"\temp", DELETE_ON_CLOSE)
    win.volume.write(handle, b"scratch", 0, False, False)
    win.volume.cleanup(handle, handle.path, CLEANUP_DELETE)
    win.volume.close(handle)
    assert (win.names("\\"), win.changes()) == (["ReadMe.md", "Src"], {})
    with refused(Status.CANNOT_DELETE):
        win.create(r"\temp", DELETE_ON_CLOSE, READ_ONLY)


def test_a_late_delete_spares_the_file_that_has_the_name_by_then(win):
    win.save(r"\other", b"other")
    win.move(r"\other", README, replaces=True)
    handle = win.open(README, DELETE_ON_CLOSE)
    win.abort()
    with refused(Status.FILE_INVALID):
        win.volume.cleanup(handle, handle.path, CLEANUP_DELETE)
    win.volume.close(handle)
    assert win.load(README) == b"0123456789"


def test_a_directory_with_entries_and_the_root_are_not_deleted(win):
    with refused(Status.DIRECTORY_NOT_EMPTY):
        win.delete(r"\Src")
    with refused(Status.DIRECTORY_NOT_EMPTY):
        win.delete(r"\Src", on_close=True)
    with refused(Status.CANNOT_DELETE):
        win.delete("\\")
    assert win.changes() == {}


@pytest.mark.parametrize("on_close", [False, True])
def test_a_delete_that_would_fail_is_refused_while_windows_can_hear_it(serve, on_close):
    def probe(engine, node):
        if node.name == b"App.py":
            raise OSError(errno.EBUSY, "another program has it open")

    win = serve(probe, rules=Rules(deny_write=("ReadMe.md",)))
    with refused(Status.SHARING_VIOLATION):
        win.delete(r"\Src\App.py", on_close=on_close)
    with refused(Status.ACCESS_DENIED):
        win.delete(r"\README.MD", on_close=on_close)
    assert (win.changes(), win.volume.in_use) == ({}, set())


def test_errors_keep_what_windows_said_of_a_file_in_use():
    error = OSError(errno.EBUSY, "")
    assert status_of(error) == Status.SHARING_VIOLATION
    error.status = 0xC0000243
    assert status_of(error) == Status.USER_MAPPED_FILE
    assert status_of(OSError(errno.ELOOP, "")) == Status.IO_DEVICE_ERROR


def test_a_full_store_is_a_full_disk(serve, folder):
    (folder / "big").write_bytes(b"x" * (1 << 19))
    win = serve(quota=1 << 16)
    with win.opened(r"\big") as handle, refused(Status.DISK_FULL):
        win.volume.write(handle, b"y" * (1 << 19), 0, False, False)
    assert 0 < win.volume.get_volume_info()["free_size"] < 1 << 60
    assert win.load(r"\big") == b"x" * (1 << 19)
