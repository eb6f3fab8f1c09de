"""Awaiting a blocking call under trio or asyncio, whichever is running.

Each call has a thread, so that no number of waits keeps another call from starting. None is ever
abandoned: a cancelled task returns once its call has stopped.
"""

import sys
import threading
from collections.abc import Callable
from typing import Any, Generic, TypeVar

from cowfs.api import cancelling
from cowfs.service import withdrawal

Result = TypeVar("Result")


class _Either(threading.Event):
    """The caller's own event may serve other calls too, and so is not ours to set."""

    def __init__(self, ours: threading.Event, theirs: threading.Event | None) -> None:
        super().__init__()
        self._events = [ours] if theirs is None else [ours, theirs]

    def is_set(self) -> bool:
        return any(event.is_set() for event in self._events)


class Errand(Generic[Result]):
    """`unwanted` gets a result that came too late for a cancelled task."""

    def __init__(
        self,
        function: Callable[..., Result],
        unwanted: Callable[[Result], object] = lambda _: None,
        *,
        is_cleanup: bool = False,
    ) -> None:
        self._function = function
        self._unwanted = unwanted
        self._is_cleanup = is_cleanup
        self._cancel = threading.Event()
        self._results: list[Result] = []
        self._error: BaseException | None = None

    async def run(self, *arguments: object, **keywords: Any) -> Result:
        def work() -> None:
            cancel = threading.Event() if self._is_cleanup else self._cancel
            either = _Either(cancel, keywords.get("cancel"))
            keywords.update(cancelling.keywords(self._function, either))
            try:
                with withdrawal.allowed(cancel):
                    self._results.append(self._function(*arguments, **keywords))
            except BaseException as error:
                self._error = error

        asyncio = sys.modules.get("asyncio")
        is_asyncio = asyncio and asyncio._get_running_loop() and asyncio.current_task()
        outwait = self._under_asyncio if is_asyncio else self._under_trio
        interruption = await outwait(work, begins_anyhow=self._is_cleanup)
        if interruption is not None:
            if self._results:
                await outwait(lambda: self._unwanted(self._results[0]), begins_anyhow=True)
            raise interruption
        if self._error is not None:
            raise self._error
        return self._results[0]

    async def _under_asyncio(
        self, work: Callable[[], object], *, begins_anyhow: bool
    ) -> BaseException | None:
        import asyncio

        if not begins_anyhow:
            await asyncio.sleep(0)
        loop, done, interruption = asyncio.get_running_loop(), asyncio.Event(), None
        _start(work, lambda: loop.call_soon_threadsafe(done.set))
        while not done.is_set():
            try:
                await done.wait()
            except asyncio.CancelledError as cancelled:
                interruption = cancelled
                self._cancel.set()
        return interruption

    async def _under_trio(
        self, work: Callable[[], object], *, begins_anyhow: bool
    ) -> BaseException | None:
        import trio

        if not begins_anyhow:
            await trio.lowlevel.checkpoint_if_cancelled()
        token, done = trio.lowlevel.current_trio_token(), trio.Event()
        _start(work, lambda: token.run_sync_soon(done.set))
        try:
            await done.wait()
        except (trio.Cancelled, KeyboardInterrupt) as interruption:
            self._cancel.set()
            with trio.CancelScope(shield=True):
                await done.wait()
            return interruption
        return None


def _start(work: Callable[[], object], report: Callable[[], object]) -> None:
    def run() -> None:
        try:
            work()
        finally:
            report()

    threading.Thread(target=run, name="cowfs-call", daemon=True).start()
