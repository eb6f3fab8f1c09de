"""Directory offsets that need no handle.

An entry's offset is a hash of its name, and entries come in that order. So a reader goes on from
the right place whatever is created or deleted between two of its requests.
"""

import bisect
from collections.abc import Iterator

from cowfs.engine.engine import Engine
from cowfs.engine.nodes import Node

_MOST_KEPT = 16
_FIRST = 3  # After `.` and `..`.


def _offset(name: bytes) -> int:
    return (hash(name) & ((1 << 62) - 1)) + _FIRST


class Listings:
    """Keeps the sorted names of the directories being read, to spare a listing per request."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._kept: dict[int, list[bytes]] = {}

    def after(self, directory: Node, offset: int) -> Iterator[tuple[bytes, int]]:
        """Names and their offsets. Some may have been deleted since the reader began."""
        names = self._kept.pop(directory.number, None)
        if names is None or offset < _FIRST:
            names = sorted(self._engine.names(directory), key=_offset)
        start = bisect.bisect_right(names, offset, key=_offset)
        if start < len(names) or offset < _FIRST:
            self._kept[directory.number] = names
            if len(self._kept) > _MOST_KEPT:
                del self._kept[next(iter(self._kept))]
        # Without these two, an empty listing would stay cached through an invalidation.
        yield from [(b".", 1), (b"..", 2)][offset:]
        for index in range(start, len(names)):
            yield names[index], _offset(names[index])
