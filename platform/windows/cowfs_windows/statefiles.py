"""Locks and flushes in the state directory.

A lock is a file that is open without sharing, and goes with its last handle. It lies apart from
what it guards, which can then be renamed and removed.
"""

import _winapi
import errno
import msvcrt
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from cowfs_windows import kernel32

_OPEN_ALWAYS = 4
_DELETE_ON_CLOSE = 0x04000000
_BACKUP_SEMANTICS = 0x02000000
_SHARE_ALL = 7
_ACCESS_DENIED, _SHARING_VIOLATION = 5, 32
_POLL_SECONDS = 0.01
_PATIENCE_SECONDS = 2


def default_directory() -> str:
    base = os.environ.get("LOCALAPPDATA") or os.path.expanduser(r"~\AppData\Local")
    return os.path.join(base, "cowfs")


def keep_private(directory: str, status: os.stat_result) -> bool:
    """It has its parent's access list, and that of the default place is the user's alone."""
    return True


def lock_view(directory: str, *, wait: bool) -> int | None:
    descriptor = _lock(directory, wait=wait)
    if descriptor is not None and not os.path.isdir(directory):
        os.close(descriptor)
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), directory)
    return descriptor


@contextmanager
def locked(path: str) -> Iterator[None]:
    os.stat(path)
    descriptor = _lock(path, wait=True)
    assert descriptor is not None
    try:
        yield
    finally:
        os.close(descriptor)


def replace(draft: str, path: str) -> None:
    patiently(lambda: os.replace(draft, path))


def patiently(act: Callable[[], None]) -> None:
    """A file cannot be replaced or removed while a reader, or a virus scanner, has it open."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while time.monotonic() < deadline:
        try:
            return act()
        except PermissionError:
            time.sleep(_POLL_SECONDS)
    return act()


def sync(path: str) -> None:
    is_directory = os.path.isdir(path)
    try:
        handle = _open(path, _SHARE_ALL, _winapi.OPEN_EXISTING, _BACKUP_SEMANTICS)
        try:
            kernel32.flush_file_buffers(handle)
        finally:
            _winapi.CloseHandle(handle)
    except OSError:
        if not is_directory:  # Only NTFS and ReFS can flush one.
            raise


def mark(directory: str, marks: list[int]) -> int:
    raise OSError(errno.ENOTSUP, "a directory takes no locks")


def is_marked(descriptor: int, byte: int) -> bool:
    return False


def _lock(guarded: str, *, wait: bool) -> int | None:
    """For `DIR/NAME`, the file is `DIR.NAME.lock`."""
    path = "{}.{}.lock".format(*os.path.split(guarded))
    denied_since = None
    while True:
        try:
            handle = _open(path, 0, _OPEN_ALWAYS, _DELETE_ON_CLOSE)
        except OSError as error:
            if error.winerror == _SHARING_VIOLATION:
                denied_since = None
                if not wait:
                    return None
            elif error.winerror == _ACCESS_DENIED:
                # Also the answer for the moment in which the last holder's file is deleted.
                denied_since = denied_since or time.monotonic()
                if time.monotonic() > denied_since + _PATIENCE_SECONDS:
                    raise
            else:
                raise
            time.sleep(_POLL_SECONDS)
        else:
            return msvcrt.open_osfhandle(handle, os.O_NOINHERIT)


def _open(path: str, sharing: int, disposition: int, flags: int) -> int:
    return _winapi.CreateFile(path, _winapi.GENERIC_WRITE, sharing, 0, disposition, flags, 0)
