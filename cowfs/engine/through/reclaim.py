"""Measuring and deleting what a through view's history holds."""

import contextlib
import stat
from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from cowfs.disk import entries, removal
from cowfs.engine.history import History
from cowfs.engine.through.parts import Parts
from cowfs.engine.through.records import (
    EXTENTS,
    HOLDS,
    INODES,
    MASKS,
    NAME_IMAGES,
    NAMES,
    OBJECT_IMAGES,
    OBJECTS,
    ROOT_ID,
)
from cowfs.engine.timeline import HISTORY, Retired
from cowfs.store.table import Table, number, one

_FEW_EPOCHS = 16


class Reclaimer(History):
    def __init__(self, parts: Parts) -> None:
        super().__init__(parts)
        self._parts = parts

    def empty_history(self) -> bool:
        """Delete at once the files of all retired epochs. False if there were none."""
        self.restart()
        found = False
        for key, retired in list(self._journal.scan(HISTORY)):
            if not retired.expired:
                self._journal.put(HISTORY, key, replace(retired, expired=True, size=None))
                self._journal.write()
            found |= self._delete_at_once(retired.first, retired.last)
        return found

    def empty_epoch(self, epoch: int) -> bool:
        return self._delete_at_once(epoch, epoch)

    def _delete_at_once(self, first: int, last: int) -> bool:
        count = sum(1 for _ in self._delete_files(first, last))
        return bool(count + sum(1 for _ in self._empty_trash()))

    def bytes_elsewhere(self) -> int:
        return sum({key[8:]: size for key, size in self._journal.scan(HOLDS)}.values())

    def _measure(self, retired: Retired, epochs: set[int]) -> Iterator[int]:
        yield from map(self._store.saved.size, epochs)
        for key, _ in self._journal.scan(HOLDS, one(retired.first), one(retired.last + 1)):
            if number(key) in epochs:
                size = 0
                for part in removal.measuring(self._store.held, b"%d" % number(key, 1)):
                    size += part
                    yield part
                self._journal.put(HOLDS, key, size)
                yield 0

    def _delete(self, retired: Retired) -> Iterator[None]:
        yield from self._delete_files(retired.first, retired.last)
        yield from self._empty_trash()
        tables: list[Table[Any]] = [NAME_IMAGES, OBJECT_IMAGES, EXTENTS]
        for table in tables:
            yield from self._clear(table, one(retired.first), one(retired.last + 1))

    def _delete_files(self, first: int, last: int) -> Iterator[None]:
        saved = self._store.saved
        # There may be a pack for each of many checkpoints, and these are mostly a few of them.
        few = last - first < _FEW_EPOCHS
        for epoch in filter(saved.has, range(first, last + 1)) if few else saved.epochs():
            if first <= epoch <= last:
                self._store.saved.remove(epoch)
                yield
        for key, _ in self._journal.scan(HOLDS, one(first), one(last + 1)):
            object_id = number(key, 1)
            record = self._parts.ledger.require(object_id)
            needed_by = tuple(epoch for epoch in record.needed_by if epoch != number(key))
            if not needed_by:
                self._let_go(object_id)
            record = self._parts.ledger.require(object_id)
            self._parts.ledger.put(object_id, replace(record, needed_by=needed_by))
            self._journal.put(HOLDS, key, None)
            yield

    def _let_go(self, object_id: int) -> None:
        parts, name = self._parts, b"%d" % object_id
        found = parts.live.in_store(object_id)
        if found is None:
            return
        node, status = found
        ours = parts.ledger.identify(node) == object_id
        if stat.S_ISDIR(status.st_mode):
            if ours:
                node.held = True
                parts.live.ease(node, stat.S_IWUSR)
            entries.rename(self._store.held, name, self._store.trash, name)
            parts.easing.restore()
            parts.descriptors.close_cached()
            node.held = False
            return
        if ours:
            node.held = True
            parts.ledger.observe(node, status)
            parts.live.fd(node)
        entries.unlink(self._store.held, name)
        node.held = False
        if ours:  # Its other names remain, or a process still has it open.
            record = parts.ledger.require(object_id)
            parts.ledger.restamp(node, parts.live.status_after_change(node), record)
            if node.parent is None and node.lookups:
                parts.descriptors.pin(node)
            else:
                parts.descriptors.close(node)

    def _empty_trash(self) -> Iterator[None]:
        for name in entries.names(self._store.trash):
            # Another user's files, put there by a container perhaps, are not ours to delete.
            with contextlib.suppress(PermissionError):
                yield from removal.removing(self._store.trash, name)

    def _sweep(self, horizon: int) -> Iterator[None]:
        yield from self._clear(MASKS, b"", one(horizon))
        for key, _ in self._journal.scan(NAMES):
            known = self._journal.get(NAMES, key)
            if known is not None and known.epoch < horizon:
                self._journal.put(NAMES, key, None)
            yield
        for key, _ in self._journal.scan(OBJECTS, one(ROOT_ID + 1)):
            record = self._journal.get(OBJECTS, key)
            if record is not None and record.epoch < horizon and not record.needed_by:
                self._journal.put(OBJECTS, key, None)
                if self._journal.get(INODES, one(record.inode)) == number(key):
                    self._journal.put(INODES, one(record.inode), None)
            yield
