"""System calls that Python lacks, and a terse way to make and judge the others."""

import ctypes
import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pytest

RENAME_NOREPLACE, RENAME_EXCHANGE, RENAME_WHITEOUT = 1, 2, 4
KEEP_SIZE, PUNCH_HOLE, COLLAPSE_RANGE, ZERO_RANGE, INSERT_RANGE = 1, 2, 8, 16, 32
_AT_FDCWD = -100
_libc = ctypes.CDLL(None, use_errno=True)
_libc.fallocate64.argtypes = [ctypes.c_int, ctypes.c_int, ctypes.c_int64, ctypes.c_int64]


def _check(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def renameat2(source: Path, target: Path, flags: int) -> None:
    _check(_libc.renameat2(_AT_FDCWD, bytes(source), _AT_FDCWD, bytes(target), flags))


def fallocate(file: int, mode: int, offset: int, length: int) -> None:
    _check(_libc.fallocate64(file, mode, offset, length))


def link_descriptor(file: int, target: Path) -> None:
    """Give an open file a name, as is done for O_TMPFILE."""
    with opened("/proc/self/fd", os.O_PATH) as descriptors:
        os.link(str(file), target, src_dir_fd=descriptors, follow_symlinks=True)


def raw_listing(directory: int) -> dict[str, int]:
    """Inode numbers by name as getdents gives them, `.` and `..` included."""
    buffer = ctypes.create_string_buffer(1 << 15)
    found = {}
    while size := _check(_libc.getdents64(directory, buffer, len(buffer))):
        records = buffer.raw[:size]
        while records:
            length = ctypes.c_uint16.from_buffer_copy(records, 16).value
            name = os.fsdecode(records[19:length].split(b"\0")[0])
            found[name] = ctypes.c_uint64.from_buffer_copy(records).value
            records = records[length:]
    return found


@contextmanager
def opened(path: Path | str, flags: int = os.O_RDWR, mode: int = 0o644) -> Iterator[int]:
    file = os.open(path, flags, mode)
    try:
        yield file
    finally:
        os.close(file)


@contextmanager
def fails_with(*numbers: int) -> Iterator[None]:
    __tracebackhide__ = True
    with pytest.raises(OSError) as caught:
        yield
    assert errno.errorcode[caught.value.errno or 0] in [errno.errorcode[n] for n in numbers]


@contextmanager
def umask(mask: int) -> Iterator[None]:
    previous = os.umask(mask)
    try:
        yield
    finally:
        os.umask(previous)


def patch(path: Path, offset: int, data: bytes) -> None:
    """Overwrite part of a file in place."""
    with opened(path, os.O_WRONLY) as file:
        assert os.pwrite(file, data, offset) == len(data)
