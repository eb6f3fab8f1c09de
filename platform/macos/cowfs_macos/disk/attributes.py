"""Modes, owners, times and xattrs of an open object. A token will do."""

import contextlib
import ctypes
import errno
import os
from collections.abc import Iterator

import xattr  # type: ignore[import-untyped]

from cowfs import host
from cowfs.disk.composed import xattrs as xattrs
from cowfs_macos import darwin
from cowfs_macos.disk import handles

NOW = "now"
Moment = int | str | None

_AT_SYMLINK_NOFOLLOW = 0x20
_SPECIAL_NANOSECONDS = {NOW: -1, None: -2}
_ENOATTR = 93
_XATTR_FLAGS = {host.XATTR_CREATE: xattr.XATTR_CREATE, host.XATTR_REPLACE: xattr.XATTR_REPLACE}
_THE_SYSTEMS = ("com.apple.provenance", "com.apple.macl")
"""macOS puts these on files as it likes, and lets no program set or remove them."""


def status(fd: int) -> os.stat_result:
    return handles.status(fd)


def birth_time(fd: int) -> int:
    """Setting an earlier mtime moves it back."""
    return int(getattr(status(fd), "st_birthtime", 0) * 10**9)


def space(fd: int) -> os.statvfs_result:
    return os.statvfs(handles.usable(fd))


def set_mode(fd: int, mode: int) -> None:
    if not handles.is_token(fd):
        os.fchmod(fd, mode & 0o7777)
        return
    with handles.naming(fd) as (directory, name):
        os.chmod(name, mode & 0o7777, dir_fd=directory, follow_symlinks=False)


def set_owner(fd: int, uid: int, gid: int) -> None:
    if not handles.is_token(fd):
        os.fchown(fd, uid, gid)
        return
    with handles.naming(fd) as (directory, name):
        os.chown(name, uid, gid, dir_fd=directory, follow_symlinks=False)


def set_times(fd: int, atime: Moment, mtime: Moment) -> None:
    times = (ctypes.c_long * 4)(*_timespec(atime), *_timespec(mtime))
    if not handles.is_token(fd):
        darwin.call("futimens", fd, times)
        return
    with handles.naming(fd) as (directory, name):
        darwin.call("utimensat", directory, name, times, _AT_SYMLINK_NOFOLLOW)


def _timespec(moment: Moment) -> tuple[int, int]:
    return divmod(moment, 10**9) if isinstance(moment, int) else (0, _SPECIAL_NANOSECONDS[moment])


def xattr_names(fd: int) -> list[bytes]:
    try:
        with _xattrs_of(fd) as found:
            return [name.encode() for name in found.list() if name not in _THE_SYSTEMS]
    except OSError as error:
        # EPERM is for the kinds of object that can have none.
        if error.errno not in (errno.ENOTSUP, errno.EPERM, errno.ESTALE):
            raise
        return []


def get_xattr(fd: int, name: bytes) -> bytes:
    with _xattrs_of(fd) as found:
        return bytes(found.get(name))


def set_xattr(fd: int, name: bytes, value: bytes, flags: int = 0) -> None:
    with _xattrs_of(fd) as found:
        if name == b"com.apple.ResourceFork" and not flags & host.XATTR_CREATE:
            # Setting this one only overwrites its start.
            with contextlib.suppress(OSError):
                found.remove(name)
                flags = 0
        found.set(name, bytes(value), sum(new for old, new in _XATTR_FLAGS.items() if flags & old))


def remove_xattr(fd: int, name: bytes) -> None:
    with _xattrs_of(fd) as found:
        found.remove(name)


def has_default_acl(fd: int) -> bool:
    """No ACL of macOS takes the umask's place."""
    return False


@contextlib.contextmanager
def _xattrs_of(fd: int) -> Iterator[xattr.xattr]:
    """The engine knows a missing one by ENODATA."""
    try:
        if handles.is_token(fd):
            with handles.naming(fd) as (directory, name), darwin.inside(directory):
                yield xattr.xattr(name, xattr.XATTR_NOFOLLOW)
        else:
            yield xattr.xattr(fd)
    except OSError as error:
        raise darwin.failure(errno.ENODATA) if error.errno == _ENOATTR else error from None
