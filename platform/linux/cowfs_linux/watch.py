"""Hear of outside edits to the project's directories, through fanotify or else inotify."""

import ctypes
import os
import select
import threading
from collections.abc import Callable
from dataclasses import dataclass

from cowfs.errors import UnavailableError
from cowfs_linux.fanotify import Fanotify
from cowfs_linux.inotify import Inotify

MAX_UNDRAINED = 65536
"""Distinct names kept between two drains. More than that are reported as lost."""

_KINDS = ("fanotify", "inotify")
_PAUSE_MS = 10
_READ_SIZE = 65536
_LARGEST_EVENT = 1024
# Twice what a full kernel queue of the default length takes, so a storm cannot hold a drain.
_MAX_READS = 256

# Changes made by another machine, or behind a FUSE server's back, raise no event on these.
_REMOTE_FILESYSTEMS = {
    0x01021997: "9p",
    0x5346414F: "afs",
    0x19830326: "beegfs",
    0x00C36400: "ceph",
    0xFF534D42: "cifs",
    0x73757245: "coda",
    0x65735546: "fuse",
    0x01161970: "gfs2",
    0x47504653: "gpfs",
    0x6B414653: "kafs",
    0x0BD00BD0: "lustre",
    0x00006969: "nfs",
    0x7461636F: "ocfs2",
    0x20030528: "orangefs",
    0x7C7C6673: "prl_fs",
    0x0000517B: "smb",
    0xFE534D42: "smb2",
    0x786F4256: "vboxsf",
}

_libc = ctypes.CDLL(None, use_errno=True)


class _Statfs(ctypes.Structure):
    _fields_ = (
        ("type", ctypes.c_ulong),
        ("sizes_and_counts", ctypes.c_ulong * 6),
        ("fsid", ctypes.c_ubyte * 8),
        ("rest", ctypes.c_ulong * 16),
    )


@dataclass(frozen=True, slots=True)
class Event:
    """All that happened to one name since the last drain."""

    directory: int
    """The token given to `add`."""
    name: bytes
    """Empty for the directory itself."""
    entry: bool
    """The name was created, deleted or moved."""
    written: bool
    """Another process wrote to it, for certain. Never set by inotify, which cannot tell who."""


def available() -> str:
    """The best kind of watcher this process may use: "fanotify", "inotify" or "none"."""
    # Any filesystem that takes marks would do. Both are tried since either may be an overlay.
    for directory in ("/dev/shm", "/"):
        try:
            fd = os.open(directory, os.O_PATH | os.O_DIRECTORY)
            try:
                os.close(Fanotify(fd).fd)
            finally:
                os.close(fd)
        except OSError:
            continue
        return "fanotify"
    try:
        os.close(Inotify().fd)
    except OSError:
        return "none"
    return "inotify"


class Watcher:
    """Collects events on a thread of its own, which calls `wake` when there are some to drain.

    Asking for a `kind` that does not work on the root's filesystem raises UnavailableError.
    """

    def __init__(self, root_fd: int, wake: Callable[[], None], *, kind: str | None = None) -> None:
        self._source = _open_source(root_fd, kind)
        self.kind: str = "none" if self._source is None else self._source.kind
        self._wake = wake
        # Held from each read until its events are filed, so that a drain never misses a batch
        # that the reader has taken from the kernel, and a new watch has its token by then.
        self._lock = threading.Lock()
        self._events: dict[tuple[int, bytes], Event] = {}
        self._lost = False
        self._news = False
        if self._source is not None:
            self._stop = os.eventfd(0)
            self._reader = threading.Thread(
                target=self._read_until_closed, args=[self._source.fd], name="watch", daemon=True
            )
            self._reader.start()

    def add(self, fd: int, token: int) -> bool:
        """Watch a directory, or give it a new token. False if its changes would go unheard.

        Changes to a subdirectory's own attributes are heard only once it is added too.
        This calls statfs, so the daemon must not pass its own mount.
        """
        fsid = _local_fsid(fd)
        with self._lock:
            if self._source is None or fsid is None:
                return False
            return self._source.add(fd, fsid, token)

    def drain(self) -> tuple[list[Event], bool]:
        """The events of every change finished by now, and whether any were lost."""
        with self._lock:
            self._collect()
            events, self._events = self._events, {}
            lost, self._lost = self._lost, False
        return list(events.values()), lost

    def close(self) -> None:
        """Stop watching. `wake` is not called once this returns, and must not call it."""
        with self._lock:
            source, self._source = self._source, None
        if source is not None:
            os.eventfd_write(self._stop, 1)
            self._reader.join()
            os.close(self._stop)
            os.close(source.fd)

    def _read_until_closed(self, fd: int) -> None:
        work, stop = select.poll(), select.poll()
        work.register(fd, select.POLLIN)
        work.register(self._stop, select.POLLIN)
        stop.register(self._stop, select.POLLIN)
        while True:
            work.poll()
            with self._lock:
                news = self._collect()
            if news:
                self._wake()
            # Meanwhile the kernel merges repeated events, and requests have the GIL to themselves.
            if stop.poll(_PAUSE_MS):
                return

    def _collect(self) -> bool:
        """Empty the kernel's queue, and return whether it held anything to report."""
        if self._source is None:
            return False
        self._news = False
        for _ in range(_MAX_READS):
            try:
                data = os.read(self._source.fd, _READ_SIZE)
            except BlockingIOError:
                data = b""
            if self._source.parse(data, self._report):
                self._lost = self._news = True
            if len(data) < _READ_SIZE - _LARGEST_EVENT:
                self._source.caught_up()
                break
        else:
            self._lost = self._news = True
        return self._news

    def _report(self, token: int, name: bytes, entry: bool, written: bool) -> None:
        self._news = True
        earlier = self._events.get((token, name))
        if earlier is not None:
            entry, written = entry or earlier.entry, written or earlier.written
        elif len(self._events) >= MAX_UNDRAINED:
            self._lost = True
            return
        self._events[token, name] = Event(token, name, entry, written)


def _open_source(root_fd: int, kind: str | None) -> Fanotify | Inotify | None:
    if kind == "none":
        return None
    if kind is not None and kind not in _KINDS:
        raise ValueError(f"unknown kind of watcher: {kind}")
    reason = "it is on a network or FUSE filesystem"
    if _local_fsid(root_fd) is not None:
        for candidate in _KINDS if kind is None else (kind,):
            try:
                return Fanotify(root_fd) if candidate == "fanotify" else Inotify()
            except OSError as error:
                reason = error.strerror or str(error)
    if kind is None:
        return None
    raise UnavailableError(f"{kind} cannot watch the project: {reason}")


def _local_fsid(fd: int) -> bytes | None:
    """The filesystem's id, provided that every change to it passes through this kernel."""
    found = _Statfs()
    if _libc.fstatfs(fd, ctypes.byref(found)) or (found.type & 0xFFFFFFFF) in _REMOTE_FILESYSTEMS:
        return None
    return bytes(found.fsid)
