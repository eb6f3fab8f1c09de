"""The system that cowfs runs on, and its package under `platform/`."""

import errno
import os
import sys
from collections.abc import Callable
from importlib import import_module
from types import ModuleType

SYSTEM = {"darwin": "macos", "win32": "windows"}.get(sys.platform, "linux")


def part(name: str) -> ModuleType:
    """A module that each system has under the same name, with the same functions."""
    return import_module(f"cowfs_{SYSTEM}.{name}")


def slashed(path: str) -> str:
    """A relative path as views spell it."""
    return path.replace("\\", "/") if SYSTEM == "windows" else path


_UNWORDED_ON_WINDOWS = {
    errno.ELOOP: "Too many levels of symbolic links",
    errno.ENODATA: "No data available",
    errno.ENOTSUP: "Operation not supported",
    errno.ESTALE: "Stale file handle",
}


def strerror(code: int) -> str:
    return (SYSTEM == "windows" and _UNWORDED_ON_WINDOWS.get(code)) or os.strerror(code)


# Flags of `os.open` that Windows lacks.
NO_FOLLOW: int = getattr(os, "O_NOFOLLOW", 0)
NO_WAIT: int = getattr(os, "O_NONBLOCK", 0)

# Windows has no numbers for users. Every file there counts as that of one ordinary user.
user: Callable[[], int] = getattr(os, "geteuid", lambda: 1000)
group: Callable[[], int] = getattr(os, "getegid", lambda: 1000)

SEEK_DATA: int = getattr(os, "SEEK_DATA", 3)
XATTR_CREATE, XATTR_REPLACE = 1, 2
"""Linux's numbers, which the engine takes on every system."""
