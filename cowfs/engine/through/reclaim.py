"""Keeping the history of commits and aborts within its bounds, a little at a time."""

import contextlib
import itertools
import stat
from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from cowfs.disk import entries, removal
from cowfs.engine.log import ENTRIES
from cowfs.engine.through.parts import Parts
from cowfs.engine.through.records import (
    EXTENTS,
    HOLDS,
    INODES,
    NAME_IMAGES,
    NAMES,
    OBJECT_IMAGES,
    OBJECTS,
    ROOT_ID,
)
from cowfs.engine.timeline import HISTORY, POINTS, Retired
from cowfs.store.table import Table, number, one

MOST_BYTES = 1 << 30
MOST_ENTRIES = 128
"""Past this many commits and aborts the older half goes, since each round sweeps the journal."""

_STEP = 200
_BYTES_PER_MUTATION = 256


class Reclaimer:
    """The generators pause where other operations may run, and so read each record afresh."""

    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._store = parts.store
        self._journal = parts.journal
        self._work: Iterator[None] | None = None
        self._due = True

    def schedule(self) -> None:
        self._due = True

    def step(self) -> bool:
        """Do a few milliseconds of the work. True if there is more."""
        if self._parts.frozen:
            return False
        work, self._work = self._work, None
        if work is None:
            if not self._due:
                return False
            self._due, work = False, self._round()
        if sum(1 for _ in itertools.islice(work, _STEP)) == _STEP:
            self._work = work
        self._journal.make_room()
        return self._due or self._work is not None

    def empty_history(self) -> bool:
        """Delete at once the files of all retired epochs. False if there were none."""
        self._work, self._due = None, True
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

    def held_bytes(self) -> int:
        return sum({key[8:]: size for key, size in self._journal.scan(HOLDS)}.values())

    def _round(self) -> Iterator[None]:
        yield from self._empty_trash()
        history = [retired for _, retired in self._journal.scan(HISTORY)]
        for index, retired in enumerate(history):
            if retired.size is None and not retired.expired:
                size = 0
                for part in self._measure(retired, history[:index]):
                    size += part
                    yield
                history[index] = self._update(replace(retired, size=size))
        kept = [retired for retired in history if not retired.expired]
        excess = len(kept) - MOST_ENTRIES // 2 if len(kept) > MOST_ENTRIES else 0
        size = sum(retired.size or 0 for retired in kept)
        for index, retired in enumerate(history):
            if not retired.expired and (excess > 0 or size > MOST_BYTES):
                excess, size = excess - 1, size - (retired.size or 0)
                retired = self._update(replace(retired, expired=True, size=None))  # noqa: PLW2901
            if retired.expired and retired.size is None:
                yield from self._delete(retired)
                history[index] = self._update(replace(retired, size=0))
        yield from self._sweep()
        self._parts.reserve.shrink()

    def _update(self, retired: Retired) -> Retired:
        self._journal.put(HISTORY, one(retired.last), retired)
        self._journal.write()
        return retired

    def _measure(self, retired: Retired, earlier: list[Retired]) -> Iterator[int]:
        """Leaves out the epochs that an earlier abort had already retired."""
        inner = {e for r in earlier if r.first >= retired.first for e in range(r.first, r.last + 1)}
        yield _BYTES_PER_MUTATION * (retired.seq - (earlier[-1].seq if earlier else retired.seq))
        for epoch in range(retired.first, retired.last + 1):
            yield 0 if epoch in inner else self._store.saved.size(epoch)
        for key, _ in self._journal.scan(HOLDS, one(retired.first), one(retired.last + 1)):
            if number(key) not in inner:
                size = 0
                for part in removal.measuring(self._store.held, b"%d" % number(key, 1)):
                    size += part
                    yield part
                self._journal.put(HOLDS, key, size)
                yield 0

    def _delete(self, retired: Retired) -> Iterator[None]:
        yield from self._delete_files(retired.first, retired.last)
        yield from self._empty_trash()
        tables: list[Table[Any]] = [NAME_IMAGES, OBJECT_IMAGES, EXTENTS, POINTS]
        for table in tables:
            yield from self._clear(table, one(retired.first), one(retired.last + 1))

    def _delete_files(self, first: int, last: int) -> Iterator[None]:
        for epoch in self._store.saved.epochs():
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
        if stat.S_ISDIR(status.st_mode):
            node.held = True
            parts.live.ease(node, stat.S_IWUSR)
            entries.rename(self._store.held, name, self._store.trash, name)
            parts.easing.restore()
            parts.descriptors.close_cached()
            node.held = False
            return
        ours = parts.ledger.identify(node) == object_id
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

    def _sweep(self) -> Iterator[None]:
        """Forget the objects, names and log entries that no remaining epoch refers to."""
        history = [retired for _, retired in self._journal.scan(HISTORY)]
        firsts = [retired.first for retired in history if retired.size != 0 or not retired.expired]
        horizon = min([self._parts.timeline.baseline.epoch, *firsts])
        finished = [retired for retired in history if retired.last < horizon]
        if not finished:
            return
        yield from self._clear(ENTRIES, b"", one(finished[-1].seq))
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
        for retired in finished:
            self._journal.put(HISTORY, one(retired.last), None)

    def _clear(self, table: Table[Any], start: bytes, stop: bytes) -> Iterator[None]:
        for key, _ in self._journal.scan(table, start, stop):
            self._journal.put(table, key, None)
            yield
