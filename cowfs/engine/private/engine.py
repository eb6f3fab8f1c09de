"""The engine of a private view."""

import contextlib
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING

from msgspec.structs import replace

from cowfs.disk import entries
from cowfs.engine.conventions import Conventions
from cowfs.engine.engine import Engine
from cowfs.engine.nodes import Node, Status
from cowfs.engine.operations import Named
from cowfs.engine.private import tree, verify
from cowfs.engine.private.copyup import CopyUp
from cowfs.engine.private.files import Files
from cowfs.engine.private.inheritance import Inheritance
from cowfs.engine.private.naming import Naming
from cowfs.engine.private.outside import PrivateOutside
from cowfs.engine.private.parts import Parts
from cowfs.engine.private.reclaim import Reclaimer
from cowfs.engine.private.reconcile import Reconciler
from cowfs.engine.private.records import (
    FORKING,
    INHERITED,
    LAYERS,
    PUBLISHING,
    ROOT_ID,
    START,
    Forking,
)
from cowfs.engine.private.state import Records
from cowfs.engine.rulings import Rulings
from cowfs.engine.terms import DEFAULT, Terms
from cowfs.engine.timeline import HISTORY, Point
from cowfs.engine.trees import Comparison, Tree
from cowfs.errors import Error
from cowfs.results import Problem, Side
from cowfs.store.commons import Commons
from cowfs.store.stamps import SLOTS
from cowfs.store.store import Store
from cowfs.store.table import number, one

if TYPE_CHECKING:
    from cowfs.engine.private.publishing.actions import Actions
    from cowfs.engine.private.publishing.publisher import Publisher


