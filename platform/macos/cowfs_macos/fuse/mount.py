"""The mount of one view through libfuse 2's path-based interface."""

import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from importlib.util import find_spec

from cowfs import host
from cowfs.disk import folding
from cowfs.engine.bypath import Paths
from cowfs.engine.engine import Engine
from cowfs.errors import BusyError, Error
from cowfs_macos.fuse import binding
from cowfs_macos.fuse.dialects import HERE
from cowfs_macos.fuse.operations import Operations

_START_SECONDS = 30
_END_SECONDS = 0.5
_library = binding.load()


class Mount:
    """`on_end` is called from a thread when the connection has ended."""

    watching = "lookups"
    """No watcher is needed, since nothing is cached."""

    def __init__(self, engine: Engine, mountpoint: str, on_end: Callable[[], None]) -> None:
        self._mounts = host.part("mounts")
        if self._mounts.find(mountpoint) is not None:
            raise BusyError(
                f"a view is already mounted at {mountpoint}",
                hint="unmount it with `cowfs unmount`, or choose another mountpoint",
            )
        self._mountpoint = mountpoint
        self._paths = Paths(engine)
        self._commands = None
        if find_spec(f"cowfs_{host.SYSTEM}.commands"):
            self._commands = host.part("commands").Commands()
            engine.log.identify = self._commands.of
        self._serves = self._closed = self._lingers = False
        self._decided = threading.Event()
        self._callbacks = binding.Callbacks(self._operations(), self._start)
        self._thread = threading.Thread(target=self._serve, args=[on_end], name="fuse", daemon=True)
        self._thread.start()
        if not self._comes_up():
            self.unmount(force=True)
            self.close()
            raise Error(
                f"libfuse could not mount at {mountpoint}",
                hint="its reason is in the daemon's log; `cowfs doctor` may name the fix",
            )

    @property
    def requests(self) -> dict[str, int]:
        return dict(self._callbacks.counts)

    def settled(self) -> AbstractContextManager[None]:
        return self._paths.settled()

    def unmount(self, *, force: bool = False) -> None:
        if (mount := self._mounts.find(self._mountpoint)) is not None:
            self._mounts.unmount(mount, lazy=force)
            self._lingers = force

    def write_back(self) -> None:
        """libfuse has no way to ask. Clients flush the mount before each verb."""

    def close(self) -> None:
        """A loop that still serves someone ends with the process. Told to stop, libfuse would
        unmount by path, and so take away whatever has been mounted there since."""
        self._closed = True
        self._thread.join(0 if self._lingers else _END_SECONDS)
        self._paths.close()
        if self._commands is not None:
            self._commands.close()

    def _operations(self) -> Operations:
        if HERE.is_darwin:
            return Operations(self._paths, HERE, _library.fuse_get_context)
        from cowfs_macos.fuse.linux import LinuxOperations

        return LinuxOperations(self._paths, _library.fuse_get_context)

    def _comes_up(self) -> bool:
        """macFUSE enters the mount in the table only some time after it has greeted us."""
        deadline = time.monotonic() + _START_SECONDS
        self._decided.wait(_START_SECONDS)
        while self._serves and self._thread.is_alive() and time.monotonic() < deadline:
            if self._mounts.find(self._mountpoint) is not None:
                return True
            time.sleep(0.01)
        return False

    def _start(self) -> None:
        self._serves = True
        self._decided.set()

    def _serve(self, on_end: Callable[[], None]) -> None:
        capabilities = HERE.capabilities(ignores_case=self._paths.fold is folding.caseless)
        server = binding.server(_library, HERE, capabilities)
        try:
            binding.serve(server, self._callbacks, self._mountpoint, HERE.options(self._mountpoint))
        except RuntimeError:
            pass  # libfuse has written why to the daemon's log.
        finally:
            self._decided.set()
            if self._serves and not self._closed:
                on_end()
