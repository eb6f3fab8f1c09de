"""Keeping the history of commits and aborts within its bounds, a little at a time."""

import itertools
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from cowfs.engine.log import ENTRIES
from cowfs.engine.parts import CommonParts
from cowfs.engine.timeline import AFFECTED, HISTORY, POINTS, Retired
from cowfs.store.seals import SEALS
from cowfs.store.stash import STASHED
from cowfs.store.table import Table, one

_STEP = 200
_DAY = 86_400 * 10**9
_BYTES_PER_MUTATION = 256


class History(ABC):
    """The generators pause where other operations may run, and so read each record afresh."""

    def __init__(self, parts: CommonParts) -> None:
        self._common = parts
        self._store = parts.store
        self._journal = parts.journal
        self._work: Iterator[None] | None = None
        self._due = True
        self._thorough = self._everything = False
        self._cleared = 0
        """The last epoch of a verb that has been reclaimed, as have all before it. Their records
        stay until a commit, however many aborts to a checkpoint there are."""

    def schedule(self) -> None:
        self._due = True

    def restart(self) -> None:
        """The history itself has changed under the work in hand."""
        self._work, self._due = None, True

    def collect(self, *, everything: bool) -> None:
        """Do all the work now. With `everything`, nothing stays to be undone."""
        self.restart()
        self._thorough, self._everything = True, everything
        try:
            while self.step():
                pass
        finally:
            self._thorough = self._everything = False

    def undoable(self) -> int:
        return sum(map(_can_be_undone, (retired for _, retired in self._journal.scan(HISTORY))))

    def step(self) -> bool:
        """Do a few milliseconds of the work. True if there is more."""
        if self._common.frozen:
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

    def _round(self) -> Iterator[None]:
        yield from self._empty_trash()
        history = self._uncleared()
        for index, retired in enumerate(history):
            if retired.size is None and not retired.expired:
                size = _BYTES_PER_MUTATION * (retired.seq - history[index - 1].seq if index else 0)
                for part in self._measure(retired, self._own_epochs(retired)):
                    size += part
                    yield
                history[index] = self._update(replace(retired, size=size))
        for index in range(self._due_to_expire(history)):
            if not history[index].expired:
                history[index] = self._update(replace(history[index], expired=True, size=None))
        for retired in history:
            if retired.expired and retired.size is None:
                self._common.barriers.pay_if_strict()  # It must not come back without its files.
                yield from self._clear(SEALS, one(retired.first), one(retired.last + 1))
                yield from self._clear(STASHED, one(retired.last), one(retired.last + 1))
                self._journal.put(AFFECTED, one(retired.last), None)
                yield from self._delete(retired)
                yield from self._clear(POINTS, one(retired.first), one(retired.last + 1))
                self._update(replace(retired, size=0))
        yield from self._forget()
        self._common.reserve.shrink()

    def _uncleared(self) -> list[Retired]:
        """With the latest of those that are cleared, if there is one."""
        history = [retired for _, retired in self._journal.scan(HISTORY, one(self._cleared))]
        count = sum(1 for _ in itertools.takewhile(_is_cleared, history))
        if count:
            self._cleared = history[count - 1].last
        return history[max(0, count - 1) :]

    def _own_epochs(self, retired: Retired) -> set[int]:
        """Those that no earlier abort had already retired."""
        earlier = self._journal.scan(HISTORY, one(retired.first), one(retired.last))
        inner = (range(e.first, e.last + 1) for _, e in earlier if e.first >= retired.first)
        return set(range(retired.first, retired.last + 1)).difference(*inner)

    def _due_to_expire(self, history: list[Retired]) -> int:
        """How many of the oldest go. The latest that can be undone may have any size."""
        terms, count, size = self._common.terms, 0, 0
        oldest = time.time_ns() - terms.history_days * _DAY
        for index, retired in reversed(list(enumerate(history))):
            size += retired.size or 0
            idle = len(history) - index - 1 - count
            if (
                self._everything
                or retired.time < oldest
                or max(count, idle) >= terms.history_count
                or (size > terms.history_bytes and (count or not terms.history_bytes))
            ):
                return index + 1
            count += _can_be_undone(retired)
        return 0

    def _update(self, retired: Retired) -> Retired:
        self._journal.put(HISTORY, one(retired.last), retired)
        self._journal.write()
        return retired

    def _forget(self) -> Iterator[None]:
        """Drop the log entries and records that no remaining epoch refers to."""
        history = self._uncleared()
        firsts = [retired.first for retired in history if not _is_cleared(retired)]
        horizon = min([self._common.timeline.baseline.epoch, *firsts])
        finished = [retired for _, retired in self._journal.scan(HISTORY, b"", one(horizon))]
        left = sum(retired.last >= horizon for retired in history)
        # A sweep reads the whole journal, so it waits until there is something to gain.
        if not finished or not (self._thorough or 2 * len(finished) >= left):
            return
        yield from self._clear(ENTRIES, b"", one(finished[-1].seq))
        yield from self._sweep(horizon)
        for retired in finished:
            self._journal.put(HISTORY, one(retired.last), None)

    def _clear(self, table: Table[Any], start: bytes, stop: bytes) -> Iterator[None]:
        for key, _ in self._journal.scan(table, start, stop):
            self._journal.put(table, key, None)
            yield

    @abstractmethod
    def bytes_elsewhere(self) -> int:
        """What the view keeps on disk beyond `Store.size`."""

    @abstractmethod
    def _measure(self, retired: Retired, epochs: set[int]) -> Iterator[int]:
        """The bytes that these epochs keep, in parts."""

    @abstractmethod
    def _delete(self, retired: Retired) -> Iterator[None]: ...

    @abstractmethod
    def _empty_trash(self) -> Iterator[None]: ...

    @abstractmethod
    def _sweep(self, horizon: int) -> Iterator[None]:
        """Forget what only the epochs before `horizon` referred to."""


def _can_be_undone(retired: Retired) -> bool:
    return not retired.expired and retired.prior is not None and not retired.prior.purport.idle


def _is_cleared(retired: Retired) -> bool:
    return retired.expired and retired.size == 0
