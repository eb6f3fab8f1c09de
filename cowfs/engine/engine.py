"""What adapters and verbs see of a view, in either mode."""

import contextlib
import errno
import itertools
import os
import stat
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING

from cowfs.disk import attributes
from cowfs.disk.limits import DESCRIPTORS_HINDER
from cowfs.engine.barriers import AT_RISK
from cowfs.engine.caches import Adapter, Unmounted
from cowfs.engine.history import History
from cowfs.engine.nodes import Node, Status, failure
from cowfs.engine.operations import FileOperations, Named, NameOperations, Operations
from cowfs.engine.outside import Outside
from cowfs.engine.parts import CommonParts
from cowfs.engine.rules.statement import NO_RULES
from cowfs.engine.timeline import Point
from cowfs.engine.trees import Comparison, Tree
from cowfs.errors import Error
from cowfs.results import Problem

if TYPE_CHECKING:
    from cowfs.engine.rules.denials import Act
    from cowfs.engine.rules.guard import Guard

_SEALS_PER_STEP = 50
_SEALING_SECONDS = 1
"""How long a close may take over it. The rest is left for the next time."""


class Engine(ABC):
    """Every use of it, and of the nodes and trees that it returns, goes inside `with engine:`."""

    naming: NameOperations
    files: FileOperations
    outside: Outside
    _history: History

    def __init__(self, parts: CommonParts) -> None:
        self._lock = threading.Lock()
        self._common = parts
        self._live = parts.live
        self.store, self.log, self.timeline = parts.store, parts.log, parts.timeline
        self.root, self.nodes = parts.live.root, parts.live.nodes
        self.caches, self.descriptors = parts.caches, parts.descriptors
        self.terms, self.barriers, self.quota = parts.terms, parts.barriers, parts.quota
        self.progress = parts.progress
        self.fold = parts.live.spelling.fold if parts.live.spelling else None
        self._sealer: Iterator[None] | None = None

    def _begin(self) -> None:
        """Start a new view's timeline."""
        if not self.timeline.epoch:
            self.timeline.start(self._landmark())
            self.store.journal.fold()

    def _may_have_lost_records(self) -> bool:
        """Whether the machine went down with changes that only fast mode had journaled."""
        pending = self.timeline.mutations and not self.barriers.strict
        return self.store.outlived_boot and bool(pending or self.store.journal.get(AT_RISK, b""))

    @contextlib.contextmanager
    def _finishing_verbs(self) -> Iterator[None]:
        """A verb clears the doubt that a power cut raised, but not one that was begun before it."""
        state = self.timeline.state
        try:
            with contextlib.suppress(
                Error, OSError
            ):  # `prepare` tries again, and can tell someone.
                yield
        finally:
            if state.doubtful and not self.timeline.state.doubtful:
                self.timeline.doubt(state.problems)

    def _end_recovery(self) -> None:
        if self.store.outlived_boot:
            if self._may_have_lost_records():
                self.timeline.doubt(len(self.verify()))
                self.log.add("power-cut", 0)
            self.store.journal.put(AT_RISK, b"", None)
            self._tidy()
            try:
                self.store.journal.recovered()
            except OSError:
                pass  # The disk is full. Abort must still work, and the next start tries again.

    def __enter__(self) -> None:
        self._lock.acquire()

    def __exit__(self, *_: object) -> None:
        try:
            self._tidy()
            if self.nodes.doubtful:
                self.nodes.trim()
            if DESCRIPTORS_HINDER:
                self.descriptors.close_cached()
        finally:
            self._lock.release()

    @property
    def permitted(self) -> Operations:
        """The operations for whoever works in the view. Verbs use the engine's own."""
        return self._guard or self

    def allows(self, act: "Act", node: Node) -> bool:
        """Whether the rules do. Unlike an attempt, this logs no denial."""
        return self._guard is None or self._guard.allows(act, node)

    @cached_property
    def _guard(self) -> "Guard | None":
        if self.terms.rules == NO_RULES:
            return None
        from cowfs.engine.rules.guard import Guard

        return Guard(self, self._common)

    def keep_in_reach(self, node: Node) -> None:
        """Open a file if that can be done, so that it outlives an outside edit of its name."""
        if node.kind == stat.S_IFREG:
            with contextlib.suppress(OSError):
                self._live.fd(node)

    def require_removable(self, directory: Node, name: bytes, pid: int) -> None:
        """For an adapter that has to promise a deletion before it may carry it out."""
        if self._common.frozen or self._common.on_hold:
            raise failure(errno.EROFS)
        if self._guard:
            self._guard.check_name(directory, name, 0, pid)

    def attach(self, adapter: Adapter) -> None:
        self.caches.adapter = self._guard.standing_in_for(adapter) if self._guard else adapter
        # Else the first getattr would set off a needless invalidation.
        self._live.refresh(self.root)
        self.root.lookups = 1
        for node in list(self.nodes.by_number.values()):
            if node.is_directory:
                self._live.watch(node)

    def detach(self) -> None:
        self._common.loans.recall_all()
        self.caches.adapter = Unmounted()
        for node in list(self.nodes.by_number.values()):
            node.watched = node.pristine = False
            self.nodes.forget(node, node.lookups)

    def close(self) -> None:
        with self._lock:
            try:
                self._common.loans.recall_all()
                self._put_in_order()
            finally:
                try:
                    self.descriptors.close_all()
                    self._release()
                finally:
                    self.store.close()

    def _put_in_order(self) -> None:
        journal = self.store.journal
        try:
            journal.may_close_clean = False
            self.flush()
            self._flush_verbs()
            journal.may_close_clean = True
            if journal.get(AT_RISK, b""):
                journal.put(AT_RISK, b"", None)
            self._end_writing()
            deadline, self._sealer = time.monotonic() + _SEALING_SECONDS, None
            while self.seal() and time.monotonic() < deadline:
                pass
        except (OSError, Error):
            pass  # The next start finds the store as after a kill, or with fewer seals.
        finally:
            self._tidy()

    def seal(self) -> bool:
        """Take a few of the checksums that mutations did not wait for. True if there are more."""
        sealer, self._sealer = self._sealer or self._sealing(), None
        if self._common.frozen:
            return False
        if sum(1 for _ in itertools.islice(sealer, _SEALS_PER_STEP)) == _SEALS_PER_STEP:
            self._sealer = sealer
        self.store.journal.make_room()
        return self._sealer is not None

    def space(self) -> "os.statvfs_result":
        return attributes.space(self._live.fd(self.root))

    @contextlib.contextmanager
    def alone(self) -> Iterator[None]:
        """Around a verb: writes to a descriptor on loan would not wait for the lock."""
        self._common.loans.withheld = True
        try:
            yield
        finally:
            self._common.loans.withheld = False

    def prepare(self) -> None:
        """Before a verb: take back the adapter's loans, and finish what was left unfinished."""
        self._common.loans.recall_all()
        self.descriptors.close_writable()
        try:
            self.store.require_intact()
        except Error:
            self._common.frozen = True
            raise
        if not self.root.watched:
            self.descriptors.close_cached()
        self._catch_up()

    def checkpoint(self, name: bytes | None, op: str, pid: int, detail: bytes | None) -> Point:
        """Only puts its records: call `save` once the rest of the transaction is there."""
        self.flush()
        landmark = self._landmark()
        self.store.journal.make_room()
        point = self.timeline.checkpoint(name, landmark)
        self.log.add(op, pid, detail or point.label)
        return point

    def is_at(self, point_id: int) -> bool:
        """Whether it is certain that nothing has happened since this checkpoint."""
        return self.timeline.is_at(point_id)

    def put_on_hold(self, on_hold: bool) -> None:
        """Refuse mutations, or allow them again."""
        self._common.on_hold = on_hold
        if on_hold:
            self._common.loans.recall_all()

    def begin_verb(self) -> Point:
        """Start an epoch for a verb's own changes."""
        self.flush()
        landmark = self._landmark()
        self.store.journal.make_room()
        return self.timeline.advance(landmark)

    def log_verb(self, op: str, pid: int, path: bytes | None, detail: bytes | None) -> None:
        self._common.log_verb(op, pid, path, detail)
        self._history.schedule()

    def collect(self, *, everything: bool) -> int:
        """Bring the history within its bounds now. Returns how many verbs can still be undone."""
        try:
            self._history.collect(everything=everything)
        except OSError as error:
            if error.errno != errno.ENOSPC or not self._common.reserve.release():
                raise
            self._history.collect(everything=everything)
        return self._history.undoable()

    def save(self) -> None:
        try:
            self.store.journal.write()
        except OSError as error:
            if error.errno != errno.ENOSPC or not self._common.reserve.release():
                raise
            self.store.journal.write()

    def reclaim(self) -> bool:
        return self._history.step()

    def store_bytes(self) -> int:
        return self.store.size() + self._history.bytes_elsewhere()

    def _landmark(self) -> bytes | None:
        return None

    def _end_writing(self) -> None:  # noqa: B027
        """Before the last seals are taken."""

    @abstractmethod
    def flush(self) -> None:
        """In strict mode, get all changes so far onto the disk: a record that builds on them is
        about to be put."""

    @abstractmethod
    def _flush_verbs(self) -> None:
        """In fast mode too, get onto the disk what verbs have done to the project. Once the view
        is closed, nobody would notice that a power cut had torn it."""

    @abstractmethod
    def _sealing(self) -> Iterator[None]: ...

    @abstractmethod
    def lookup(self, directory: Node, name: bytes) -> Named | None: ...

    @abstractmethod
    def lend_draft(self, node: Node, status: Status, maker: int) -> None:
        """Right after a regular file was made: let the adapter fill it by itself, if it can."""

    @abstractmethod
    def status(self, node: Node) -> Status: ...

    @abstractmethod
    def names(self, directory: Node) -> list[bytes]: ...

    @abstractmethod
    def tree(self) -> Tree:
        """The view as it is now."""

    @abstractmethod
    def compare(self, start: Point, end: Point | None = None) -> Comparison:
        """The trees at two points, or at one and now."""

    @abstractmethod
    def verify(self) -> list[Problem]: ...

    @abstractmethod
    def _catch_up(self) -> None: ...

    @abstractmethod
    def _tidy(self) -> None:
        """After each operation."""

    @abstractmethod
    def _release(self) -> None:
        """Before the store is closed."""
