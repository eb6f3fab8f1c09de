"""The output of a process that nobody has asked for yet."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable

from cowfs.results import Output, Stream
from cowfs.service import withdrawal


class Unread:
    """Beyond `limit` bytes the oldest are dropped, so that a process never waits for a reader."""

    def __init__(self, limit: int | None) -> None:
        self._pieces: deque[Output] = deque()
        self._room = math.inf if limit is None else limit
        self._news = threading.Condition()
        self.truncated = self.is_complete = False

    def add(self, stream: Stream, piece: bytes) -> None:
        with self._news:
            self._pieces.append(Output(stream, piece))
            self._room -= len(piece)
            while self._room < 0:
                oldest, excess = self._pieces.popleft(), int(-self._room)
                self._room += min(excess, len(oldest.data))
                self.truncated = True
                if excess < len(oldest.data):
                    self._pieces.appendleft(Output(oldest.stream, oldest.data[excess:]))
            self._news.notify_all()

    def complete(self) -> None:
        with self._news:
            self.is_complete = True
            self._news.notify_all()

    def take(self, timeout: float | None, cancel: threading.Event | None) -> Output | None:
        with self._news:
            self._wait(lambda: bool(self._pieces) or self.is_complete, timeout, cancel)
            if not self._pieces:
                return None
            self._room += len(self._pieces[0].data)
            return self._pieces.popleft()

    def wait_for_end(self, timeout: float | None, cancel: threading.Event | None) -> bool:
        with self._news:
            self._wait(lambda: self.is_complete, timeout, cancel)
            return self.is_complete

    def joined(self, stream: Stream) -> bytes:
        with self._news:
            return b"".join(piece.data for piece in self._pieces if piece.stream == stream)

    def _wait(
        self, is_met: Callable[[], bool], timeout: float | None, cancel: threading.Event | None
    ) -> None:
        due = time.monotonic() + (math.inf if timeout is None else timeout)
        longest = threading.TIMEOUT_MAX if cancel is None else withdrawal.LOOK_SECONDS
        while not is_met() and (left := due - time.monotonic()) > 0:
            withdrawal.check(cancel)
            self._news.wait(min(left, longest))
