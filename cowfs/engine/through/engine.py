"""The engine of one through view."""

import contextlib
import os
import threading

from cowfs.disk import attributes, entries
from cowfs.engine.caches import Adapter, Unmounted
from cowfs.engine.conventions import Conventions
from cowfs.engine.nodes import Node, Status
from cowfs.engine.through import reclaim, recovery, tree, verify
from cowfs.engine.through.files import Files
from cowfs.engine.through.naming import Naming
from cowfs.engine.through.outside import Outside
from cowfs.engine.through.parts import Parts
from cowfs.engine.through.past import Past
from cowfs.engine.through.plan import Plan, Policy
from cowfs.engine.through.resolver import Resolver
from cowfs.engine.through.rewind import Rewinder
from cowfs.engine.through.survey import Survey
from cowfs.engine.timeline import Point
from cowfs.engine.trees import Comparison, Tree
from cowfs.errors import Error
from cowfs.results import Problem
from cowfs.store.store import Store


class Engine:
    """Every use of it, and of the nodes and trees that it returns, goes inside `with engine:`."""

    def __init__(
        self,
        project: str,
        store: str,
        conventions: Conventions,
        *,
        create: bool = False,
    ) -> None:
        self._lock = threading.Lock()
        with contextlib.ExitStack() as opening:
            root_fd = entries.open_root(project)
            opening.callback(entries.close, root_fd)
            self.store = Store(store, create=create)
            opening.callback(self.store.close)
            self._parts = parts = Parts(
                entries.reopen(root_fd, entries.LOCATE), self.store, conventions
            )
            opening.callback(parts.descriptors.close_all)
            self.root, self.nodes = parts.live.root, parts.live.nodes
            self.log, self.timeline, self.caches = parts.log, parts.timeline, parts.caches
            self.descriptors = parts.descriptors
            self.naming, self.files, self.outside = Naming(parts), Files(parts), Outside(parts)
            self._reclaimer = reclaim.Reclaimer(parts)
            self._rewinder = Rewinder(parts, self._reclaimer, self._landmark)
            with self:
                self._recover()
            opening.pop_all()
        entries.close(root_fd)

    def _recover(self) -> None:
        if not self.timeline.epoch:
            self.timeline.start(self._landmark())
            self.store.journal.fold()
        if self.store.outlived_boot and self.timeline.mutations:
            self.timeline.doubt()
        recovery.recover(self._parts)
        with contextlib.suppress(Error):  # `prepare` tries again, and has someone to tell.
            self._rewinder.resume()

    def __enter__(self) -> None:
        self._lock.acquire()

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        try:
            if self._parts.live.true_modes and (kind is None or issubclass(kind, Exception)):
                self._parts.easing.restore()
            self.nodes.trim()
        finally:
            self._lock.release()

    def attach(self, adapter: Adapter) -> None:
        self.caches.adapter = adapter
        # Else the first getattr would set off an invalidation that makes the kernel discard it.
        self._parts.live.refresh(self.root)
        self.root.lookups = 1
        for node in list(self.nodes.by_number.values()):
            if node.is_directory:
                self._parts.live.watch(node)

    def detach(self) -> None:
        self._parts.loans.recall_all()
        self.caches.adapter = Unmounted()
        for node in list(self.nodes.by_number.values()):
            node.watched = node.pristine = False
            self.nodes.forget(node, node.lookups)

    def close(self) -> None:
        with self._lock:
            try:
                self.descriptors.close_all()
                with contextlib.suppress(OSError):
                    self.store.saved.sync(self.timeline.epoch)
            finally:
                self.store.close()

    def lookup(self, directory: Node, name: bytes) -> tuple[Node, Status] | None:
        found = self._parts.live.lookup(directory, name)
        return found and (found[0], self._parts.live.shown(*found))

    def shown(self, node: Node, status: os.stat_result) -> Status:
        return self._parts.live.shown(node, status)

    def status(self, node: Node) -> Status:
        return self._parts.live.shown(node, self._parts.live.refresh(node))

    def names(self, directory: Node) -> list[bytes]:
        if directory.parent is None and directory is not self.root:
            return []
        return self._parts.live.names(directory)

    def space(self) -> os.statvfs_result:
        return attributes.space(self._parts.live.fd(self.root))

    def prepare(self) -> None:
        """Before a verb: take back the adapter's loans, and finish an unfinished abort."""
        self._parts.loans.recall_all()
        self.descriptors.close_writable()
        try:
            self.store.require_intact()
        except Error:
            self._parts.frozen = True
            raise
        if not self.root.watched:
            self.descriptors.close_cached()
        if self._parts.frozen:
            self._rewinder.resume()

    def checkpoint(self, name: bytes | None, op: str, pid: int, detail: bytes | None) -> Point:
        """Only puts its records: call `save` once the rest of the transaction is there."""
        landmark = self._landmark()
        self.store.journal.make_room()
        point = self.timeline.checkpoint(name, landmark)
        self.log.add(op, pid, detail or point.label)
        self._parts.images.forget()
        return point

    def commit(self, message: bytes | None, pid: int) -> None:
        """The instant of commit is this one transaction, whatever is pending."""
        landmark = self._landmark()
        self.log.add("commit", pid, message)
        self.timeline.commit(landmark)
        self.save()
        self._parts.images.forget()
        self._parts.reserve.reset()
        self._reclaimer.schedule()

    def save(self) -> None:
        self.store.journal.write()

    def past(self, point: Point) -> Past:
        return Past(self._parts, Resolver(self._parts), point)

    def tree(self) -> Tree:
        return tree.ThroughTree(self._parts, Resolver(self._parts))

    def compare(self, past: Past, end: Point | None = None) -> Comparison:
        return tree.compare(self._parts, past, end)

    def survey(self, past: Past) -> Survey:
        return Survey(self._parts, past)

    def plan(self, survey: Survey, policy: Policy) -> Plan:
        return Plan(self._parts, survey, policy)

    def rewind(self, past: Past, plan: Plan, pid: int) -> None:
        self._reclaimer.schedule()
        try:
            self._rewinder.rewind(past, plan, pid)
        finally:
            self.descriptors.close_writable()

    def reclaim(self) -> bool:
        return self._reclaimer.step()

    def verify(self) -> list[Problem]:
        return verify.verify(self._parts)

    def store_bytes(self) -> int:
        return self.store.size() + self._reclaimer.held_bytes()

    def _landmark(self) -> bytes | None:
        return self._parts.conventions.landmark(self.tree())
