"""Keeping Ctrl-C out of work that must not be left half done.

Python raises KeyboardInterrupt between any two instructions, and only in the main thread.
"""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

Handler = Callable[[int, FrameType | None], object]


class _Hold:
    def __init__(self, handler: Handler) -> None:
        self.handler = handler
        self.pending = self.open = False

    def __call__(self, number: int, frame: FrameType | None) -> None:
        self.pending = True
        if self.open:
            self.deliver(frame)

    def deliver(self, frame: FrameType | None = None) -> None:
        if self.pending:
            # Closed first, so that a second one cannot break into the cleanup after this one.
            was_open, self.open, self.pending = self.open, False, False
            self.handler(signal.SIGINT, frame)
            self.open = was_open


_holds: list[_Hold] = []


@contextmanager
def held() -> Iterator[None]:
    """A SIGINT within the block takes effect at its end."""
    handler = signal.getsignal(signal.SIGINT)
    if not callable(handler) or isinstance(handler, _Hold) or not _in_main_thread():
        yield
        return
    hold = _Hold(handler)
    signal.signal(signal.SIGINT, hold)
    _holds.append(hold)
    try:
        yield
    finally:
        _holds.pop()
        signal.signal(signal.SIGINT, handler)
        hold.deliver()


@contextmanager
def allowed() -> Iterator[None]:
    """A stretch within `held` at which the work can be given up, such as a wait for others."""
    hold = signal.getsignal(signal.SIGINT) if _holds else None
    if not isinstance(hold, _Hold) or not _in_main_thread():
        yield
        return
    try:
        hold.open = True
        hold.deliver()
        yield
    finally:
        hold.open = False


def admit() -> None:
    """A point within `held` at which the work can be given up."""
    if _holds:
        with allowed():
            pass


def pending() -> bool:
    """Whether a SIGINT is being held."""
    return any(hold.pending for hold in _holds)


def _in_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()
