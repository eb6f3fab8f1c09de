"""Locks and flushes in the state directory, and marks on a project. Each ends with its process."""

import fcntl
import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager

_DIRECTORY = os.O_RDONLY | os.O_DIRECTORY
_FLOCK = struct.Struct("hhqqi4x")


def default_directory() -> str:
    base = os.environ.get("XDG_STATE_HOME", "")
    if not os.path.isabs(base):
        base = os.path.expanduser("~/.local/state")
    return os.path.join(base, "cowfs")


def keep_private(directory: str, status: os.stat_result) -> bool:
    """Close a directory to others. False if it is not this user's."""
    if status.st_uid != os.geteuid():
        return False
    if status.st_mode & 0o077:
        os.chmod(directory, 0o700)
    return True


def lock_view(directory: str, *, wait: bool) -> int | None:
    """A descriptor that holds the lock, in a child that inherits it too. None if another has it."""
    descriptor = os.open(directory, _DIRECTORY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        # The previous holder may have dropped the view, and somebody may have made it anew.
        if os.path.samestat(os.fstat(descriptor), os.stat(directory)):
            return os.dup(descriptor)
    except BlockingIOError:
        pass
    finally:
        os.close(descriptor)
    return None


@contextmanager
def locked(path: str) -> Iterator[None]:
    """Wait for the lock of a file or directory, which may be removed meanwhile."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def replace(draft: str, path: str) -> None:
    os.replace(draft, path)


def sync(path: str) -> None:
    """Wait until a file, or a directory's names, are on the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def mark(directory: str, marks: list[int]) -> int:
    """A descriptor that keeps these marks on a directory. OSError where there are none.

    A mark is a read lock on one byte. No tool can be kept waiting by it: a directory cannot be
    opened for writing, so nobody can want a write lock on it, and flock is a separate world.
    """
    descriptor = os.open(directory, _DIRECTORY)
    try:
        for byte in marks:
            _lock(descriptor, fcntl.F_OFD_SETLK, fcntl.F_RDLCK, byte)
    except BaseException:
        os.close(descriptor)
        raise
    return descriptor


def is_marked(descriptor: int, byte: int) -> bool:
    """Whether another descriptor than this one, from `mark`, keeps that mark."""
    return _lock(descriptor, fcntl.F_OFD_GETLK, fcntl.F_WRLCK, byte) != fcntl.F_UNLCK


def _lock(descriptor: int, command: int, kind: int, byte: int) -> int:
    reply = fcntl.fcntl(descriptor, command, _FLOCK.pack(kind, os.SEEK_SET, byte, 1, 0))
    return int(_FLOCK.unpack(reply)[0])
