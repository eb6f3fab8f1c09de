"""Modes, times and attributes of an open object.

A file's mode is 644, or 444 if it is read-only. The other attributes that users set go by one
xattr, so that the engine saves, compares and restores them.
"""

import errno
import stat
import struct
import time

from msgspec import Struct

from cowfs import host
from cowfs_windows.disk import descriptors, facts, ntdll
from cowfs_windows.disk.facts import Status

NOW = "now"
Moment = int | str | None
"""Nanoseconds since the epoch, NOW, or None to leave the time as it is."""

FLAGS = b"user.windows.attributes"
"""The xattr: FILE_ATTRIBUTE bits as a decimal number. It is absent if none is set."""

_SHOWN = (
    stat.FILE_ATTRIBUTE_HIDDEN
    | stat.FILE_ATTRIBUTE_SYSTEM
    | stat.FILE_ATTRIBUTE_NOT_CONTENT_INDEXED
)
_VOLUME_SIZE = 7


class Space(Struct, frozen=True, gc=False):
    """With `os.statvfs_result`'s field names."""

    f_bsize: int
    f_frsize: int
    f_blocks: int
    f_bfree: int
    f_bavail: int
    f_files: int = 0
    f_ffree: int = 0
    f_favail: int = 0
    f_namemax: int = 255


def status(fd: int) -> Status:
    return descriptors.status_of(fd)


def birth_time(fd: int) -> int:
    return status(fd).st_birthtime_ns


def space(fd: int) -> Space:
    answer = ntdll.query_volume(descriptors.handle_of(fd), _VOLUME_SIZE)
    total, available, free, sectors, sector = struct.unpack_from("<3q2I", answer)
    return Space(sectors * sector, sectors * sector, total, min(free, total), available)


def set_mode(fd: int, mode: int) -> None:
    found, read_only = status(fd), not mode & stat.S_IWUSR
    if not stat.S_ISREG(found.st_mode) or found.is_read_only == read_only:
        return
    if read_only:  # It cannot be flushed later: see `flushing.flush`.
        descriptors.flush_if_free(fd)
    _set_flags(fd, found.st_file_attributes ^ stat.FILE_ATTRIBUTE_READONLY)


def set_owner(fd: int, uid: int, gid: int) -> None:
    if uid not in (-1, host.user()) or gid not in (-1, host.group()):
        raise ntdll.failure(errno.EPERM)


def set_times(fd: int, atime: Moment, mtime: Moment) -> None:
    times = [time.time_ns() if isinstance(each, str) else each for each in (atime, mtime)]
    with descriptors.changeable(fd) as handle:
        facts.set_times(handle, *times)


def shown_flags(found: Status) -> int:
    return found.st_file_attributes & _mask(found)


def _mask(found: Status) -> int:
    """On a directory, read-only forbids nothing, so it is no part of the mode."""
    return _SHOWN if stat.S_ISREG(found.st_mode) else _SHOWN | stat.FILE_ATTRIBUTE_READONLY


def xattr_names(fd: int) -> list[bytes]:
    return list(xattrs(fd))


def get_xattr(fd: int, name: bytes) -> bytes:
    if (value := xattrs(fd).get(name)) is None:
        raise ntdll.failure(errno.ENODATA)
    return value


def xattrs(fd: int) -> dict[bytes, bytes]:
    flags = shown_flags(status(fd))
    return {FLAGS: b"%d" % flags} if flags else {}


def set_xattr(fd: int, name: bytes, value: bytes, flags: int = 0) -> None:
    found = status(fd)
    if name != FLAGS:
        raise ntdll.failure(errno.ENOTSUP)
    if not value.isdigit() or int(value) & ~_mask(found):
        raise ntdll.failure(errno.EINVAL)
    if flags & (host.XATTR_CREATE if shown_flags(found) else host.XATTR_REPLACE):
        raise ntdll.failure(errno.EEXIST if shown_flags(found) else errno.ENODATA)
    _set_flags(fd, found.st_file_attributes & ~_mask(found) | int(value))


def remove_xattr(fd: int, name: bytes) -> None:
    get_xattr(fd, name)
    set_xattr(fd, name, b"0")


def _set_flags(fd: int, flags: int) -> None:
    with descriptors.changeable(fd) as handle:
        facts.set_flags(handle, flags)


def has_default_acl(fd: int) -> bool:
    return False
