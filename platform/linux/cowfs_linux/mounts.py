"""Find, flush and clear cowfs mounts. Clients import this, so it loads little until it is used."""

import errno
import os
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache, lru_cache
from typing import NamedTuple

from cowfs.errors import BusyError, Error, UnavailableError
from cowfs.posix.mountpoints import resolve as resolve

DEVICE = "/dev/fuse"
FILESYSTEM_TYPE = "fuse.cowfs"
SOURCE = "cowfs"
PYFUSE3_SOURCE = "cowfs-pyfuse3"
"""The daemon of such a mount knows which files can be mapped, and fetches their pages itself."""

_MNT_FORCE = 1
_MNT_DETACH = 2
_UMOUNT_NOFOLLOW = 8
_MOST_PARSED = 1024
_DIRECTORY = os.O_RDONLY | os.O_DIRECTORY | os.O_CLOEXEC

COUNT_WRITEBACKS = 0x8008C001  # _IOR(0xC0, 1, uint64)
_CONGESTED_WRITEBACKS = 64
_MAX_FLUSH_ROUNDS = 100
_DEAD = (errno.ENOTCONN, errno.ECONNABORTED)


class Mount(NamedTuple):
    """One line of the mount table."""

    id: int
    parent: int
    minor: int
    path: str
    type: str
    device: str = ""
    root: str = "/"
    """The directory of the filesystem that is shown at `path`."""
    source: str = ""


def require_fuse() -> None:
    """Raise UnavailableError, with the remedy, if this machine lacks a part that mounts need."""
    os.close(open_device())
    if os.geteuid() != 0:
        find_fusermount()


def open_device() -> int:
    """Open the FUSE device. Only opening tells: a container may show it and still deny it."""
    try:
        return os.open(DEVICE, os.O_RDWR | os.O_CLOEXEC)
    except OSError as error:
        if error.errno in (errno.ENOENT, errno.ENODEV, errno.ENXIO):
            raise UnavailableError(
                f"this machine has no {DEVICE}",
                hint=f"run `sudo modprobe fuse`, or start the container with `--device {DEVICE}`",
            ) from None
        if isinstance(error, PermissionError):
            raise UnavailableError(
                f"this user may not open {DEVICE}",
                hint=f"run `sudo chmod 666 {DEVICE}`, which is its usual mode, "
                f"or start the container with `--device {DEVICE}`",
            ) from None
        raise Error(f"cannot open {DEVICE}: {error.strerror}") from None


def find_fusermount() -> str:
    """The setuid program through which users other than root mount and unmount."""
    from shutil import which

    program = which("fusermount3")
    if program is None:
        raise UnavailableError(
            "mounting without root needs fusermount3, which is not installed",
            hint="run `sudo apt install fuse3`, or install your distribution's fuse3 package",
        )
    return os.path.abspath(program)


def mountpoints() -> list[str]:
    """Where cowfs is mounted in this namespace, dead or alive. Touches none of the mounts."""
    return [mount.path for mount in table() if mount.type == FILESYSTEM_TYPE]


def find(mountpoint: str) -> Mount | None:
    """The cowfs mount that this path leads to, unless another mount covers it."""
    path = resolve(mountpoint)
    along = [m for m in table() if f"{path}/".startswith(m.path.rstrip("/") + "/")]
    ids = {mount.id for mount in along}
    reached = None
    children = [m for m in along if m.parent not in ids or m.parent == m.id]
    while children:
        # Of a mount's children, a path walk enters the one nearest the root and misses the rest.
        reached = min(children, key=lambda mount: len(mount.path))
        children = [m for m in along if m.parent == reached.id and m is not reached]
    if reached is not None and reached.path == path and reached.type == FILESYSTEM_TYPE:
        return reached
    return None


def clear(mountpoint: str) -> None:
    """Remove a dead cowfs mount, releasing whoever waits on it. Any other mount is left alone."""
    mount = find(mountpoint)
    if mount is None:
        return
    # Without fusectl, or the right to use it, waiters are released when the daemon exits.
    with suppress(OSError):
        abort = os.open(f"/sys/fs/fuse/connections/{mount.minor}/abort", os.O_WRONLY)
        try:
            os.write(abort, b"1")
        finally:
            os.close(abort)
    unmount(mount, lazy=True)


def abort_connection(mountpoint: str, is_due: Callable[[], object]) -> None:
    """Leave a dead mount. `is_due` is asked once no later mount can be taken for this one."""
    mount = find(mountpoint)
    if mount is None:
        return
    # Containers have no fusectl, but root does not need it.
    as_root = os.geteuid() == 0
    if as_root:
        handle = os.open(mount.path, os.O_PATH)
    else:
        handle = os.open(f"/sys/fs/fuse/connections/{mount.minor}/abort", os.O_WRONLY)
    try:
        if not is_due():
            return
        if as_root:
            import ctypes

            # This aborts, and then fails to unmount because of the handle.
            ctypes.CDLL(None).umount2(b"/proc/self/fd/%d" % handle, _MNT_FORCE)
        else:
            os.write(handle, b"1")
    finally:
        os.close(handle)


