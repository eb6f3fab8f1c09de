"""The bytes and holes of an open regular file."""

import contextlib
import errno
import fcntl
import mmap
import os
import struct
import weakref
from collections.abc import Iterator

from cowfs.disk.composed import copy_all as copy_all
from cowfs.disk.composed import read_entry as read_entry
from cowfs.disk.composed import write as write
from cowfs.disk.composed import write_zeros
from cowfs.disk.posix import read as read
from cowfs.disk.posix import truncate as truncate
from cowfs.disk.posix import write_some as write_some
from cowfs_macos import darwin

KEEP_SIZE = 0x01
PUNCH_HOLE = 0x02
ZERO_RANGE = 0x10

_F_PREALLOCATE, _F_PUNCHHOLE = 42, 99
_STORE = struct.Struct("=Iiqqq")  # flags, whence, offset, length, bytes allocated
_ALL_AND_LASTING, _FROM_THE_END = 4 | 8, 3
_HOLE = struct.Struct("=8xqq")
_PIECE = 1 << 20
_MOST_DOUBTED = 256 << 20

_shared = weakref.WeakValueDictionary[tuple[int, int], mmap.mmap]()


def append(fd: int, content: bytes | memoryview) -> int:
    flags = fcntl.fcntl(fd, fcntl.F_GETFL)
    fcntl.fcntl(fd, fcntl.F_SETFL, flags | os.O_APPEND)
    try:
        return os.write(fd, content)
    finally:
        fcntl.fcntl(fd, fcntl.F_SETFL, flags)


def copy(source: int, offset: int, target: int, target_offset: int, length: int) -> int:
    """macOS clones only whole files. Like Linux's call, this may copy less than `length`."""
    piece = read(source, offset, min(length, _PIECE))
    return write_some(target, target_offset, piece) if piece else 0


def allocate(fd: int, mode: int, offset: int, length: int) -> None:
    """macOS can allocate only at a file's end, so a hole stays one."""
    if offset < 0 or length <= 0:
        raise darwin.failure(errno.EINVAL)
    size, end = os.fstat(fd).st_size, offset + length
    if mode & (PUNCH_HOLE | ZERO_RANGE):
        _zero(fd, offset, end, size)
    if end > size and not mode & PUNCH_HOLE:
        _preallocate(fd, end - size)
        if not mode & KEEP_SIZE:
            os.ftruncate(fd, end)


def reserve(fd: int, size: int) -> None:
    """APFS writes each change to new blocks, so there this only takes the space from others."""
    if (missing := size - os.fstat(fd).st_size) > 0:
        _preallocate(fd, missing)
        os.ftruncate(fd, size)


def _preallocate(fd: int, length: int) -> None:
    try:
        fcntl.fcntl(fd, _F_PREALLOCATE, _STORE.pack(_ALL_AND_LASTING, _FROM_THE_END, 0, length, 0))
    except OSError as error:
        if error.errno not in darwin.UNSUPPORTED:
            raise


def clear(fd: int, offset: int, length: int) -> None:
    allocate(fd, PUNCH_HOLE | KEEP_SIZE, offset, length)


def _zero(fd: int, start: int, end: int, size: int) -> None:
    """Only whole blocks can be a hole. The file's last may reach beyond its end."""
    block = os.statvfs(fd).f_frsize
    low, end = start + -start % block, min(end, size + -size % block)
    for high in (end - end % block, size - size % block):
        if low < high <= end and _punch(fd, low, high):
            rest = [(start, low), (high, end)]
            break
    else:
        rest = [(start, end)]
    for edge in rest:
        for first, last, is_data in list(segments(fd, *edge)):
            if is_data:
                write_zeros(fd, first, last)


def _punch(fd: int, start: int, end: int) -> bool:
    try:
        fcntl.fcntl(fd, _F_PUNCHHOLE, _HOLE.pack(start, end - start))
    except OSError as error:
        if error.errno not in darwin.UNSUPPORTED:
            raise
        return False
    return True


def seek(fd: int, offset: int, whence: int) -> int:
    if whence not in (os.SEEK_DATA, os.SEEK_HOLE):
        return os.lseek(fd, offset, whence)
    size, wants_data = os.fstat(fd).st_size, whence == os.SEEK_DATA
    for start, _, is_data in segments(fd, offset, size) if offset >= 0 else ():
        if is_data == wants_data:
            return start
    if wants_data or not 0 <= offset < size:
        raise darwin.failure(errno.ENXIO)
    return size


def segments(fd: int, start: int, end: int) -> Iterator[tuple[int, int, bool]]:
    size = os.fstat(fd).st_size
    while start < end:
        stop, is_data = _run(fd, start, min(end, size)) if start < size else (end, False)
        if not is_data and stop == size:
            stop = end
        yield start, stop, is_data
        start = stop


def _run(fd: int, start: int, end: int) -> tuple[int, bool]:
    """Where the run at `start` ends, and whether it is data."""
    try:
        # First, since from within data SEEK_DATA skips to the next run of it.
        if (stop := os.lseek(fd, start, os.SEEK_HOLE)) > start:
            return min(stop, end), True
        stop = min(os.lseek(fd, start, os.SEEK_DATA), end)
    except OSError as error:
        if error.errno in darwin.UNSUPPORTED:
            return end, True
        if error.errno != errno.ENXIO:
            raise
        stop = end
    if stop <= start:
        return end, True
    # APFS has been seen to report a hole where data has yet to reach the disk.
    for offset in range(start, min(stop, start + _MOST_DOUBTED), _PIECE):
        piece = read(fd, offset, min(_PIECE, stop - offset))
        if piece != bytes(len(piece)):
            return stop, True
    return stop, False


def has_writers(fd: int) -> bool:
    """That cannot be told: only Apple's own programs may take a lease."""
    return True


def share(fd: int, size: int) -> mmap.mmap:
    reserve(fd, size)
    status = os.fstat(fd)
    mapping = _shared[status.st_dev, status.st_ino] = mmap.mmap(fd, size)
    return mapping


def sync(fd: int) -> None:
    """What was stored through a mapping is promised only to msync."""
    status = os.fstat(fd)
    if (mapping := _shared.get((status.st_dev, status.st_ino))) is not None:
        with contextlib.suppress(ValueError):  # It is closed.
            mapping.flush()
    darwin.sync(fd)
