"""Taking the stamps of a whole tree, and making sure that they will show the next edit."""

import os
import time
from collections.abc import Callable, Iterable

from cowfs import host
from cowfs.disk import clock
from cowfs.engine.scanning.folder import Folder, Sight
from cowfs.engine.trees import join
from cowfs.errors import PathError

_SECOND = 1_000_000_000
_LONGEST_WAIT = 3 * _SECOND
_LAG = 0 if host.SYSTEM == "linux" else _SECOND // 50
"""How far the stamps that files get may lie behind `clock.now`."""


def scan(
    folder: Folder, is_left_out: Callable[[bytes], bool] = lambda _: False
) -> dict[bytes, Sight]:
    """Everything by its path, parents first; the root's path is empty."""
    found: dict[bytes, Sight] = {}
    waiting = [b""]
    while waiting:
        path = waiting.pop()
        try:
            if (sight := folder.sight(path)) is None:
                continue
            found[path] = sight
            if sight.is_directory:
                below = (join(path, name) for name in sorted(folder.names(path), reverse=True))
                waiting += [each for each in below if not is_left_out(each)]
        except OSError as error:
            raise unreadable(path, error) from error
    return found


def unreadable(path: bytes, error: OSError) -> PathError:
    """To pass over it would hide its changes."""
    shown = os.fsdecode(path) or "."
    return PathError(
        f"cannot look for changes in {shown}: {error.strerror}",
        paths=[shown],
        hint="make it readable, or move it away",
    )


def outwait(sights: Iterable[Sight]) -> None:
    """Wait until any further change to these objects must give them another stamp.

    An edit within the tick of a stamp leaves that stamp as it is: git calls such a file racily
    clean. So a stamp vouches only for what is read *after* this call.
    """
    roughly = time.time_ns()
    ends = (each.stamp.ctime + _tick(each.stamp.ctime) + _LAG for each in sights)
    # A stamp from further ahead is not of this clock's making, and no wait would help.
    end = max((each for each in ends if -_SECOND < each - roughly < _LONGEST_WAIT), default=0)
    deadline = time.monotonic_ns() + _LONGEST_WAIT
    while end and (now := clock.now()) <= end and time.monotonic_ns() < deadline:
        time.sleep(max(0.001, (end - now) / _SECOND))


def _tick(moment: int) -> int:
    """A filesystem that rounds its times shows it: FAT to two seconds, exFAT to 10 ms."""
    if not moment % _SECOND:
        return 2 * _SECOND
    return 0 if moment % (_SECOND // 100) else _SECOND // 100
