"""Moving bytes between a command and its caller. Pipes cannot be polled, so each has a thread."""

import os
import queue
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from cowfs.sandbox.enclosure import Event, Process
from cowfs.sandbox.outputs import Output
from cowfs.sandbox.relay import Feed

_PIECE = 1 << 16
_LOOK_SECONDS = 0.1
"""A wait on a lock is deaf to Ctrl-C."""
_LEFT_SECONDS = 1
"""A pipe that stays open for longer has a writer that is none of the command's."""


class Relay:
    """As `cowfs.sandbox.relay.Relay`: sinks are called from the thread that calls `step`."""

    def __init__(self) -> None:
        self.last_output = time.monotonic()
        self._news = queue.Queue[tuple[Output, bytes] | Event | BaseException](4)
        self._open: set[Output] = set()
        self._is_watching = self._is_closed = False

    def drain(self, descriptor: int, output: Output) -> None:
        def read() -> None:
            with suppress(OSError), open(descriptor, "rb", buffering=0) as pipe:
                while output in self._open and (piece := pipe.read(_PIECE)):
                    self._tell((output, piece))
            self._tell((output, b""))

        self._open.add(output)
        _begin(read)

    def feed(self, feed: Feed) -> None:
        def write() -> None:
            with suppress(OSError):
                while feed.pending:
                    feed.pending = feed.pending[os.write(feed.target, feed.pending[:_PIECE]) :]
            os.close(feed.target)

        _begin(write)

    def step(self, process: Process, seconds: float | None) -> Event | None:
        def watch() -> None:
            try:
                self._tell(process.event())
            except BaseException as error:
                self._tell(error)

        if not self._is_watching:
            self._is_watching = True
            _begin(watch)
        with suppress(queue.Empty):
            if (event := self._take(_LOOK_SECONDS)) is not None:
                with suppress(queue.Empty):
                    while self._open:
                        self._take(_LEFT_SECONDS)
                return event
        return None

    def close(self) -> None:
        self._is_closed = True
        self._open.clear()

    def _tell(self, news: tuple[Output, bytes] | Event | BaseException) -> None:
        while not self._is_closed:
            with suppress(queue.Full):
                return self._news.put(news, timeout=_LOOK_SECONDS)
        return None

    def _take(self, seconds: float) -> Event | None:
        news = self._news.get(timeout=seconds)
        if isinstance(news, BaseException):
            raise news
        if isinstance(news, Event):
            return news
        output, piece = news
        if piece and output in self._open:
            self.last_output = float("inf")
            try:
                with suppress(BrokenPipeError):
                    output.take(piece)
                    return None
            finally:
                self.last_output = time.monotonic()
        self._open.discard(output)
        return None


def _begin(work: Callable[[], None]) -> None:
    threading.Thread(target=work, name="cowfs-relay", daemon=True).start()
