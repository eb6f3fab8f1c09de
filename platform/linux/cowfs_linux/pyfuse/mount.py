"""The pyfuse3 mount of one view. pyfuse3 has one session, so a process can have one of these."""

import os
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

import pyfuse3
import trio

from cowfs.engine.nodes import Node
from cowfs_linux import mounts
from cowfs_linux.basemount import BaseMount
from cowfs_linux.handlers import Handlers
from cowfs_linux.pyfuse.operations import Operations


class Mount(BaseMount):
    """It borrows no descriptors: every read and write goes through the engine."""

    _source = mounts.PYFUSE3_SOURCE

    @property
    def requests(self) -> dict[str, int]:
        return dict(self._operations.counts)

    @contextmanager
    def settled(self) -> Iterator[None]:
        # Dropping a file's pages waits for the dirty ones to be written back.
        self._mark_stale(self._operations.handles.mappable())
        with super().settled():
            yield

    def settle(self) -> None:
        super().settle()
        with self._engine:
            discarded, self._operations.discarded = self._operations.discarded, set()
        if discarded:
            self._mark_stale(discarded)
            super().settle()

    def _mark_stale(self, numbers: Iterable[int]) -> None:
        with self._engine:
            for node in filter(None, map(self._engine.nodes.by_number.get, numbers)):
                self._engine.caches.stale_content(node)

    def _open_loop(self, handlers: Handlers) -> None:
        self._operations = Operations(self._engine, handlers)
        self._started = threading.Event()
        # pyfuse3 holds the GIL while it reads, and a request is withdrawn if its caller is killed.
        os.set_blocking(self._device, False)
        # libfuse takes this for a connection that is already mounted, and closes it in the end.
        pyfuse3.init(self._operations, f"/dev/fd/{os.dup(self._device)}", set())

    def _run_loop(self, handlers: Handlers) -> None:
        try:
            trio.run(self._answer_requests)
        finally:
            self._started.set()
            pyfuse3.close(unmount=False)

    async def _answer_requests(self) -> None:
        self._token = trio.lowlevel.current_trio_token()
        self._started.set()
        while True:
            try:
                await pyfuse3.main()
                return
            except* BlockingIOError:
                pass

    def _stop_loop(self) -> None:
        self._started.wait()
        with suppress(trio.RunFinishedError):
            self._token.run_sync_soon(pyfuse3.terminate)

    def _node_id(self, node: Node) -> int:
        return self._operations.inodes.id_of(node)
