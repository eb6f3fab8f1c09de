"""What adapters and verbs see of a view, in either mode."""

import os
import threading
from abc import ABC, abstractmethod

from cowfs.disk import attributes
from cowfs.engine.caches import Adapter, Unmounted
from cowfs.engine.history import History
from cowfs.engine.nodes import Node, Status
from cowfs.engine.operations import FileOperations, Named, NameOperations
from cowfs.engine.outside import Outside
from cowfs.engine.parts import CommonParts
from cowfs.engine.timeline import Point
from cowfs.engine.trees import Comparison, Tree
from cowfs.errors import Error
from cowfs.results import Problem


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

    def _begin(self) -> None:
        """Start a new view's timeline, or note that an old one went down with the machine."""
        if not self.timeline.epoch:
            self.timeline.start(self._landmark())
            self.store.journal.fold()
        if self.store.outlived_boot and self.timeline.mutations:
            self.timeline.doubt()

    def __enter__(self) -> None:
        self._lock.acquire()

    def __exit__(self, *_: object) -> None:
        try:
            self._tidy()
            self.nodes.trim()
        finally:
            self._lock.release()

    def attach(self, adapter: Adapter) -> None:
        self.caches.adapter = adapter
        # Else the first getattr would set off an invalidation that makes the kernel discard it.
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
                self.descriptors.close_all()
                self._release()
            finally:
                self.store.close()

    def space(self) -> os.statvfs_result:
        return attributes.space(self._live.fd(self.root))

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
        landmark = self._landmark()
        self.store.journal.make_room()
        point = self.timeline.checkpoint(name, landmark)
        self.log.add(op, pid, detail or point.label)
        return point

    def save(self) -> None:
        self.store.journal.write()

    def reclaim(self) -> bool:
        return self._history.step()

    def store_bytes(self) -> int:
        return self.store.size() + self._history.bytes_elsewhere()

    def _landmark(self) -> bytes | None:
        return None

    @abstractmethod
    def lookup(self, directory: Node, name: bytes) -> Named | None: ...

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
