"""The calls and numbers of Darwin that Python lacks. They are those of xnu's headers, for macOS 13.

A function is looked up when it is called. None is variadic, as ctypes would pass the arguments of
such a one wrongly on Apple silicon.
"""

import ctypes
import errno
import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager

O_SYMLINK = 0x200000
O_SEARCH = 0x40000000 | os.O_DIRECTORY
UNSUPPORTED = (errno.ENOTSUP, errno.EOPNOTSUPP, errno.ENOTTY, errno.EINVAL)
"""The ways in which filesystems say that they lack a call."""

_F_GETPATH, _F_FULLFSYNC = 50, 51
_MAXPATHLEN = 1024
_FSIOC_SYNC_VOLUME = 0x80044101
_SYNC_FULLY_AND_WAIT = 3

libc = ctypes.CDLL(None, use_errno=True)


def call(name: str, *arguments: object) -> int:
    """Raises the OSError that a negative result stands for."""
    result: int = getattr(libc, name)(*arguments)
    if result < 0:
        raise failure(ctypes.get_errno())
    return result


def failure(code: int) -> OSError:
    return OSError(code, os.strerror(code))


def path_of(fd: int) -> bytes:
    """A path that an open object has or had, as the kernel spells it."""
    return fcntl.fcntl(fd, _F_GETPATH, bytes(_MAXPATHLEN)).partition(b"\0")[0]


@contextmanager
def inside(directory: int) -> Iterator[None]:
    """Give this thread alone another directory, for the calls that have no `at` form."""
    call("pthread_fchdir_np", directory)
    try:
        yield
    finally:
        call("pthread_fchdir_np", -1)


def sync(fd: int) -> None:
    """A plain fsync leaves the data in the drive's cache. It is all that a network share has."""
    try:
        fcntl.fcntl(fd, _F_FULLFSYNC)
    except OSError as error:
        if error.errno not in UNSUPPORTED:
            raise
        os.fsync(fd)


def sync_volume(fd: int) -> None:
    flags = ctypes.c_uint32(_SYNC_FULLY_AND_WAIT)
    call("ffsctl", fd, ctypes.c_ulong(_FSIOC_SYNC_VOLUME), ctypes.byref(flags), 0)


def sysctl(name: bytes | tuple[int, ...], most: int) -> bytes:
    value, size = ctypes.create_string_buffer(most), ctypes.c_size_t(most)
    rest = value, ctypes.byref(size), None, ctypes.c_size_t(0)
    if isinstance(name, bytes):
        call("sysctlbyname", name, *rest)
    else:
        call("sysctl", (ctypes.c_int * len(name))(*name), len(name), *rest)
    return value.raw[: size.value]
