"""The state directory, its locks, and marks on a project. Each lock ends with its process."""

import fcntl
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_DIRECTORY = os.O_RDONLY | os.O_DIRECTORY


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


def marked(directory: str, marks: list[int], lock: Callable[[int, int], object]) -> int:
    """A descriptor, on which `lock` has taken a read lock on the byte of each mark.

    No tool can be kept waiting by those: a directory cannot be opened for writing, so nobody can
    want a write lock on it.
    """
    descriptor = os.open(directory, _DIRECTORY)
    try:
        for byte in marks:
            lock(descriptor, byte)
    except BaseException:
        os.close(descriptor)
        raise
    return descriptor