def is_dead(mountpoint: str) -> bool:
    try:
        # Unlike stat, statfs is never answered from the kernel's cache.
        os.statvfs(mountpoint)
    except OSError as error:
        return error.errno in _DEAD
    return False


def hold(mountpoint: str) -> int:
    """A descriptor that keeps the mount busy."""
    return os.open(mountpoint, os.O_PATH)


def unmount(mount: Mount, *, lazy: bool) -> None:
    """Take a mount out of the namespace. It is no failure if someone else just did."""
    if os.geteuid() == 0:
        failure = _unmount_as_root(mount.path, lazy)
    else:
        failure = _unmount_as_user(mount.path, lazy)
    if failure is None or find(mount.path) != mount:
        return
    if "resource busy" in failure.lower():
        raise BusyError(
            f"{mount.path} is in use",
            hint="leave the directory and close its files; `fuser -vm` on it lists who has not",
        )
    raise Error(
        f"cannot unmount {mount.path}: {failure}",
        hint="unmount it as the user who mounted it, or with `sudo umount -l`",
    )


def flush(mountpoint: str) -> None:
    Flusher(mountpoint).flush()


class Flusher:
    """Pushes the dirty pages of shared mappings to one daemon, which must not do so itself."""

    def __init__(self, mountpoint: str) -> None:
        self._mountpoint = mountpoint
        self._mount: Mount | None = None
        self._served = 0
        """How many write-backs the daemon is known to have had before."""

    def flush(self) -> None:
        if self._flush_known():
            return
        self._mount, self._served = find(self._mountpoint), 0
        if self._mount is not None and self._mount.source == PYFUSE3_SOURCE:
            self._mount = None
        if self._mount is None:
            return
        try:
            fd = os.open(self._mount.path, _DIRECTORY)
            try:
                self._write_back(fd)
            finally:
                os.close(fd)
        except OSError as error:
            if not isinstance(error, PermissionError) and error.errno not in _DEAD:
                raise Error(f"cannot flush {self._mount.path}: {error.strerror}") from None

    def _flush_known(self) -> bool:
        """Without reading the mount table, if the path still leads where it did."""
        if self._mount is None:
            return False
        with suppress(OSError):
            fd = os.open(self._mount.path, _DIRECTORY)
            try:
                if os.fstat(fd).st_dev == os.makedev(0, self._mount.minor):
                    self._write_back(fd)
                    return True
            finally:
                os.close(fd)
        return False

    def _write_back(self, fd: int) -> None:
        for _ in range(_MAX_FLUSH_ROUNDS):
            # A failed write-back is for the file's writer to hear of. Raising it here would keep
            # abort from working on a full disk.
            _syncfs()(fd)
            before, self._served = self._served, _count_writebacks(fd)
            # The kernel skips pages only under congestion, so a quiet round is whole.
            if 0 <= self._served - before < _CONGESTED_WRITEBACKS:
                return


@cache
def _syncfs() -> Callable[[int], int]:
    import ctypes

    return ctypes.CDLL(None).syncfs


def _count_writebacks(fd: int) -> int:
    """Also a barrier: the daemon answers in queue order, after the write-backs sent so far."""
    import fcntl

    count = bytearray(8)
    fcntl.ioctl(fd, COUNT_WRITEBACKS, count)
    return int.from_bytes(count, sys.byteorder)


def _unmount_as_root(path: str, lazy: bool) -> str | None:
    import ctypes

    flags = _UMOUNT_NOFOLLOW | (_MNT_DETACH if lazy else 0)
    if ctypes.CDLL(None, use_errno=True).umount2(os.fsencode(path), flags) == 0:
        return None
    return os.strerror(ctypes.get_errno())


def _unmount_as_user(path: str, lazy: bool) -> str | None:
    import subprocess

    done = subprocess.run(
        [find_fusermount(), "-uz" if lazy else "-u", "--", path],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        cwd="/",
        env={"LC_ALL": "C"},
        check=False,
    )
    if done.returncode == 0:
        return None
    return os.fsdecode(done.stderr).strip() or f"fusermount3 exited with {done.returncode}"


def table() -> list[Mount]:
    with open("/proc/self/mountinfo", "rb") as file:
        return [_parse_mount(line) for line in file]


@lru_cache(_MOST_PARSED)
def _parse_mount(line: bytes) -> Mount:
    # Only spaces separate: other white space, such as a carriage return, comes unescaped.
    fields = line.split(b" ")
    separator = fields.index(b"-", 6)
    return Mount(
        id=int(fields[0]),
        parent=int(fields[1]),
        minor=int(fields[2].partition(b":")[2]),
        path=_unescaped(fields[4]),
        type=os.fsdecode(fields[separator + 1]),
        device=fields[2].decode(),
        root=_unescaped(fields[3]),
        source=_unescaped(fields[separator + 2]),
    )


def _unescaped(field: bytes) -> str:
    if b"\\" in field:
        field = re.sub(rb"\\([0-7]{3})", lambda escape: bytes([int(escape[1], 8)]), field)
    return os.fsdecode(field)
