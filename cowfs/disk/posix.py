"""The calls that are the same on Linux and macOS, whose modules export them."""

import contextlib
import ctypes
import fcntl
import os
from collections.abc import Iterator

from cowfs import disk

TYPE_CHECKING = False
if TYPE_CHECKING:
    import cowfs.disk.entries  # noqa: F401

libc = ctypes.CDLL(None, use_errno=True)


def checked(result: int) -> None:
    """Raise the OSError that a negative result stands for."""
    if result < 0:
        code = ctypes.get_errno()
        raise OSError(code, os.strerror(code))


def read(fd: int, offset: int, length: int) -> bytes:
    return os.pread(fd, length, offset)


def write_some(fd: int, offset: int, content: bytes | memoryview) -> int:
    return os.pwrite(fd, content, offset)


def truncate(fd: int, size: int) -> None:
    os.ftruncate(fd, size)


@contextlib.contextmanager
def locked(directory: int) -> Iterator[None]:
    """Wait for an exclusive lock on a directory. It ends with the process, however that does."""
    entries = disk.entries
    fd = entries.reopen(directory, entries.READ)
    try:
        fcntl.flock(fd, fcntl.LOCK_EX)
        yield
    finally:
        entries.close(fd)