class PrivateEngine(Engine):
    files: Files
    outside: PrivateOutside

    def __init__(
        self,
        project: str,
        store: str,
        conventions: Conventions,
        *,
        commons: str,
        uid: str,
        name: str,
        create: bool = False,
        terms: Terms = DEFAULT,
    ) -> None:
        root_fd = entries.open_root(project)
        with contextlib.ExitStack() as opening, contextlib.ExitStack() as always:
            always.callback(entries.close, root_fd)
            opened = Store(store, create=create, strict=terms.strict)
            opening.callback(opened.close)
            shared = Commons(commons, uid)
            opened.close_last(shared.close)
            opened.journal.may_close_clean = False
            fd = entries.reopen(root_fd, entries.LOCATE)
            self._parts = parts = Parts(fd, opened, shared, conventions, terms)
            opening.callback(parts.descriptors.close_all)
            super().__init__(parts)
            self._copy_up = CopyUp(parts)
            self.naming = naming = Naming(parts, self._copy_up, self.tree)
            self.files = Files(parts, self._copy_up, naming)
            self.outside = PrivateOutside(parts)
            self._history = reclaimer = Reclaimer(parts)
            parts.quota.measure = reclaimer.pending_bytes
            self._inheritance = Inheritance(parts)
            self._uid, self._name = uid, name
            with self:
                self._recover(uid)
            opening.pop_all()

    @cached_property
    def _publisher(self) -> "Publisher":
        # Not at the top, where a mount or a fork would wait for all of through mode to load.
        from cowfs.engine.private.publishing.publisher import Publisher

        return Publisher(self._parts, self._uid, self._name, self.tree, self._absorb)

    def _recover(self, uid: str) -> None:
        self._begin()
        self._copy_up.start_generation()
        for index in range(SLOTS):
            if self.store.stamps.read(index):
                self.store.stamps.clear(index)
        forking = self.store.journal.get(FORKING, b"")
        if forking is not None and forking.uid == uid:
            self._start_as_fork(forking)
        if self._may_have_lost_records():
            self._parts.integrity.after_power_cut()
        self._end_recovery()
        self._parts.frozen = self.store.journal.get(PUBLISHING, b"") is not None
        with contextlib.suppress(Error, OSError):  # `prepare` tries again, and has someone to tell.
            self._catch_up()
        self.save()
        if forking is not None:
            self.barriers.pay_if_strict()

    def flush(self) -> None:
        if self.barriers.strict:
            self.store.journal.before_barrier()

    def _end_writing(self) -> None:
        """Only a layer whose epoch has ended can be sealed."""
        if self.store.journal.get(LAYERS, one(self.timeline.epoch)) and not self._parts.frozen:
            self.timeline.advance()

    def _sealing(self) -> Iterator[None]:
        return self._parts.integrity.sealing()

    def lookup(self, directory: Node, name: bytes) -> Named | None:
        found = self._parts.live.find(directory, name)
        if found is None:
            self._parts.seen.note_absence(directory.number, name)
        return found

    def status(self, node: Node) -> Status:
        return self._parts.live.stat(node)

    def names(self, directory: Node) -> list[bytes]:
        return self._parts.live.listing(directory)

    def tree(self) -> Tree:
        return tree.PrivateTree(self._parts, self._parts.state, {})

    def compare(self, start: Point, end: Point | None = None) -> Comparison:
        return tree.compare(self._parts, start, end)

    def verify(self) -> list[Problem]:
        return verify.verify(self._parts)

    def start(self) -> Point:
        """The checkpoint at which a fork began, while it has it; else the baseline."""
        return self._parts.fork_point() or self.timeline.baseline

    def rewind(self, point: Point, pid: int) -> None:
        """The project has no part in this, so it is one transaction."""
        reconciler = Reconciler(self._parts)
        self.log.add("abort", pid, point.label)
        past = self._rewind_records(point)
        self._history.schedule()
        if not self.timeline.mutations:
            self._parts.reserve.reset()
        reconciler.rewound(past, point.epoch)
        self.save()

    def plan(self, side: Side | None) -> tuple["Actions", Rulings]:
        return self._publisher.plan(side)

    def commit(
        self, side: Side | None, message: bytes | None, pid: int
    ) -> tuple["Actions", Rulings]:
        verify.require_sound(self._parts)
        with contextlib.closing(Reconciler(self._parts)) as reconciler:
            reconciler.keep_open()
            self._parts.lower.release()
            actions, rulings = self._publisher.publish(
                side, message, self._inheritance.tokens(), pid
            )
            self._parts.lower.release()
            self._note_seen(actions)
            self._close_generation(message, pid)
            reconciler.published([*actions.adjusted, *rulings.written])
        self.save()
        return actions, rulings

    def _note_seen(self, actions: "Actions") -> None:
        """The view knows what it published, and has yet to read what came out otherwise."""
        for path, before in actions.retouched.items():
            self._parts.seen.carry(path, before)
        for path in actions.files:
            self._parts.seen.note_path(path)
        for path in actions.adjusted:
            self._parts.seen.doubt(path)

    def _close_generation(self, message: bytes | None, pid: int) -> None:
        self._publisher.forget()
        self.log.add("commit", pid, message)
        self.timeline.commit(None)
        self._copy_up.start_generation()
        self._parts.reserve.reset()
        self._history.schedule()

    def update(self, pid: int) -> "Actions":
        """What it changes can be aborted, to the checkpoint that it makes first."""
        from cowfs.engine.private.update import Updater

        actions, _ = self.plan(None)
        if actions.merged or actions.conflicts:
            self.checkpoint(None, "update", pid, None)
            updater = Updater(self._parts, self._copy_up, self.files, pid)
            for clash in (*actions.merged, *actions.conflicts):
                updater.take_in(clash)
        return actions

    def fork(self, store: str, uid: str, point: Point | None, pid: int) -> None:
        """The fork gets a copy of the journal, and a share of layers that no longer change."""
        journal = self.store.journal
        self.timeline.advance()
        for key, name in journal.scan(LAYERS):
            if self.timeline.is_live(number(key)):
                self._parts.commons.join(name, uid.encode())
        token = self._inheritance.token(
            self.timeline.mutations if point is None else point.mutations
        )
        journal.fold()  # So that the copy has none of our log, and no fold to wait for.
        journal.put(FORKING, b"", Forking(uid, point, pid, token))
        try:
            self.store.copy_to(store)
        finally:
            journal.put(FORKING, b"", None)
        self.log.add("fork", pid, point.label if point else None)

    def _start_as_fork(self, forking: Forking) -> None:
        journal = self.store.journal
        journal.put(FORKING, b"", None)
        if forking.point is not None:
            self._rewind_records(forking.point)
        for key, retired in list(journal.scan(HISTORY)):
            journal.put(HISTORY, key, replace(retired, expired=True, size=None))
        self.timeline.forget_points()
        root = self._parts.state.object(ROOT_ID)
        self._parts.state.put_object(ROOT_ID, replace(root, absorbed=False))
        journal.put(INHERITED, b"", forking.token)
        journal.put(START, b"", self.checkpoint(b"fork", "checkpoint", forking.pid, None).id)

    def _rewind_records(self, point: Point) -> Records | None:
        past = self._parts.state.at(point) if point.id else None
        if past is not None:
            self.timeline.advance()  # What is displaced is noted in an epoch of its own.
            self._parts.state.restore(past)
        self._inheritance.rewound(point)
        self.timeline.rewound(point, None)
        self._copy_up.start_generation()
        return past

    def _catch_up(self) -> None:
        if self._parts.frozen:
            self._finish_publish()
        self._absorb()
        self.outside.yield_all_unmeant()

    def _absorb(self) -> None:
        if self._inheritance.absorb(self.start()):
            self.outside.lost_track()  # Its directories now have the project's beneath them.

    def _finish_publish(self) -> None:
        if not self._publisher.was_published():
            self._publisher.forget()
            return
        reconciler, state = Reconciler(self._parts), self._parts.state
        for base in {entry.base for _, entry in state.all_entries()} - {0}:
            self._parts.seen.note_path(self._parts.lower.path(state, base))
        self._close_generation(None, 0)
        reconciler.published([])

    def _tidy(self) -> None:
        self._parts.contents.release()
        self._parts.lower.release()
        self._live.true_modes.clear()
        try:
            self._parts.unflushed.delete_doomed()
        except OSError:
            pass  # They go with their layer.

    def _release(self) -> None:
        self._tidy()
        for object_id in list(self._parts.contents.kept):
            self._parts.contents.let_go(object_id)
