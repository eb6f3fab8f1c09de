"""The log of mutations, and the logical clock that orders them with outside edits."""

import stat
import time
from collections.abc import Iterator

from msgspec import Struct

from cowfs.store.journal import LOG_PREFIX, Journal
from cowfs.store.table import Table, number, one


class Entry(Struct, frozen=True, array_like=True, gc=False):
    time: int
    op: str
    path: bytes | None
    pid: int
    detail: bytes | None = None


ENTRIES = Table(LOG_PREFIX, Entry)
CLOCK = Table(b"K", int)

_MAKING = {stat.S_IFREG: "create", stat.S_IFDIR: "mkdir", stat.S_IFLNK: "symlink"}


def making(mode: int) -> str:
    """The log's word for creating an object of this type."""
    return _MAKING.get(stat.S_IFMT(mode), "mknod")


class Log:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self.now = journal.get(CLOCK, b"") or 1
        """The sequence number of the next operation."""

    def propose(self, op: str, path: bytes | None, pid: int, detail: bytes | None = None) -> None:
        self._journal.propose(ENTRIES, one(self.now), Entry(time.time_ns(), op, path, pid, detail))

    def add(self, op: str, pid: int, detail: bytes | None = None) -> None:
        """Log an event that concerns no one path."""
        self._journal.put(ENTRIES, one(self.now), Entry(time.time_ns(), op, None, pid, detail))
        self.tick()

    def tick(self) -> None:
        self.now += 1
        self._journal.put(CLOCK, b"", self.now)

    def entries(self, start: int = 0) -> Iterator[tuple[int, Entry]]:
        for key, entry in self._journal.scan(ENTRIES, one(start)):
            yield number(key), entry

    def newest(self, count: int) -> list[tuple[int, Entry]]:
        """The last `count` entries. Not every sequence number has one, so the window widens."""
        window = count
        while True:
            start = max(0, self.now - window)
            found = list(self.entries(start))
            if len(found) >= count or not start:
                return found[max(0, len(found) - count) :]
            window *= 4
