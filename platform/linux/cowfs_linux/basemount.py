"""What both Linux providers are: a request loop, the watcher, and the thread between them."""

import os
import threading
import time
import traceback
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from cowfs.engine.caches import Unmounted
from cowfs.engine.engine import Engine
from cowfs.engine.nodes import Node
from cowfs.engine.outside import Report
from cowfs.errors import Error
from cowfs_linux import fusemount, mounts
from cowfs_linux.commands import Commands
from cowfs_linux.handlers import Handlers
from cowfs_linux.invalidation import Invalidator
from cowfs_linux.watch import Watcher

_WRITABLE_SECONDS = 0.03
"""How long files stay open for writing. Meanwhile they cannot be run from the project's path."""
_START_SECONDS = 30


class BaseMount(Unmounted, ABC):
    """The engine's adapter. `on_end` is called from a thread when the connection has ended."""

    _source = mounts.SOURCE

    def __init__(
        self,
        engine: Engine,
        mountpoint: str,
        on_end: Callable[[], None],
        *,
        watcher: str | None = None,
    ) -> None:
        super().__init__()
        self._engine = engine
        self._mountpoint = mountpoint
        self._patience = engine.terms.group_commit_ms
        self._due = threading.Event()
        self._settling = threading.Lock()
        self._closed = self._attended = False
        self._watcher = Watcher(engine.root.fd, self.wake, kind=watcher)
        try:
            self._device = fusemount.attach(mountpoint, self._source)
        except BaseException:
            self._watcher.close()
            raise
        self._invalidator = Invalidator(engine, self._device, self._node_id)
        handlers = Handlers(engine, self._invalidator)
        self._open_loop(handlers)
        self._commands = Commands()
        with engine:
            engine.log.identify = self._commands.of
            engine.attach(self)
        self._threads = [
            threading.Thread(target=self._serve, args=[handlers, on_end], name="fuse", daemon=True),
            threading.Thread(target=self._tend, name="caches", daemon=True),
        ]
        for thread in self._threads:
            thread.start()
        if not handlers.negotiated.wait(_START_SECONDS):
            self.unmount(force=True)
            self.close()
            raise Error(f"the kernel did not start the mount at {mountpoint}")

    @property
    def watching(self) -> str:
        return self._watcher.kind

    @property
    @abstractmethod
    def requests(self) -> dict[str, int]:
        """How many have come, by the kernel's name for them."""

    @abstractmethod
    def _open_loop(self, handlers: Handlers) -> None: ...

    @abstractmethod
    def _run_loop(self, handlers: Handlers) -> None:
        """Serve until the connection ends, or the loop is stopped."""

    @abstractmethod
    def _stop_loop(self) -> None: ...

    @abstractmethod
    def _node_id(self, node: Node) -> int:
        """What the kernel calls this node."""

    def watch(self, directory: Node, fd: int) -> bool:
        return self._watcher.add(fd, directory.number)

    def wake(self) -> None:
        if not self._attended and not self._due.is_set():
            self._due.set()

    @contextmanager
    def settled(self) -> Iterator[None]:
        """Around a verb. A thread that was woken meanwhile would only get in its way."""
        self._attended = True
        try:
            self.settle()
            yield
        finally:
            self._attended = False
            if self._engine.descriptors.writable:
                self.wake()
            self.settle()

    def settle(self) -> None:
        """Take in the outside edits made so far, and drop whatever the kernel has that is stale."""
        with self._settling:
            if not self._closed:
                if not self._invalidator.root_is_known and "OPENDIR" in self.requests:
                    # Else each verb's client would ask for its attributes, deaf to Ctrl-C.
                    self._invalidator.root_is_known = True
                self._take_in()
                self._invalidator.flush()

    def unmount(self, *, force: bool = False) -> None:
        fusemount.detach(self._mountpoint, force=force)
        if force:
            self.write_back()

    def write_back(self) -> None:
        with self._settling:
            self._invalidator.write_back_all()

    def close(self) -> None:
        with self._settling:
            self._closed = True
        self._due.set()
        self._stop_loop()
        for thread in self._threads:
            thread.join()
        self._watcher.close()
        with self._engine:
            self._engine.detach()
            self._commands.close()
        os.close(self._device)

    def _serve(self, handlers: Handlers, on_end: Callable[[], None]) -> None:
        if self._patience:
            handlers.defer_barriers()
        try:
            self._run_loop(handlers)
        finally:
            if not self._closed:
                on_end()

    def _take_in(self) -> None:
        engine, certain = self._engine, self._watcher.kind == "fanotify"
        events, lost = self._watcher.drain()
        if not events and not lost:
            return
        with engine:
            engine.outside.next_batch()
            for event in events:
                if directory := engine.nodes.by_number.get(event.directory):
                    report = Report(directory, event.name, event.entry, event.written, certain)
                    engine.outside.notice(report)
            if lost:
                engine.outside.lost_track()
            engine.outside.end_batch()

    def _tend(self) -> None:
        closing_at: float | None = None
        while not self._closed:
            self._due.wait(None if closing_at is None else closing_at - time.monotonic())
            self._due.clear()
            try:
                self.settle()
                with self._engine:
                    if closing_at is not None and time.monotonic() >= closing_at:
                        closing_at = None
                        self._engine.descriptors.close_writable()
                    if closing_at is None and self._engine.descriptors.writable:
                        closing_at = time.monotonic() + _WRITABLE_SECONDS
            except (OSError, Error):
                traceback.print_exc()  # To the daemon's log. The mount must go on following.
