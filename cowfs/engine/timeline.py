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
from cowfs.engine.spans import Spans
from cowfs.results import ChangeKind, FileType, Review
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


class Affected(Struct, frozen=True, array_like=True, gc=False):
    """A change that a verb settled. A directory that came or went stands for all in it."""

    path: bytes
    change: ChangeKind
    type: FileType
    old_path: bytes | None


class Purport(Struct, frozen=True, array_like=True):
    """What the verb in hand is about. It is journaled first, since recovery may finish the verb."""

    idle: bool = True
    """It settles nothing, so undo passes over it."""
    message: bytes | None = None
    publish: int = 0
    """The epoch of a private view's commit in the journal of publishing."""


class Prior(Struct, frozen=True, array_like=True):
    """What undo needs to know of a verb."""

    purport: Purport
    baseline: Point
    review: Review | None
    mutations: int
    mutations_left: int
    began: Point | None
    """The start of the verb's own changes, if it made any."""
    after: int
    """The first epoch after them."""


class Retired(Struct, frozen=True, array_like=True):
    """The epochs that one commit or abort closed. An abort's own steps are the last of them.

    A verb that settles only some paths closes none: its `first` lies after its `last`.
    """

    kind: Literal["commit", "abort"]
    first: int
    last: int
    seq: int
    time: int
    size: int | None = None
    """The bytes that they keep in the store; None until measured."""
    expired: bool = False
    """They are being reclaimed, or with a size of 0 have been."""
    prior: Prior | None = None

    @property
    def is_partial(self) -> bool:
        return self.first > self.last

    @property
    def moved_baseline(self) -> bool:
        return self.prior is not None and self.first == self.prior.baseline.epoch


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
PURPORT = Table(b"j", Purport)
AFFECTED = Table(b"k", list[Affected])  # a verb's last epoch; without a key, the verb in hand


