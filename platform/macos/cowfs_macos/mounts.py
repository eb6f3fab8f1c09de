"""Find, flush and clear cowfs mounts."""

import ctypes
import errno
import os
import struct
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from cowfs.errors import BusyError, Error, UnavailableError
from cowfs.posix.mountpoints import resolve as resolve
from cowfs_macos import darwin

SOURCE = "cowfs"
"""The `fsname` of a mount, by which the table tells it from others."""

MACFUSE = "/Library/Filesystems/macfuse.fs"
_STATFS = struct.Struct("=48xi20x16s1024s1024s32x")  # device, type, mountpoint, source
_MNT_NOWAIT, _MNT_FORCE = 2, 0x80000
_SPARE_MOUNTS = 8
_DEAD = (errno.ENXIO, errno.ENOTCONN)
_DIRECTORY = os.O_RDONLY | os.O_DIRECTORY


class Mount(NamedTuple):
    """One line of the mount table."""

    device: int
    type: str
    path: str
    source: str


def require_fuse() -> None:
    if not os.path.isdir(MACFUSE):
        raise UnavailableError(
            "macFUSE is not installed",
            hint="run `brew install --cask macfuse`, and allow its extension in System Settings",
        )


def table() -> list[Mount]:
    """As the kernel remembers it, without asking any filesystem."""
    # On Intel, the plain name is that of the call with 32-bit inode numbers.
    name = "getfsstat$INODE64" if hasattr(darwin.libc, "getfsstat$INODE64") else "getfsstat"
    while True:
        room = darwin.call(name, None, 0, _MNT_NOWAIT) + _SPARE_MOUNTS
        found = ctypes.create_string_buffer(room * _STATFS.size)
        if (count := darwin.call(name, found, len(found), _MNT_NOWAIT)) < room:
            break
    return [
        Mount(device, *(os.fsdecode(text.partition(b"\0")[0]) for text in texts))
        for device, *texts in _STATFS.iter_unpack(found.raw[: count * _STATFS.size])
    ]


def _is_ours(mount: Mount) -> bool:
    return mount.source == SOURCE and "fuse" in mount.type


def mountpoints() -> list[str]:
    return [mount.path for mount in table() if _is_ours(mount)]


def find(mountpoint: str) -> Mount | None:
    path = resolve(mountpoint)
    top = next((mount for mount in reversed(table()) if mount.path == path), None)
    return top if top is not None and _is_ours(top) else None


def clear(mountpoint: str) -> None:
    if (mount := find(mountpoint)) is not None:
        unmount(mount, lazy=True)


def abort_connection(mountpoint: str, is_due: Callable[[], object]) -> None:
    """macFUSE does that itself, when a daemon has died or does not answer."""


def is_dead(mountpoint: str) -> bool:
    """macFUSE makes up a dead mount's statfs and the attributes of its root, but no listing."""
    try:
        with os.scandir(mountpoint) as listing:
            next(listing, None)
    except OSError as error:
        return error.errno in _DEAD
    return False


def hold(mountpoint: str) -> int:
    return os.open(mountpoint, _DIRECTORY)


def unmount(mount: Mount, *, lazy: bool) -> None:
    """Whoever mounted it may. macOS cannot detach a mount, so `lazy` cuts its users off."""
    try:
        darwin.call("unmount", os.fsencode(mount.path), _MNT_FORCE if lazy else 0)
    except OSError as error:
        if find(mount.path) != mount:
            return
        if error.errno == errno.EBUSY:
            raise BusyError(
                f"{mount.path} is in use",
                hint="leave the directory and close its files; `lsof` on it lists who has not",
            ) from None
        raise Error(
            f"cannot unmount {mount.path}: {error.strerror}",
            hint="unmount it as the user who mounted it, or with `diskutil unmount force`",
        ) from None


def flush(mountpoint: str) -> None:
    """A failed write-back is for the file's writer to hear of, and must not stop an abort."""
    if (mount := find(mountpoint)) is None:
        return
    with suppress(OSError):
        descriptor = hold(mount.path)
        try:
            darwin.sync_volume(descriptor)
        finally:
            os.close(descriptor)


class Flusher:
    def __init__(self, mountpoint: str) -> None:
        self._mountpoint = mountpoint

    def flush(self) -> None:
        flush(self._mountpoint)
