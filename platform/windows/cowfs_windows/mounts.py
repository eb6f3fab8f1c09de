"""What clients do with a mount. A WinFsp volume goes with its daemon, so none is ever dead."""

import _winapi
import msvcrt
import os
from collections.abc import Callable

from cowfs.errors import UnavailableError

_BACKUP_SEMANTICS = 0x02000000
_SHARE_ALL = 7


def require_fuse() -> None:
    import winreg

    access = winreg.KEY_READ | winreg.KEY_WOW64_32KEY
    try:
        winreg.OpenKey(winreg.HKEY_LOCAL_MACHINE, r"SOFTWARE\WinFsp", 0, access).Close()
    except OSError:
        raise UnavailableError(
            "WinFsp is not installed", hint="run `winget install WinFsp.WinFsp`"
        ) from None


def mountpoints() -> list[str]:
    """Windows keeps no table of them. The registry of views knows those that serve."""
    return []


def is_dead(mountpoint: str) -> bool:
    return False


def clear(mountpoint: str) -> None:
    pass


def abort_connection(mountpoint: str, is_due: Callable[[], object]) -> None:
    pass


def hold(mountpoint: str) -> int:
    reading, existing = _winapi.GENERIC_READ, _winapi.OPEN_EXISTING
    handle = _winapi.CreateFile(mountpoint, reading, _SHARE_ALL, 0, existing, _BACKUP_SEMANTICS, 0)
    return msvcrt.open_osfhandle(handle, os.O_NOINHERIT)


def flush(mountpoint: str) -> None:
    """The adapter has the volume cache no data, so only a mapping can hold any back."""


class Flusher:
    def __init__(self, mountpoint: str) -> None:
        pass

    def flush(self) -> None:
        pass
