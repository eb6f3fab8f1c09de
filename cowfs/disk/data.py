"""The bytes and holes of an open regular file."""

import ctypes
import errno
import fcntl
import mmap
import os
import signal
from collections.abc import Iterator

from cowfs.disk.composed import copy_all as copy_all
from cowfs.disk.composed import read_entry as read_entry
from cowfs.disk.composed import write as write
from cowfs.disk.composed import write_zeros
from cowfs.disk.libc import checked, libc
from cowfs.disk.posix import read as read
from cowfs.disk.posix import truncate as truncate
from cowfs.disk.posix import write_some as write_some

KEEP_SIZE = 0x01
PUNCH_HOLE = 0x02
ZERO_RANGE = 0x10


def append(fd: int, content: bytes | memoryview) -> int:
    """Write at the end of the file in one step, wherever other writers have moved it."""
    return os.pwritev(fd, [content], 0, os.RWF_APPEND)


def copy(source: int, offset: int, target: int, target_offset: int, length: int) -> int:
    return os.copy_file_range(source, target, length, offset, target_offset)


def allocate(fd: int, mode: int, offset: int, length: int) -> None:
    checked(libc.fallocate(fd, mode, ctypes.c_int64(offset), ctypes.c_int64(length)))


def reserve(fd: int, size: int) -> None:
    """Make sure that writes below `size` cannot fail for lack of space."""
    os.posix_fallocate(fd, 0, size)


def clear(fd: int, offset: int, length: int) -> None:
    """Make a range read as zeros: a hole, where the filesystem has them."""
    try:
        allocate(fd, PUNCH_HOLE | KEEP_SIZE, offset, length)
    except OSError as error:
        if error.errno != errno.ENOTSUP:
            raise
        write_zeros(fd, offset, offset + length)


def seek(fd: int, offset: int, whence: int) -> int:
    return os.lseek(fd, offset, whence)


def segments(fd: int, start: int, end: int) -> Iterator[tuple[int, int, bool]]:
    """Split a range into runs of data and of holes, as (start, end, is_data)."""
    while start < end:
        try:
            found = min(seek(fd, start, os.SEEK_DATA), end)
        except OSError as error:
            if error.errno != errno.ENXIO:
                raise
            found = end
        is_data = found == start
        stop = min(seek(fd, start, os.SEEK_HOLE), end) if is_data else found
        yield start, stop, is_data
        start = stop


def has_writers(fd: int) -> bool:
    """Whether any process has this file open for writing; also true if that cannot be told."""
    try:
        fcntl.fcntl(fd, fcntl.F_SETSIG, signal.SIGURG)  # An open meanwhile would send SIGIO.
        fcntl.fcntl(fd, fcntl.F_SETLEASE, fcntl.F_RDLCK)
    except OSError:
        return True
    fcntl.fcntl(fd, fcntl.F_SETLEASE, fcntl.F_UNLCK)
    return False


def share(fd: int, size: int) -> mmap.mmap:
    """Map a file so that what is stored in it outlives a killed process."""
    reserve(fd, size)  # Else a full disk would arrive as SIGBUS.
    mapping = mmap.mmap(fd, size)
    mapping.madvise(mmap.MADV_RANDOM)  # Read-ahead makes large folios, which are written whole.
    return mapping


def sync(fd: int) -> None:
    os.fdatasync(fd)
