"""Moving bytes between a command and its caller until the command has ended."""

import os
import time
from collections.abc import Callable
from contextlib import suppress

from cowfs.sandbox import readiness
from cowfs.sandbox.enclosure import Event, Process
from cowfs.sandbox.outputs import Output

_PIECE = 1 << 16
_MOST_LEFT = 64
"""How many pieces can be in a pipe. More means a writer that is none of the command's."""


class Feed:
    """Input: `pending` bytes, and then what `source` gives while `is_open` says so."""

    def __init__(self, target: int, pending: bytes = b"", source: int | None = None) -> None:
        self.target = target
        self.pending = memoryview(pending)
        self.source = source
        self.is_open: Callable[[], bool] = lambda: True


class Relay:
    """It owns the descriptors that it is given, apart from a feed's source."""

    def __init__(self) -> None:
        self.last_output = time.monotonic()
        """In the future while a slow reader holds the output up."""
        self._outputs: dict[int, Output] = {}
        self._feed: Feed | None = None

    def drain(self, descriptor: int, output: Output) -> None:
        os.set_blocking(descriptor, False)
        self._outputs[descriptor] = output

    def feed(self, feed: Feed) -> None:
        os.set_blocking(feed.target, False)
        self._feed = feed

    def step(self, process: Process, seconds: float | None) -> Event | None:
        """Wait for one thing to do, and do it."""
        reading, writing, feed = [process.fileno(), *self._outputs], [], self._feed
        if feed is not None and feed.pending:
            writing.append(feed.target)
        elif feed is not None and feed.source is None:
            self._end_feed()
        elif feed is not None and feed.source is not None and feed.is_open():
            reading.append(feed.source)
        ready = readiness.wait(reading, writing, seconds)
        for descriptor in ready & self._outputs.keys():
            self._pass_on(descriptor)
        if feed is not None and (feed.target in ready or feed.source in ready):
            self._advance(feed)
        if process.fileno() not in ready:
            return None
        event = process.event()
        for descriptor in list(self._outputs):
            for _ in range(_MOST_LEFT):
                if not self._pass_on(descriptor):
                    break
        return event

    def close(self) -> None:
        self._end_feed()
        while self._outputs:
            os.close(self._outputs.popitem()[0])

    def _pass_on(self, descriptor: int) -> bool:
        try:
            piece = os.read(descriptor, _PIECE)
        except BlockingIOError:
            return False
        except OSError:
            piece = b""
        if piece:
            self.last_output = float("inf")
            try:
                # Its reader has left, and the command learns that as it would without us.
                with suppress(BrokenPipeError):
                    self._outputs[descriptor].take(piece)
                    return True
            finally:
                self.last_output = time.monotonic()
        del self._outputs[descriptor]
        os.close(descriptor)
        return False

    def _advance(self, feed: Feed) -> None:
        try:
            if feed.pending:
                feed.pending = feed.pending[os.write(feed.target, feed.pending[:_PIECE]) :]
            elif feed.source is not None and (piece := os.read(feed.source, _PIECE)):
                feed.pending = memoryview(piece)
            else:
                self._end_feed()
        except BlockingIOError:
            pass
        except OSError:
            self._end_feed()

    def _end_feed(self) -> None:
        feed, self._feed = self._feed, None
        if feed is not None:
            os.close(feed.target)
