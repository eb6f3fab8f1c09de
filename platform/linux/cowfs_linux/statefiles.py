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

_FLOCK = struct.Struct("hhqqi4x")


def sync(path: str) -> None:
    """Wait until a file, or a directory's names, are on the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def mark(directory: str, marks: list[int]) -> int:
    """A descriptor that keeps these marks on a directory. OSError where there are none."""
    return marked(directory, marks, lambda fd, at: _lock(fd, fcntl.F_OFD_SETLK, fcntl.F_RDLCK, at))


def is_marked(descriptor: int, byte: int) -> bool:
    """Whether another descriptor than this one, from `mark`, keeps that mark."""
    return _lock(descriptor, fcntl.F_OFD_GETLK, fcntl.F_WRLCK, byte) != fcntl.F_UNLCK


def _lock(descriptor: int, command: int, kind: int, byte: int) -> int:
    reply = fcntl.fcntl(descriptor, command, _FLOCK.pack(kind, os.SEEK_SET, byte, 1, 0))
    return int(_FLOCK.unpack(reply)[0])