class Timeline:
    """Methods only put records: the caller writes them, as one transaction with its own."""

    def __init__(self, journal: Journal, log: Log) -> None:
        self._journal = journal
        self._log = log
        self.undone = 0
        """How often retired epochs have been made live again."""
        self._load()

    def _load(self) -> None:
        journal = self._journal
        self.state = journal.get(STATE, b"") or State(0, Point(0, None, 0, 0, 0, 0, None))
        self.epoch = self.state.epoch
        floor = one(self.baseline.epoch)
        self._aborted: list[range] = []
        self._void = Spans()
        self.is_partly_settled = False
        """Whether a verb has settled only some paths since the baseline."""
        for _, retired in journal.scan(HISTORY, floor):
            if retired.is_partial:
                self.is_partly_settled = True
            else:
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

    def eventful(self, start: int, stop: int | None = None) -> list[range]:
        """Those of the `spans` that have not been passed over. Each review that is begun and
        aborted leaves an empty one behind."""
        return self._void.gaps(start, self.epoch + 1 if stop is None else stop)

    def pass_over(self, span: range) -> None:
        """These epochs were found to have no records. The present one may yet get some."""
        self._void.add(span.start, min(span.stop, self.epoch))

    def by_id(self, point_id: int) -> Point | None:
        index = bisect.bisect_left(self.points, point_id, key=lambda point: point.id)
        found = self.points[index : index + 1]
        return found[0] if found and found[0].id == point_id else None

    @property
    def mutations(self) -> int:
        """How many are pending."""
        return self._journal.get(MUTATIONS, b"") or 0

    def is_at(self, point_id: int) -> bool:
        """Whether nothing has happened in the view since this checkpoint."""
        point = self.by_id(point_id)
        return point is not None and (point.epoch, point.mutations) == (self.epoch, self.mutations)

    def propose_mutation(self) -> None:
        count = self.mutations
        self._journal.propose(MUTATIONS, b"", count + 1, count)

    def count_mutations(self, number: int) -> None:
        if number:
            self._journal.put(MUTATIONS, b"", self.mutations + number)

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
        self._void, self.is_partly_settled = Spans(), False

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

    def expect(self, purport: Purport, affected: list[Affected]) -> None:
        self._journal.put(PURPORT, b"", purport)
        self._journal.put(AFFECTED, b"", affected or None)

    def expect_publish(self, epoch: int) -> None:
        purport = self._journal.get(PURPORT, b"") or Purport()
        self._journal.put(PURPORT, b"", replace(purport, publish=epoch))

    def commit(self, landmark: bytes | None) -> None:
        self._retire("commit", self.baseline.epoch, None, 0)
        self.start(landmark)

    def rewound(self, target: Point, landmark: bytes | None, began: Point | None) -> None:
        """The tree equals `target` again: retire what came since, and let `target` start anew."""
        self._retire("abort", target.epoch, began, target.mutations)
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

    def settle(self, kind: Literal["commit", "abort"], began: Point) -> None:
        """Some paths have been settled. That counts as a mutation, since the state is a new one."""
        self._retire(kind, self.epoch + 1, began, self.mutations + 1)
        self._journal.put(MUTATIONS, b"", self.mutations + 1)
        self.advance()
        # It may have added records to any epoch.
        self._void, self.is_partly_settled = Spans(), True
        for gap in self._aborted:
            self._void.add(gap.start, gap.stop)

    def has_settled_since(self, began: Point) -> bool:
        return any(self._journal.scan(HISTORY, one(began.epoch)))

    def widen_latest(self, began: Point) -> None:
        """If a verb has taken place since `began`, all that was done since is part of it."""
        for key, retired in list(self._journal.scan(HISTORY, one(began.epoch))):
            if retired.prior is not None and retired.is_partial:
                prior = replace(retired.prior, began=began, after=self.advance().epoch)
                self._journal.put(HISTORY, key, replace(retired, prior=prior))

    def _retire(
        self, kind: Literal["commit", "abort"], first: int, began: Point | None, left: int
    ) -> None:
        journal, key = self._journal, one(self.epoch)
        purport = journal.get(PURPORT, b"") or Purport()
        review, after = self.state.review, self.epoch + 1
        prior = Prior(purport, self.baseline, review, self.mutations, left, began, after)
        retired = Retired(kind, first, self.epoch, self._log.now, time.time_ns(), prior=prior)
        journal.put(HISTORY, key, retired)
        journal.put(AFFECTED, key, journal.get(AFFECTED, b""))
        self.expect(Purport(), [])

    def undoable(self) -> list[Retired]:
        """The latest verb that settled something, if any, and then the idle ones since."""
        found: list[Retired] = []
        for _, retired in self._journal.scan(HISTORY):
            if retired.expired or retired.prior is None:
                found = []
            elif not retired.prior.purport.idle:
                found = [retired]
            elif found:
                found.append(retired)
        return found

    def affected(self, retired: Retired) -> list[Affected]:
        return self._journal.get(AFFECTED, one(retired.last)) or []

    def reinstate(self, verbs: list[Retired], *, keep_newer_points: bool) -> None:
        """Make live again the epochs that these verbs retired, with their checkpoints."""
        journal, first, last = self._journal, verbs[0].prior, verbs[-1].prior
        assert first is not None
        assert last is not None
        newer = max(0, self.mutations - last.mutations_left)
        for retired in verbs:
            journal.put(HISTORY, one(retired.last), None)
            journal.put(AFFECTED, one(retired.last), None)
            journal.put(POINTS, one(retired.last + 1), None)  # An abort's target, started anew.
        for key, _ in () if keep_newer_points else list(journal.scan(POINTS, one(first.after))):
            journal.put(POINTS, key, None)
        journal.put(MUTATIONS, b"", first.mutations + newer)
        review = first.review or (self.state.review if keep_newer_points else None)
        self._set(replace(self.state, baseline=first.baseline, review=review))
        self.undone += 1
        self._load()

    def _exclude(self, first: int, last: int) -> None:
        while self._aborted and self._aborted[-1].stop >= first:
            first = min(first, self._aborted.pop().start)
        self._aborted.append(range(first, last + 1))
        self._void.add(first, last + 1)

    def _add(self, point: Point) -> None:
        self._journal.put(POINTS, one(point.epoch), point)
        self.points.append(point)
        if point.name is not None:
            self.names[point.name] = point

    def _set(self, state: State) -> None:
        self.state = state
        self._journal.put(STATE, b"", state)
