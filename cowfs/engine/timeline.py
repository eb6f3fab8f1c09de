"""Checkpoints, and the epochs between them.

An epoch is a stretch of mutations that starts at a checkpoint. Commit and abort *retire* epochs:
their records then serve only the history, until they are reclaimed.
"""

import bisect
import time
from collections.abc import Iterator
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from cowfs.engine.log import Log
from cowfs.results import Review
from cowfs.store.journal import Journal
from cowfs.store.table import Table, one


class Point(Struct, frozen=True, array_like=True):
    """A checkpoint, or with id 0 the baseline. Its tree is the start of `epoch`."""

    id: int
    name: bytes | None
    epoch: int
    seq: int
    time: int
    mutations: int
    """How many were pending when it was made."""
    landmark: bytes | None

    @property
    def label(self) -> bytes:
        return self.name or (b"%d" % self.id if self.id else b"baseline")


class Retired(Struct, frozen=True, array_like=True):
    """The epochs that one commit or abort closed. An abort's own steps are the last of them."""

    kind: Literal["commit", "abort"]
    first: int
    last: int
    seq: int
    time: int
    size: int | None = None
    """The bytes that they keep in the store; None until measured."""
    expired: bool = False
    """They are being reclaimed, or with a size of 0 have been."""


class State(Struct, frozen=True, array_like=True):
    epoch: int
    baseline: Point
    last_id: int = 0
    review: Review | None = None
    doubtful: bool = False
    """The machine went down while changes were pending, so some may have no before-image."""
    problems: int = 0
    """How many were found in the store after that."""


STATE = Table(b"S", State)
POINTS = Table(b"C", Point)
HISTORY = Table(b"H", Retired)
MUTATIONS = Table(b"M", int)


class Timeline:
    """Methods only put records: the caller writes them, as one transaction with its own."""

    def __init__(self, journal: Journal, log: Log) -> None:
        self._journal = journal
        self._log = log
        self.state = journal.get(STATE, b"") or State(0, Point(0, None, 0, 0, 0, 0, None))
        self.epoch = self.state.epoch
        floor = one(self.baseline.epoch)
        self._aborted: list[range] = []
        for _, retired in journal.scan(HISTORY, floor):
            self._exclude(retired.first, retired.last)
        self.points = [p for _, p in journal.scan(POINTS, floor) if self.is_live(p.epoch)]
        self.names = {point.name: point for point in self.points if point.name is not None}

    @property
    def baseline(self) -> Point:
        return self.state.baseline

    def is_live(self, epoch: int) -> bool:
        if epoch < self.state.baseline.epoch:
            return False
        index = bisect.bisect_right(self._aborted, epoch, key=lambda span: span.start)
        return not index or epoch not in self._aborted[index - 1]

    def spans(self, start: int, stop: int | None = None) -> Iterator[range]:
        """The runs of live epochs from `start` up to `stop`, or to the present."""
        stop = self.epoch + 1 if stop is None else stop
        index = bisect.bisect_right(self._aborted, start, key=lambda span: span.stop)
        for gap in self._aborted[index:]:
            if start < min(gap.start, stop):
                yield range(start, min(gap.start, stop))
            start = gap.stop
        if start < stop:
            yield range(start, stop)

    def by_id(self, point_id: int) -> Point | None:
        index = bisect.bisect_left(self.points, point_id, key=lambda point: point.id)
        found = self.points[index : index + 1]
        return found[0] if found and found[0].id == point_id else None

    @property
    def mutations(self) -> int:
        """How many are pending."""
        return self._journal.get(MUTATIONS, b"") or 0

    def propose_mutation(self) -> None:
        count = self.mutations
        self._journal.propose(MUTATIONS, b"", count + 1, count)

    def advance(self, landmark: bytes | None = None) -> Point:
        """Start an epoch, and return a nameless point for its start."""
        self.epoch += 1
        self._set(replace(self.state, epoch=self.epoch))
        return Point(0, None, self.epoch, self._log.now, time.time_ns(), self.mutations, landmark)

    def start(self, landmark: bytes | None) -> None:
        """Make the present the baseline."""
        self._journal.put(MUTATIONS, b"", 0)
        baseline = self.advance(landmark)
        self._set(replace(self.state, baseline=baseline, review=None, doubtful=False))
        self.points, self.names, self._aborted = [], {}, []

    def checkpoint(self, name: bytes | None, landmark: bytes | None) -> Point:
        point = replace(self.advance(landmark), id=self.state.last_id + 1, name=name)
        self._set(replace(self.state, last_id=point.id))
        self._add(point)
        return point

    def set_review(self, review: Review | None) -> None:
        self._set(replace(self.state, review=review))

    def forget_points(self) -> None:
        for point in self.points:
            self._journal.put(POINTS, one(point.epoch), None)
        self.points, self.names = [], {}
        self.set_review(None)

    def doubt(self, problems: int) -> None:
        self._set(replace(self.state, doubtful=True, problems=problems))

    def commit(self, landmark: bytes | None) -> None:
        self._retire("commit", self.baseline.epoch)
        self.start(landmark)

    def rewound(self, target: Point, landmark: bytes | None) -> None:
        """The tree equals `target` again: retire what came since, and let `target` start anew."""
        self._retire("abort", target.epoch)
        if target.epoch == self.baseline.epoch:
            self.start(landmark)
            return
        self._exclude(target.epoch, self.epoch)
        while self.points and self.points[-1].epoch >= target.epoch:
            self.names.pop(self.points.pop().name or b"", None)
        self._journal.put(MUTATIONS, b"", target.mutations)
        again = replace(self.advance(landmark), id=target.id, name=target.name)
        if target.id:
            self._add(again)
            self.set_review(None)

    def _retire(self, kind: Literal["commit", "abort"], first: int) -> None:
        retired = Retired(kind, first, self.epoch, self._log.now, time.time_ns())
        self._journal.put(HISTORY, one(self.epoch), retired)

    def _exclude(self, first: int, last: int) -> None:
        while self._aborted and self._aborted[-1].stop >= first:
            first = min(first, self._aborted.pop().start)
        self._aborted.append(range(first, last + 1))

    def _add(self, point: Point) -> None:
        self._journal.put(POINTS, one(point.epoch), point)
        self.points.append(point)
        if point.name is not None:
            self.names[point.name] = point

    def _set(self, state: State) -> None:
        self.state = state
        self._journal.put(STATE, b"", state)
