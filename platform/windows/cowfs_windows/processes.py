"""This process and others, and starting a daemon."""

import _winapi
import ctypes
import errno
import msvcrt
import os
import socket
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from cowfs_windows import kernel32
from cowfs_windows.channel import Waitable

if TYPE_CHECKING:
    from cowfs.engine.log import Command

DELETED = " (deleted)"

_QUERY_LIMITED_INFORMATION = 0x1000


def signature(pid: int) -> str:
    created, *others = (ctypes.c_uint64() for _ in range(4))
    with _living(pid) as handle:
        kernel32.get_process_times(handle, *map(ctypes.byref, (created, *others)))
    return f"{pid} {created.value}"


def is_stuck(pid: int) -> bool:
    """WinFsp's driver ends a dead daemon's requests itself."""
    return False


def ending(pid: int) -> Waitable:
    """Only sockets can be waited for together, so a thread closes one."""
    handle = _open(pid)
    ours, theirs = socket.socketpair()

    def outlive() -> None:
        with theirs:
            _winapi.WaitForSingleObject(handle, _winapi.INFINITE)
            _winapi.CloseHandle(handle)

    threading.Thread(target=outlive, name="cowfs-ending", daemon=True).start()
    return ours


def command_line(pid: int) -> "Command | None":
    from cowfs.engine.log import Command

    return Command(pid, b"\0".join(map(os.fsencode, sys.orig_argv))) if pid == os.getpid() else None


def umask() -> int:
    return 0o022


def lost_directory() -> str | None:
    """A process keeps its directory from being deleted."""
    return None


def occupants(mountpoint: str) -> dict[int, str]:
    return {}


def spawn(
    argv: list[str], environment: dict[str, str], log: int, lock: int, starter: socket.socket
) -> Callable[[], int]:
    """There is no zombie to reap. Without a console, the daemon hears no Ctrl-C."""
    import subprocess

    handles = [msvcrt.get_osfhandle(lock), starter.fileno()]
    for handle in handles:
        os.set_handle_inheritable(handle, True)
    daemon = subprocess.Popen(
        [*argv, *map(str, handles)],
        stdin=subprocess.DEVNULL,
        stdout=log,
        stderr=log,
        cwd=os.environ.get("SYSTEMROOT", os.sep),
        env=environment,
        startupinfo=subprocess.STARTUPINFO(lpAttributeList={"handle_list": handles}),
        creationflags=subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP,
    )
    daemon.returncode = 0  # Or its collection would warn that it still runs.
    return daemon.wait


def settle_in(lock: int, starter: int) -> socket.socket:
    os.set_handle_inheritable(lock, False)
    # Winsock does not promise to know a socket that was merely inherited.
    inherited = socket.socket(socket.AF_INET, socket.SOCK_STREAM, fileno=starter)
    line = socket.fromshare(inherited.share(os.getpid()))
    _winapi.CloseHandle(inherited.detach())
    line.set_inheritable(False)
    return line


def allow_many_files() -> None:
    """The C runtime's limit of 8,192 descriptors is fixed."""


def _open(pid: int) -> int:
    handle = _winapi.OpenProcess(_QUERY_LIMITED_INFORMATION | _winapi.SYNCHRONIZE, False, pid)
    if _winapi.WaitForSingleObject(handle, 0) == _winapi.WAIT_OBJECT_0:
        _winapi.CloseHandle(handle)
        raise ProcessLookupError(errno.ESRCH, os.strerror(errno.ESRCH))
    return handle


@contextmanager
def _living(pid: int) -> Iterator[int]:
    handle = _open(pid)
    try:
        yield handle
    finally:
        with suppress(OSError):
            _winapi.CloseHandle(handle)
