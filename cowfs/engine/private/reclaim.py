"""Measuring and deleting what a private view's history holds."""

from collections.abc import Iterator
from typing import Any

from cowfs.engine.history import History
from cowfs.engine.private.parts import Parts
from cowfs.engine.private.records import (
    DISTILLED,
    ENTRIES,
    FORKS,
    INODES,
    LAYER_SIZES,
    LAYERS,
    MARKED,
    OBJECTS,
    REPLACED,
    SPANS,
)
from cowfs.engine.timeline import Retired
from cowfs.store.table import Table, number, one

# Those of a generation are keyed by its first epoch, so they go with that.
_BY_EPOCH: list[Table[Any]] = [ENTRIES, OBJECTS, INODES, DISTILLED, MARKED, FORKS, REPLACED, SPANS]


class Reclaimer(History):
    def __init__(self, parts: Parts) -> None:
        super().__init__(parts)
        self._parts = parts

    def bytes_elsewhere(self) -> int:
        """A layer that is shared counts for each of its users."""
        return sum(sum(self._sizes(key, name)) for key, name in self._journal.scan(LAYERS))

    def pending_bytes(self) -> int:
        self._parts.loans.recall_all()
        layers = self._journal.scan(LAYERS, one(self._parts.timeline.baseline.epoch))
        live = [(key, name) for key, name in layers if self._parts.timeline.is_live(number(key))]
        return sum(sum(self._sizes(key, name)) for key, name in live)

    def _sizes(self, key: bytes, name: bytes) -> Iterator[int]:
        size = self._journal.get(LAYER_SIZES, key)
        if size is not None:
            yield size
            return
        size = 0
        for part in self._parts.commons.measuring(name):
            size += part
            yield part
        if number(key) != self._parts.timeline.epoch:
            self._journal.put(LAYER_SIZES, key, size)

    def _measure(self, retired: Retired, epochs: set[int]) -> Iterator[int]:
        for key, name in self._journal.scan(LAYERS, one(retired.first), one(retired.last + 1)):
            yield from self._sizes(key, name) if number(key) in epochs else ()

    def _delete(self, retired: Retired) -> Iterator[None]:
        start, stop = one(retired.first), one(retired.last + 1)
        for key, name in self._journal.scan(LAYERS, start, stop):
            yield from self._parts.commons.leaving(name)
            self._journal.put(LAYERS, key, None)
            self._journal.put(LAYER_SIZES, key, None)
        for table in _BY_EPOCH:
            yield from self._clear(table, start, stop)

    def _empty_trash(self) -> Iterator[None]:
        return iter(())  # Layers are deleted where they lie.

    def _sweep(self, horizon: int) -> Iterator[None]:
        return iter(())  # Every record goes with its epoch.
