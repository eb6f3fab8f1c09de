"""Changing records so that they can all be put back."""

from typing import TypeVar

import msgspec

from cowfs.store.journal import Journal
from cowfs.store.table import TABLES, Table, one

T = TypeVar("T")

STASHED = Table(b"y", bytes)  # the stash's number, the table's letter, key; empty for no record


class Stash:
    def __init__(self, journal: Journal, number: int) -> None:
        self._journal = journal
        self._number = number

    def put(self, table: Table[T], key: bytes, record: T | None) -> None:
        stashed = one(self._number) + table.prefix + key
        if self._journal.get(STASHED, stashed) is None:
            before = self._journal.get(table, key)
            encoded = b"" if before is None else msgspec.msgpack.encode(before)
            self._journal.put(STASHED, stashed, encoded)
        self._journal.put(table, key, record)

    def put_back(self) -> None:
        span = one(self._number), one(self._number + 1)
        for stashed, encoded in list(self._journal.scan(STASHED, *span)):
            table = TABLES[stashed[8:9]]
            self._journal.put(table, stashed[9:], table.decode(encoded) if encoded else None)
            self._journal.put(STASHED, stashed, None)
