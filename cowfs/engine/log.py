"""The log of mutations, and the logical clock that orders them with outside edits."""

import functools
import stat
import time
from collections.abc import Callable, Iterator

from msgspec import Struct
from msgspec.structs import replace

from cowfs.store.journal import LOG_PREFIX, Journal
from cowfs.store.stamps import STEPS, Draft, steps_of
from cowfs.store.table import Table, number, one

LONGEST_COMMAND = 512
"""How many bytes of a command line are kept."""

_MOST_HOMES = 1024
_CUT = "…".encode()


class Command(Struct, frozen=True, gc=False):
    """A process, and its arguments with NULs between them."""

    pid: int
    line: bytes


class Entry(Struct, frozen=True, array_like=True, gc=False):
    time: int
    op: str
    path: bytes | None
    pid: int
    detail: bytes | None = None
    command: bytes | int | None = None
    """The command line, or the sequence number of its *home*: the earlier entry that has it."""
    steps: int = 0
    """What a new file's maker did to it next. They have the sequence numbers that follow."""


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
        self.identify: Callable[[int], Command | None] = lambda pid: None
        """The platform's way to tell what a process or thread is running at this moment."""
        self._homes: dict[Command, int] = {}
        self._sure_home = 0

    def propose(self, op: str, path: bytes | None, pid: int, detail: bytes | None = None) -> None:
        self._journal.propose(ENTRIES, one(self.now), self._entry(op, path, pid, detail))

    def add(
        self, op: str, pid: int, detail: bytes | None = None, path: bytes | None = None
    ) -> None:
        """Log an event. `path` is for one that concerns only a part of the view."""
        self._journal.put(ENTRIES, one(self.now), self._entry(op, path, pid, detail))
        self.tick()
        if op in ("commit", "abort", "undo"):
            self._homes.clear()  # The history is cut at these, so no later entry may look past.

    def _entry(self, op: str, path: bytes | None, pid: int, detail: bytes | None) -> Entry:
        command = self.identify(pid)
        if command is None:
            return Entry(time.time_ns(), op, path, pid, detail)
        line = command.line
        if len(line) > LONGEST_COMMAND:
            line = line[:LONGEST_COMMAND] + _CUT
        home = self._homes.get(command, self.now)
        # A mutation that failed has taken its entry with it.
        if home < self.now and (home == self._sure_home or self._line_at(home) == line):
            self._sure_home = home
            return Entry(time.time_ns(), op, path, command.pid, detail, home)
        if len(self._homes) >= _MOST_HOMES:
            self._homes.clear()
        self._homes[command] = self.now
        return Entry(time.time_ns(), op, path, command.pid, detail, line)

    def _line_at(self, seq: int) -> bytes | None:
        entry = self._journal.get(ENTRIES, one(seq))
        return entry.command if entry and isinstance(entry.command, bytes) else None

    def tick(self) -> None:
        self.now += 1
        self._journal.put(CLOCK, b"", self.now)

    def leave_room(self) -> int:
        """For the steps of the file that was just made. Returns its entry's sequence number."""
        self.now += len(STEPS)
        return self.now - len(STEPS) - 1

    def follow(self, draft: Draft) -> int:
        """Log a draft's steps. Returns how many were not there yet."""
        if self.now <= draft.entry + len(STEPS):  # After a kill.
            self.now = draft.entry + len(STEPS) + 1
        self._journal.put(CLOCK, b"", self.now)
        key = one(draft.entry)
        entry = self._journal.get(ENTRIES, key)
        if entry is None or entry.steps or not draft.steps:
            return 0
        self._journal.put(ENTRIES, key, replace(entry, steps=draft.steps))
        return len(steps_of(draft.steps))

    def entries(self, start: int = 0) -> Iterator[tuple[int, Entry]]:
        """Each with its command line, wherever that is stored."""
        line_at = functools.lru_cache(_MOST_HOMES)(self._line_at)
        for key, entry in self._journal.scan(ENTRIES, one(max(0, start - len(STEPS)))):
            home, seq = entry.command, number(key)
            whole = replace(entry, command=line_at(home)) if isinstance(home, int) else entry
            if seq >= start:
                yield seq, whole
            for later, op in enumerate(steps_of(entry.steps), seq + 1):
                if later >= start:
                    yield later, replace(whole, op=op, steps=0)

    def newest(self, count: int) -> list[tuple[int, Entry]]:
        """The last `count` entries. Not every sequence number has one, so the window widens."""
        window = count
        while True:
            start = max(0, self.now - window)
            found = list(self.entries(start))
            if len(found) >= count or not start:
                return found[max(0, len(found) - count) :]
            window *= 4
