"""The journal: typed records in LMDB, with the newest in a tail that survives a kill."""

import bisect
import heapq
import itertools
from collections.abc import Callable, Iterator
from operator import itemgetter
from typing import Any, TypeVar

import msgspec

from cowfs.store import tail
from cowfs.store.database import Database
from cowfs.store.table import TABLES, Table

T = TypeVar("T")

LOG_PREFIX = b"L"
"""This table has a database of its own: it is the largest, and a fork needs none of it."""

_ROUND = Table(b"#", int)
_FOLD_AT = tail.SIZE * 3 // 4
_ABSENT: Any = object()
_LAST_KEY = b"\xff" * 32

_encode = msgspec.msgpack.Encoder().encode
_decode_frame = msgspec.msgpack.Decoder(dict[bytes, msgspec.Raw]).decode


class Journal:
    """Puts are visible at once, and become one atomic transaction at the next `write`.

    Records must be immutable: they are kept as they are until the next fold.
    """

    def __init__(self, database: Database, log: Database, newest: tail.Tail) -> None:
        self._database = database
        self._log = log
        self._tail = newest
        self._recent: dict[bytes, Any] = {}  # All that LMDB lacks. None is a deletion.
        self._sorted: list[bytes] = []
        self._unwritten: dict[bytes, Any] = {}
        self._replaced: list[tuple[Table[Any], bytes, Any]] = []
        self.before_barrier: Callable[[], None] = lambda: None
        """Gets onto the disk what the records so far refer to."""
        self.barriers = 0
        """How often everything has been made to survive a power cut."""
        self.may_close_clean = True
        self._unsynced = newest.was_open
        self._sync_failed = self._verified = False
        self._round = self.get(_ROUND, b"") or 0
        for frame in newest.frames(self._round):
            for key, raw in _decode_frame(frame).items():
                deleted = bytes(raw) == b"\xc0"
                self._recent[key] = None if deleted else TABLES[key[:1]].decode(raw)
        newest.resume(self._round)

    def get(self, table: Table[T], key: bytes) -> T | None:
        key = table.prefix + key
        record: T | None = self._recent.get(key, _ABSENT)
        if record is not _ABSENT:
            return record
        stored = (self._log if table.prefix == LOG_PREFIX else self._database).get(key)
        return None if stored is None else table.decode(stored)

    def _holder(self, table: Table[T]) -> Database:
        return self._log if table.prefix == LOG_PREFIX else self._database

    def put(self, table: Table[T], key: bytes, record: T | None) -> None:
        """Store a record; None deletes it."""
        key = table.prefix + key
        self._recent[key] = self._unwritten[key] = record

    def propose(self, table: Table[T], key: bytes, record: T, replaced: T | None = None) -> None:
        """Store a record that describes a mutation which may yet fail: see `revert`."""
        self._replaced.append((table, key, replaced))
        key = table.prefix + key
        self._recent[key] = self._unwritten[key] = record

    def scan(
        self, table: Table[T], start: bytes = b"", stop: bytes = _LAST_KEY
    ) -> Iterator[tuple[bytes, T]]:
        """Records in key order. One that is changed during the scan may appear as it was."""
        start, stop = table.prefix + start, table.prefix + stop
        if len(self._sorted) != len(self._recent):
            self._sorted += itertools.islice(self._recent, len(self._sorted), None)
            self._sorted.sort()
        low, high = bisect.bisect_left(self._sorted, start), bisect.bisect_left(self._sorted, stop)
        recent = {key: self._recent[key] for key in self._sorted[low:high]}
        stored = (
            (key, table.decode(value))
            for key, value in self._holder(table).scan(start, stop)
            if key not in recent
        )
        merged = heapq.merge(stored, recent.items(), key=itemgetter(0)) if recent else stored
        for key, record in merged:
            if record is not None:
                yield key[1:], record

    def write(self) -> None:
        """Make the puts so far survive a kill, all or none."""
        if self._unwritten:
            self._tail.append(_encode(self._unwritten))
            self._unwritten, self._unsynced = {}, True

    def set_aside(self) -> dict[bytes, Any]:
        """The puts from here to `overtake` are a transaction of their own. Returns those so far."""
        unfinished, self._unwritten = self._unwritten, {}
        return unfinished

    def overtake(self, unfinished: dict[bytes, Any]) -> None:
        """Write ahead of the `unfinished` transaction, and go on with that."""
        ahead = self._unwritten
        try:
            self.write()
        except OSError:
            unfinished |= ahead  # They are written with the next.
        else:
            for key in ahead.keys() & unfinished.keys():
                del unfinished[key]
        self._unwritten = unfinished

    @property
    def is_synced(self) -> bool:
        return not self._unsynced and not self._unwritten

    def keep(self) -> None:
        """Let the proposed records stand."""
        self._replaced.clear()

    def revert(self) -> None:
        """Put back what the proposed records replaced."""
        while self._replaced:
            self.put(*self._replaced.pop())

    def make_room(self) -> None:
        """Write, and fold if the tail is filling up. Call it between operations."""
        if self._tail.end > _FOLD_AT or len(self._unwritten) > 1024:
            self.fold()
        elif self._unwritten:
            self.write()

    def fold(self) -> None:
        """Move everything into LMDB, durably, and empty the tail."""
        if not self._recent and self._round:
            return
        self.before_barrier()
        changes = {key: None if r is None else _encode(r) for key, r in self._recent.items()}
        changes[_ROUND.prefix] = _encode(self._round + 1)
        # The log goes first. If the rest then fails, the tail is folded into it once more.
        if logged := {key: changes.pop(key) for key in list(changes) if key[:1] == LOG_PREFIX}:
            self._log.write(logged)
        self._database.write(changes)
        self._round += 1
        self._tail.restart(self._round, [self._database.size(), self._log.size()])
        self._recent, self._unwritten, self._sorted = {}, {}, []
        self._unsynced = self._sync_failed = False
        self.barriers += 1

    def sync(self) -> None:
        """Make the puts so far survive a power cut."""
        if self._sync_failed:
            self.fold()  # The kernel has given up on those pages, and would not try them again.
        self.make_room()
        self.before_barrier()
        self._sync_failed = True
        self._tail.sync()
        self._unsynced = self._sync_failed = False
        self.barriers += 1

    def recovered(self) -> None:
        """What a power cut called for is done. The new round keeps stale frames from counting."""
        self.put(_ROUND, b"", self._round)
        self.fold()
        self._tail.claim()

    def verify(self) -> None:
        """Read every record in LMDB, and raise at the first that is damaged or missing."""
        self._database.verify()
        self._log.verify()

    def verify_once(self) -> None:
        """Before the project is changed on the journal's word."""
        if not self._verified:
            self._database.verify()
            self._verified = True

    def damaged(self, reason: str) -> Exception:
        return self._database.damaged(reason)

    def close(self) -> None:
        clean = False
        try:
            self.fold()
            clean = self.may_close_clean
        except OSError:
            self.write()  # The disk is full or failing; the tail keeps what LMDB did not take.
        finally:
            self._tail.close(clean=clean)
            self._database.close()
            self._log.close()
