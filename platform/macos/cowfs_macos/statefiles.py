"""Locks and flushes in the state directory, and marks on a project. Each ends with its process."""

import fcntl
import os
import struct

from cowfs.posix.statefiles import default_directory as default_directory
from cowfs.posix.statefiles import keep_private as keep_private
from cowfs.posix.statefiles import lock_view as lock_view
from cowfs.posix.statefiles import locked as locked
from cowfs.posix.statefiles import marked
from cowfs.posix.statefiles import replace as replace
from cowfs_macos import darwin

_F_OFD_SETLK, _F_OFD_GETLK = 90, 92
_F_RDLCK, _F_UNLCK, _F_WRLCK = 1, 2, 3
_FLOCK = struct.Struct("=qqihh")  # start, length, pid, kind, whence


def sync(path: str) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        darwin.sync(descriptor)
    finally:
        os.close(descriptor)


def mark(directory: str, marks: list[int]) -> int:
    """Unlike Linux's, these locks are in the way of an exclusive flock on that directory."""
    return marked(directory, marks, lambda fd, at: _lock(fd, _F_OFD_SETLK, _F_RDLCK, at))


def is_marked(descriptor: int, byte: int) -> bool:
    return _lock(descriptor, _F_OFD_GETLK, _F_WRLCK, byte) != _F_UNLCK


def _lock(descriptor: int, command: int, kind: int, byte: int) -> int:
    reply = fcntl.fcntl(descriptor, command, _FLOCK.pack(byte, 1, 0, kind, os.SEEK_SET))
    return int(_FLOCK.unpack(reply)[3])
