"""What a daemon does between verbs."""

import logging
import math
import threading
import time
from collections.abc import Callable

import trio

from cowfs.errors import Error

_log = logging.getLogger("cowfs")


class Turn:
    """A lock that its holder cannot take again ahead of a thread that waits for it."""

    def __init__(self) -> None:
        self._gate = threading.Lock()
        self._lock = threading.Lock()
        self.left = -math.inf
        """When it was last released."""

    def __enter__(self) -> None:
        with self._gate:
            self._lock.acquire()

    def __exit__(self, *_: object) -> None:
        self.left = time.monotonic()
        self._lock.release()


class Chore:
    """Work in short steps. So that it does not compete with a quick succession of verbs, it waits
    for a pause of `lull` seconds, but for no longer than `patience`."""

    def __init__(
        self, step: Callable[[], bool], turn: Turn, lull: float, patience: float = math.inf
    ) -> None:
        self._step = step
        self._turn = turn
        self._lull = lull
        self._patience = patience
        self._loop = trio.lowlevel.current_trio_token()
        self._wanted = trio.Event()
        self._is_due = False

    def request(self) -> None:
        """From any thread."""
        if not self._is_due:
            self._is_due = True
            self._loop.run_sync_soon(self._wake)

    def _wake(self) -> None:
        self._wanted.set()

    async def run(self) -> None:
        while True:
            await self._wanted.wait()
            self._wanted = trio.Event()
            with trio.move_on_after(self._patience):
                while (left := self._turn.left + self._lull - time.monotonic()) > 0:
                    await trio.sleep(left)
            self._is_due = False
            await self._work_off()

    async def _work_off(self) -> None:
        name = self._step.__name__
        try:
            while await trio.to_thread.run_sync(self._take_step):
                pass
        except (OSError, Error) as error:
            _log.warning("%s failed, and is tried again after the next verb: %s", name, error)
        except Exception:
            _log.exception("%s failed", name)

    def _take_step(self) -> bool:
        with self._turn:
            return self._step()
