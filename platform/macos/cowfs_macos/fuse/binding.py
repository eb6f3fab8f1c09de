"""Running `Operations` on mfusepy or on refuse, and making up for what each lacks.

COWFS_FUSE_BINDING names the one to use. Otherwise it is mfusepy, if that is installed.
"""

import ctypes
import errno
import os
import traceback
from collections import Counter
from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import Any

from cowfs.disk.attributes import NOW, Moment
from cowfs.engine.nodes import failure
from cowfs.errors import UnavailableError, UsageError
from cowfs_macos.fuse.dialects import Dialect, Options
from cowfs_macos.fuse.operations import ENCODING, RESOURCE_FORK, Operations

VARIABLE = "COWFS_FUSE_BINDING"
_MODULES = {"mfusepy": "mfusepy", "refuse": "refuse.high"}
_MOST_BLOCKS = (1 << 32) - 1
_SPECIAL_NANOSECONDS: dict[int, Moment] = {(1 << 30) - 1: NOW, (1 << 30) - 2: None}


class DarwinSpace(ctypes.Structure):
    """Darwin's `struct statvfs`. refuse's has wider counts, and would write past its end."""

    _fields_ = (
        *((name, ctypes.c_ulong) for name in ("f_bsize", "f_frsize")),
        *((name, ctypes.c_uint32) for name in ("f_blocks", "f_bfree", "f_bavail")),
        *((name, ctypes.c_uint32) for name in ("f_files", "f_ffree", "f_favail")),
        *((name, ctypes.c_ulong) for name in ("f_fsid", "f_flag", "f_namemax")),
    )


def load() -> ModuleType:
    name = os.environ.get(VARIABLE) or ("mfusepy" if find_spec("mfusepy") else "refuse")
    if name not in _MODULES:
        raise UsageError(f"{VARIABLE} is {name!r}", hint="set it to mfusepy or refuse, or unset it")
    module = import_module(_MODULES[name])
    if getattr(module, "fuse_version_major", 2) != 2:
        raise UnavailableError(
            "the provider refuse needs libfuse 2", hint="run `sudo apt install libfuse2`"
        )
    return module


class Callbacks:
    """The object that a binding calls. It offers libfuse exactly the methods that it has."""

    use_ns = flag_nullpath_ok = flag_utime_omit_ok = True

    def __init__(self, operations: Operations, on_start: Callable[[], None]) -> None:
        self.counts: Counter[str] = Counter()
        self.init = lambda _: on_start()
        for name in dir(operations):
            if not name.startswith("_"):
                setattr(self, name, self._guarded(name.upper(), getattr(operations, name)))

    def _guarded(self, name: str, operation: Callable[..., object]) -> Callable[..., object]:
        def call(*arguments: object) -> object:
            self.counts[name] += 1
            try:
                return operation(*arguments)
            except OSError as error:
                if error.errno:
                    raise
                traceback.print_exc()
            except Exception:
                traceback.print_exc()
            raise failure(errno.EIO)  # The bindings would blame the caller, with EINVAL.

        return call


class _Dispatcher:
    """refuse calls one object with the operation's name."""

    def __init__(self, callbacks: Callbacks) -> None:
        self._callbacks = callbacks

    def __getattr__(self, name: str) -> Any:
        return getattr(self._callbacks, name)

    def __call__(self, name: str, *arguments: object) -> object:
        return getattr(self._callbacks, name)(*arguments)


def server(module: ModuleType, dialect: Dialect, capabilities: int) -> Any:
    """The binding's class that mounts and serves, amended. Its methods take libfuse's pointers."""
    # In `struct fuse_conn_info`, `want` follows `capable`. macFUSE has one more word before them.
    capable = 6 if dialect.is_darwin else 5

    def negotiate(self: Any, connection: Any) -> None:
        words = ctypes.cast(connection, ctypes.POINTER(ctypes.c_uint))
        words[capable + 1] |= words[capable] & capabilities
        self.operations.init("/")

    def getxattr(self: Any, path: bytes, name: bytes, buffer: Any, room: int, *rest: int) -> int:
        text = name.decode(ENCODING)
        value = self.operations.getxattr(path.decode(ENCODING), text, *rest)
        if not buffer:
            return len(value)
        if len(value) > room and text != RESOURCE_FORK:
            return -errno.ERANGE
        ctypes.memmove(buffer, value, min(room, len(value)))
        return min(room, len(value))

    def statfs(self: Any, path: bytes, buffer: Any) -> None:
        space = ctypes.cast(buffer, ctypes.POINTER(DarwinSpace)).contents
        for name, value in self.operations.statfs("/").items():
            setattr(space, name, min(value, _MOST_BLOCKS))

    def utimens(self: Any, path: bytes, buffer: Any) -> None:
        """refuse would take `now` from a clock that runs ahead of the one that stamps writes."""
        words = ctypes.cast(buffer, ctypes.POINTER(ctypes.c_long))
        times = [
            _SPECIAL_NANOSECONDS.get(words[i + 1], words[i] * 10**9 + words[i + 1]) for i in (0, 2)
        ]
        self.operations.utimens(path.decode(ENCODING), *times)

    suffix = "_fuse_2" if hasattr(module.FUSE, "init_fuse_2") else ""
    amended = {f"init{suffix}": negotiate, f"utimens{suffix}": utimens, "getxattr": getxattr}
    if dialect.is_darwin:
        amended["statfs"] = statfs
    return type("Server", (module.FUSE,), amended)


def serve(server: Any, callbacks: Callbacks, mountpoint: str, options: Options) -> None:
    """Returns when the connection has ended. RuntimeError if libfuse failed."""
    operations = callbacks if hasattr(server, "init_fuse_2") else _Dispatcher(callbacks)
    path = os.fsencode(mountpoint).decode(ENCODING)
    server(operations, path, raw_fi=True, encoding=ENCODING, **options)
