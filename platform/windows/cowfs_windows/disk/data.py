"""The bytes and holes of an open regular file."""

import contextlib
import errno
import mmap
import os
import stat
import struct
import time
import weakref
from collections.abc import Iterator

from cowfs import host
from cowfs.disk.composed import copy_all as copy_all
from cowfs.disk.composed import read_entry as read_entry
from cowfs.disk.composed import write as write
from cowfs.disk.composed import write_zeros
from cowfs_windows.disk import descriptors, facts, ntdll

KEEP_SIZE = 0x01
PUNCH_HOLE = 0x02
ZERO_RANGE = 0x10

_PIECE = 1 << 20
_WIDEST_GAP = 1 << 20
"""NTFS writes zeros into a gap, unless the file is marked as sparse."""
_SET_SPARSE, _SET_ZERO_DATA, _QUERY_ALLOCATED_RANGES = 0x900C4, 0x980C8, 0x940CF
_RANGE = struct.Struct("<qq")
_AT_END = -1
_mappings: weakref.WeakKeyDictionary[mmap.mmap, tuple[int, int, int]] = weakref.WeakKeyDictionary()


def read(fd: int, offset: int, length: int) -> bytes:
    if length > _PIECE:  # The buffer is filled with zeros first.
        length = min(length, _size(fd) - offset)
    handle = descriptors.handle_of(fd)
    return b"".join(
        ntdll.read(handle, start, min(1 << 30, offset + length - start))
        for start in range(offset, offset + length, 1 << 30)
    )


def write_some(fd: int, offset: int, content: bytes | memoryview) -> int:
    if not content:
        return 0
    with _changing(fd, reach=offset) as handle:
        return ntdll.write(handle, offset, bytes(content[: 1 << 30]))


def append(fd: int, content: bytes | memoryview) -> int:
    """Write at the end of the file in one step, wherever other writers have moved it."""
    with _changing(fd) as handle:
        return ntdll.write(handle, _AT_END, bytes(content[: 1 << 30]))


@contextlib.contextmanager
def _changing(fd: int, reach: int = 0) -> Iterator[int]:
    """Left to itself, NTFS may stamp a write as late as the closing of its handle. The engine has
    taken the stamp by then, and would see an outside edit. Times set on a handle end that."""
    handle = descriptors.handle_of(fd)
    if reach > _WIDEST_GAP and reach > _size(fd) + _WIDEST_GAP:
        _try(handle, _SET_SPARSE)
    yield handle
    if descriptors.about(fd).rights & ntdll.WRITE_ATTRIBUTES:
        now = time.time_ns()
        facts.set_times(handle, None, now, now)


def _try(handle: int, code: int, request: bytes = b"", room: int = 0) -> bytes | None:
    """None if the filesystem has no holes."""
    try:
        return ntdll.control(handle, code, request, room)
    except OSError as error:
        if error.errno != errno.ENOTSUP:
            raise
        return None


def _size(fd: int) -> int:
    return descriptors.status_of(fd).st_size


def copy(source: int, offset: int, target: int, target_offset: int, length: int) -> int:
    return write_some(target, target_offset, read(source, offset, min(length, _PIECE)))


def truncate(fd: int, size: int) -> None:
    with _changing(fd, reach=size) as handle:
        _resize(handle, size)


def _resize(handle: int, size: int) -> None:
    ntdll.change(handle, ntdll.END_OF_FILE, size.to_bytes(8, "little"))


def allocate(fd: int, mode: int, offset: int, length: int) -> None:
    """Space past the end cannot be kept, since NTFS frees it when the file is closed."""
    end, size = offset + length, _size(fd)
    with _changing(fd) as handle:
        if mode & (PUNCH_HOLE | ZERO_RANGE) and offset < (stop := min(end, size)):
            if mode & PUNCH_HOLE:
                _try(handle, _SET_SPARSE)
            if _try(handle, _SET_ZERO_DATA, _RANGE.pack(offset, stop)) is None:
                write_zeros(fd, offset, stop)
        if end > size and not mode & KEEP_SIZE:
            _resize(handle, end)


def reserve(fd: int, size: int) -> None:
    """Make sure that writes below `size` cannot fail for lack of space."""
    if size > _size(fd):
        _resize(descriptors.handle_of(fd), size)


def clear(fd: int, offset: int, length: int) -> None:
    """Make a range read as zeros: a hole, where the filesystem has them."""
    allocate(fd, PUNCH_HOLE | KEEP_SIZE, offset, length)


def seek(fd: int, offset: int, whence: int) -> int:
    if whence in (os.SEEK_SET, os.SEEK_CUR, os.SEEK_END):
        return os.lseek(fd, offset, whence)
    size, wants_data = _size(fd), whence == host.SEEK_DATA
    for start, _, is_data in segments(fd, offset, size):
        if is_data == wants_data:
            return start
    if wants_data or offset >= size:
        raise ntdll.failure(errno.ENXIO)
    return size


def segments(fd: int, start: int, end: int) -> Iterator[tuple[int, int, bool]]:
    """Split a range into runs of data and of holes, as (start, end, is_data)."""
    while start < end:
        low, high = _first_data(fd, start, end)
        if low > start:
            yield start, low, False
        if high > low:
            yield low, high, True
        start = high


def _first_data(fd: int, start: int, end: int) -> tuple[int, int]:
    found = descriptors.status_of(fd)
    stop = min(end, found.st_size)
    if start >= stop:
        return end, end
    if not found.st_file_attributes & stat.FILE_ATTRIBUTE_SPARSE_FILE:
        return start, stop
    request = _RANGE.pack(start, stop - start)
    answer = _try(descriptors.handle_of(fd), _QUERY_ALLOCATED_RANGES, request, _RANGE.size)
    if answer is None:
        return start, stop
    if not answer:
        return end, end
    low, length = _RANGE.unpack(answer)
    return max(low, start), min(low + length, stop)


def has_writers(fd: int) -> bool:
    """Whether any process has this file open for writing; also true if that cannot be told."""
    sharing = ntdll.SHARE_READ | ntdll.SHARE_DELETE
    try:
        handle = ntdll.open_handle(descriptors.handle_of(fd), "", ntdll.READ_DATA, sharing=sharing)
    except OSError:
        return True
    ntdll.close(handle)
    return False


def share(fd: int, size: int) -> mmap.mmap:
    """Map a file so that what is stored in it outlives a killed process."""
    reserve(fd, size)
    mapping = mmap.mmap(fd, size)
    _mappings[mapping] = descriptors.about(fd).status.identity
    return mapping


def sync(fd: int) -> None:
    """Flushing a file leaves out what was stored through a mapping."""
    identity = descriptors.about(fd).status.identity
    for reference in _mappings.keyrefs():
        mapping = reference()
        if mapping is not None and _mappings[mapping] == identity and not mapping.closed:
            mapping.flush()
    descriptors.flush_if_free(fd)
