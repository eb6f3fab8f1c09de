"""Giving up, from another thread, on a call that still waits for its handle."""

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from cowfs.errors import CancelledError

LOOK_SECONDS = 0.02


class _Caller(threading.local):
    cancel: threading.Event | None = None


_caller = _Caller()


@contextmanager
def allowed(cancel: threading.Event) -> Iterator[None]:
    """Only the first request within the block can be withdrawn: those after it finish its work."""
    check(cancel)
    _caller.cancel = cancel
    try:
        yield
    finally:
        _caller.cancel = None


def taking(turn: "threading.RLock") -> AbstractContextManager[object]:
    cancel, _caller.cancel = _caller.cancel, None
    return turn if cancel is None else _taking(turn, cancel)


def check(cancel: threading.Event | None) -> None:
    if cancel is not None and cancel.is_set():
        raise CancelledError("the call was cancelled")


@contextmanager
def _taking(turn: "threading.RLock", cancel: threading.Event) -> Iterator[None]:
    while not turn.acquire(timeout=LOOK_SECONDS):
        check(cancel)
    try:
        check(cancel)
        yield
    finally:
        turn.release()
