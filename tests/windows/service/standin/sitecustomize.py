"""On PYTHONPATH, this lets a daemon serve without WinFsp: its volume is an empty directory."""

import ctypes
import os
import sys
from collections import Counter
from types import SimpleNamespace

from cowfs.service import providers
from cowfs_windows import mounts


def start(mountpoint, operations, **parameters):
    os.mkdir(mountpoint)
    return lambda: os.rmdir(mountpoint)


if hasattr(ctypes.WinDLL("ntdll"), "wine_get_version") and "cowfs.service" in sys.orig_argv:
    from trio._core import _io_windows

    # Wine cannot say what lies under a socket, and nothing does.
    _io_windows._get_underlying_socket = lambda socket, **_: _io_windows._handle(
        socket if isinstance(socket, int) else socket.fileno()
    )

mounts.require_fuse = lambda: None
providers.is_installed = lambda name: name == "winfsp"
sys.modules["cowfs_windows.winfsp.binding"] = SimpleNamespace(
    start=start, process=os.getpid, Operations=lambda *_: SimpleNamespace(counts=Counter())
)
