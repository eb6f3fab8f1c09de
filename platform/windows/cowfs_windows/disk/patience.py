"""Waiting for a program that has a file open. Scanners and indexers soon let go."""

import errno
import time
from collections.abc import Callable, Collection
from typing import TypeVar

from cowfs_windows.disk import ntdll

T = TypeVar("T")

SECONDS = 1.0


def patiently(act: Callable[[], T], name: Callable[[], str], also: Collection[int] = ()) -> T:
    """`also` names the statuses that mean "in use" for this act alone. In the end it is EBUSY,
    which the engine does not take for a matter of permissions."""
    deadline, pause = time.monotonic() + SECONDS, 0.001
    while True:
        try:
            return act()
        except OSError as error:
            if error.errno != errno.EBUSY and ntdll.status_of(error) not in also:
                raise
            if time.monotonic() >= deadline:
                text = f"another program has {name()} open"
                raise ntdll.failure(errno.EBUSY, text=text) from None
        time.sleep(pause)
        pause = min(2 * pause, 0.05)
