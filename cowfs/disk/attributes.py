"""Modes, owners, times and xattrs of an open object. Any descriptor will do, O_PATH too."""

import ctypes
import errno
import os
import struct

from cowfs.disk.composed import xattrs as xattrs
from cowfs.disk.libc import checked, libc, through

NOW = "now"
Moment = int | str | None
"""Nanoseconds since the epoch, NOW, or None to leave the time as it is."""

_AT_FDCWD = -100
_AT_EMPTY_PATH = 0x1000
_STATX_BTIME = 0x800
_STATX = struct.Struct("=I76xqI164x")  # which fields are filled in; the birth time
_SPECIAL_NANOSECONDS = {NOW: (1 << 30) - 1, None: (1 << 30) - 2}
_Times = ctypes.c_long * 4


def status(fd: int) -> os.stat_result:
    return os.fstat(fd)


def birth_time(fd: int) -> int:
    """In nanoseconds; 0 if the filesystem keeps none."""
    found = ctypes.create_string_buffer(_STATX.size)
    failed = libc.statx(fd, b"", _AT_EMPTY_PATH, _STATX_BTIME, found)
    filled, seconds, nanoseconds = _STATX.unpack(found)
    return 0 if failed or not filled & _STATX_BTIME else int(seconds * 10**9 + nanoseconds)


def space(fd: int) -> os.statvfs_result:
    return os.statvfs(fd)


def set_mode(fd: int, mode: int) -> None:
    os.chmod(through(fd), mode & 0o7777)


def set_owner(fd: int, uid: int, gid: int) -> None:
    os.chown(through(fd), uid, gid)


def set_times(fd: int, atime: Moment, mtime: Moment) -> None:
    times = _Times(*_timespec(atime), *_timespec(mtime))
    checked(libc.utimensat(_AT_FDCWD, through(fd), times, 0))


def _timespec(moment: Moment) -> tuple[int, int]:
    if isinstance(moment, int):
        return divmod(moment, 1_000_000_000)
    return 0, _SPECIAL_NANOSECONDS[moment]


def xattr_names(fd: int) -> list[bytes]:
    try:
        return [os.fsencode(name) for name in os.listxattr(through(fd))]
    except OSError as error:
        if error.errno != errno.ENOTSUP:
            raise
        return []


def get_xattr(fd: int, name: bytes) -> bytes:
    return os.getxattr(through(fd), name)


def set_xattr(fd: int, name: bytes, value: bytes, flags: int = 0) -> None:
    os.setxattr(through(fd), name, value, flags)


def remove_xattr(fd: int, name: bytes) -> None:
    os.removexattr(through(fd), name)


def has_default_acl(fd: int) -> bool:
    return bool(libc.getxattr(through(fd), b"system.posix_acl_default", None, 0) > 0)
