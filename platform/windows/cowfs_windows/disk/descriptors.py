"""The descriptors that the disk layer has given out, and how they make way for a change of names.

Windows renames no directory while anything below it is open. So the handles behind our own
descriptors are closed for that moment, and opened again under the same numbers.
"""

import errno
import msvcrt
import os
import stat
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress

from msgspec import Struct
from msgspec.structs import replace

from cowfs_windows.disk import facts, ntdll, spelling
from cowfs_windows.disk.facts import Status, Volume
from cowfs_windows.disk.patience import patiently

_DATA = ntdll.READ_DATA | ntdll.WRITE_DATA


class Remains:
    """A file that lost its name and is still open. It goes with the last reference to this."""

    def __init__(self, handle: int) -> None:
        self._handle = handle

    def __del__(self, close: Callable[[int], None] = ntdll.close) -> None:
        close(self._handle)


class Opened(Struct):
    handle: int
    """0 once the object is out of reach."""
    rights: int
    volume: Volume
    status: Status
    """As it was when it was opened, or when it went out of reach."""
    thread: int
    remains: Remains | None = None


_opened: dict[int, Opened] = {}


def adopt(
    handle: int, rights: int, volume: Volume, status: Status, remains: Remains | None = None
) -> int:
    try:
        fd = msvcrt.open_osfhandle(handle, os.O_NOINHERIT)
    except OSError:
        ntdll.close(handle)
        raise
    _opened[fd] = Opened(handle, rights, volume, status, threading.get_ident(), remains)
    return fd


def duplicate(fd: int) -> int:
    known, twin = about(fd), os.dup(fd)
    handle = known.handle and msvcrt.get_osfhandle(twin)
    _opened[twin] = replace(known, handle=handle, thread=threading.get_ident())
    return twin


def close(fd: int) -> None:
    known = _opened.pop(fd, None)
    os.close(fd)
    del known  # Only now may its remains go.


def about(fd: int) -> Opened:
    """Any descriptor will do. Of one from elsewhere, the rights are not known."""
    known, handle = _opened.get(fd), msvcrt.get_osfhandle(fd)
    if known is not None and known.handle in (handle, 0):
        return known
    volume = facts.volume_of(handle)
    return Opened(handle, 0, volume, facts.status_of(handle, volume), 0)


def handle_of(fd: int) -> int:
    known = _opened.get(fd)
    if known is not None and not known.handle:
        raise ntdll.failure(errno.ENOENT if known.status.is_directory else errno.ESTALE)
    return msvcrt.get_osfhandle(fd)


def status_of(fd: int) -> Status:
    known = about(fd)
    if not known.handle:
        return replace(known.status, st_nlink=0)
    status = facts.status_of(known.handle, known.volume)
    return replace(status, st_nlink=0) if known.remains and status.st_nlink == 1 else status


def with_rights(known: Opened, rights: int) -> int:
    """Another handle for the same object."""
    options = options_for(known.status, rights)
    return patiently(
        lambda: ntdll.open_handle(known.handle, "", rights, options),
        lambda: spelling.stored_name(known.handle),
    )


def options_for(status: Status, rights: int) -> int:
    return 0 if status.is_filtered and rights & _DATA else ntdll.REPARSE_POINT


def changeable(fd: int) -> AbstractContextManager[int]:
    """As `facts.changeable`."""
    handle = handle_of(fd)
    has_right = about(fd).rights & ntdll.WRITE_ATTRIBUTES
    return nullcontext(handle) if has_right else facts.changeable(handle)


def flush_if_free(fd: int) -> None:
    """Flushing takes the right to write, which a program that reads or runs the file may deny."""
    handle, known = handle_of(fd), about(fd)
    if known.rights & ntdll.WRITE_DATA:
        ntdll.flush(handle)
        return
    try:
        writable = ntdll.open_handle(handle, "", ntdll.WRITE_DATA)
    except OSError as error:
        if error.errno not in (errno.EBUSY, errno.EACCES, errno.ENOENT):
            raise
        return
    with ntdll.closing(writable):
        ntdll.flush(writable)


def widen(fd: int) -> None:
    """Give a descriptor as many rights to its file's data as can be had at once."""
    known = _opened[fd]
    for rights in (known.rights | _DATA, known.rights | ntdll.READ_DATA):
        if rights == known.rights or not stat.S_ISREG(known.status.st_mode):
            return
        with suppress(OSError):
            handle = ntdll.open_handle(known.handle, "", rights, options_for(known.status, rights))
            _put(msvcrt.open_osfhandle(handle, os.O_NOINHERIT), fd)
            known.handle, known.rights = msvcrt.get_osfhandle(fd), rights
            return


class Absent(Struct):
    """A descriptor that has made way."""

    fd: int
    stored: str
    """Its path from the volume's root."""
    path: str | None
    """Where it will be opened again; None if the object is gone."""
    remains: Remains | None


def on(*statuses: Status) -> list[Absent]:
    """This thread's descriptors for these objects, by whichever name."""
    wanted = [status.identity for status in statuses]
    return _own(lambda known: known.status.identity in wanted)


def within(volume: Volume, stored: str) -> list[Absent]:
    """This thread's descriptors for a directory and for all below it."""
    found = _own(lambda known: known.volume == volume)
    return [each for each in found if (each.stored + "\\").startswith(stored + "\\")]


def _own(wanted: Callable[[Opened], bool]) -> list[Absent]:
    """Another thread's may be in use at this moment, so they count as another program's."""
    found, thread = [], threading.get_ident()
    for fd, known in list(_opened.items()):
        if known.thread == thread and known.handle and wanted(known):
            with suppress(OSError):  # It has no name any more, or was closed behind our back.
                if about(fd) is known and status_of(fd).identity == known.status.identity:
                    path = spelling.path_of(known.handle)
                    stored = spelling.stored_path(known.handle)
                    found.append(Absent(fd, stored, path, known.remains))
    return found


@contextmanager
def making_way(absent: list[Absent]) -> Iterator[None]:
    """Within this, set the `path` of each whose object has moved."""
    left = []
    try:
        for each in absent:
            _opened[each.fd].status = status_of(each.fd)
            _put(os.open(os.devnull, os.O_RDONLY), each.fd)
            _opened[each.fd].handle = 0
            left.append(each)
        yield
    finally:
        for each in left:
            with suppress(OSError):  # It stays out of reach, and each use of it fails.
                _come_back(each, _opened[each.fd])


def _come_back(absent: Absent, known: Opened) -> None:
    if (path := absent.path) is None:
        return
    options = options_for(known.status, known.rights)
    try:
        handle = patiently(
            lambda: ntdll.open_handle(None, path, known.rights, options), lambda: path
        )
    except PermissionError:  # It has become read-only.
        known.rights &= ntdll.READ_DATA
        handle = ntdll.open_handle(None, path, known.rights, options)
    fd = msvcrt.open_osfhandle(handle, os.O_NOINHERIT)
    try:
        if facts.status_of(handle, known.volume).identity == known.status.identity:
            os.dup2(fd, absent.fd, inheritable=False)
            known.handle, known.remains = msvcrt.get_osfhandle(absent.fd), absent.remains
    finally:
        os.close(fd)


def _put(source: int, fd: int) -> None:
    try:
        os.dup2(source, fd, inheritable=False)
    finally:
        os.close(source)
