"""The system that cowfs runs on, and its package under `platform/`."""

import os
import sys
from importlib import import_module
from types import ModuleType

SYSTEM = {"darwin": "macos", "win32": "windows"}.get(sys.platform, "linux")


def part(name: str) -> ModuleType:
    """A module that each system has under the same name, with the same functions."""
    return import_module(f"cowfs_{SYSTEM}.{name}")


def slashed(path: str) -> str:
    """A relative path as views spell it."""
    return path.replace("\\", "/") if SYSTEM == "windows" else path


# Flags of `os.open` that Windows lacks.
NO_FOLLOW: int = getattr(os, "O_NOFOLLOW", 0)
NO_WAIT: int = getattr(os, "O_NONBLOCK", 0)
