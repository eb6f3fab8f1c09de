"""The engine of a private view."""

import contextlib
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING

from msgspec.structs import replace

from cowfs.disk import attributes, entries
from cowfs.engine.conventions import Conventions
from cowfs.engine.engine import Engine
from cowfs.engine.nodes import PRIVILEGES, WRITE, Node, Status
from cowfs.engine.operations import Named
from cowfs.engine.private import tree, verify
from cowfs.engine.private.copyup import CopyUp
from cowfs.engine.private.files import Files
from cowfs.engine.private.inheritance import Inheritance
from cowfs.engine.private.lower import MOST_FLUSHED
from cowfs.engine.private.naming import Naming
from cowfs.engine.private.outside import PrivateOutside
from cowfs.engine.private.parts import Parts
from cowfs.engine.private.reclaim import Reclaimer
from cowfs.engine.private.reconcile import Reconciler
from cowfs.engine.private.records import (
    COMMITTING,
    FORKING,
    INHERITED,
    LAYERS,
    PUBLISHING,
    ROOT_ID,
    START,
    UNDOING,
    Committing,
    Forking,
    Portion,
    Undoing,
)
from cowfs.engine.private.state import Records
from cowfs.engine.rulings import Rulings
from cowfs.engine.terms import DEFAULT, Terms
from cowfs.engine.timeline import HISTORY, Point
from cowfs.engine.trees import Comparison, Tree
from cowfs.errors import Error
from cowfs.results import Problem, Side
from cowfs.store.commons import Commons
from cowfs.store.stamps import SLOTS, Draft, stamp_of
from cowfs.store.store import Store
from cowfs.store.table import number, one

if TYPE_CHECKING:
    from cowfs.engine.private.publishing.actions import Actions
    from cowfs.engine.private.publishing.publisher import Publisher, UndoPlanner


class PrivateEngine(Engine):
    naming: Naming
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
            self._published: set[bytes] = set()
            with self:
                self._recover(uid)
            opening.pop_all()

    @property
    def parts(self) -> Parts:
        return self._parts

    @cached_property
    def _publisher(self) -> "Publisher":
        # Not at the top, where a mount or a fork would wait for all of through mode to load.
        from cowfs.engine.private.publishing.publisher import Publisher

        return Publisher(self._parts, self._uid, self._name, self.tree, self._absorb)

    def _recover(self, uid: str) -> None:
        self._begin()
        self._copy_up.start_generation()
        for index in range(SLOTS):
            if slot := self.store.stamps.read(index):
                if slot.draft and not self.store.outlived_boot:
                    self._parts.absorb(slot)
                self.store.stamps.clear(index)
        forking = self.store.journal.get(FORKING, b"")
        if forking is not None and forking.uid == uid:
            self._start_as_fork(forking)
        if self._may_have_lost_records():
            self._parts.integrity.after_power_cut()
        self._end_recovery()
        journal = self.store.journal
        self._parts.frozen = bool(journal.get(PUBLISHING, b"") or journal.get(UNDOING, b""))
        with self._finishing_verbs():
            self._catch_up()
        self.save()
        if forking is not None:
            self.barriers.pay_if_strict()

    def flush(self) -> None:
        if self.barriers.strict:
            self.store.journal.before_barrier()

    def _flush_verbs(self) -> None:
        self._parts.lower.flush(self._published)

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

    def lend_draft(self, node: Node, status: Status, maker: int) -> None:
        record = self._parts.state.object(node.id)
        if node.access == WRITE and not (status.st_mode & PRIVILEGES or record.attributes.xattrs):
            rights = status.st_uid, status.st_gid, 0, status.st_mode
            draft = Draft(self.log.leave_room(), *rights, status.st_atime_ns, 0, record.ctime)
            stamp = stamp_of(attributes.status(node.fd))
            self._parts.loans.as_counted_draft(node, stamp, draft, maker)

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

    def rewind(self, point: Point, pid: int, touched: Iterable[bytes] = ()) -> None:
        """The project has no part in this, so it is one transaction."""
        reconciler = Reconciler(self._parts)
        self.log_verb("abort", pid, None, point.label)
        past = self._rewind_records(point)
        if not self.timeline.mutations:
            self._parts.reserve.reset()
        reconciler.rewound(past, point.epoch)
        self.freshen(touched)
        self.save()

    def rewind_some(
        self, point: Point, portion: Portion, path: bytes, pid: int, touched: Iterable[bytes]
    ) -> None:
        from cowfs.engine.private.portion import take_back
        from cowfs.engine.private.resettle import Resettler

        began, resettler = self.begin_verb(), Resettler(self._parts, rewinds=True)
        self._inheritance.rewound_in_part(point)
        take_back(self._parts, point, portion)
        self.log_verb("abort", pid, path, point.label)
        self.timeline.settle("abort", began)
        resettler.run()
        self.freshen(touched)

    def part_from_forks(self) -> None:
        """The next commit will not have all that they inherited."""
        self._inheritance.rewound(0)

    def freshen(self, paths: Iterable[bytes]) -> None:
        if paths:
            from cowfs.engine.private.portion import freshen

            freshen(self._parts, self._copy_up, paths)

    def lacks_its_inheritance(self) -> bool:
        return self._inheritance.was_retracted()

    def plan(self, side: Side | None, portion: Portion | None = None) -> tuple["Actions", Rulings]:
        return self._publisher.plan(side, portion)

    def commit(self, side: Side | None, order: Committing) -> tuple["Actions", Rulings]:
        from cowfs.engine.private.publishing import knowledge

        verify.require_sound(self._parts, order.portion)
        tokens = self._inheritance.tokens() if order.portion is None else []
        with contextlib.closing(Reconciler(self._parts)) as reconciler:
            reconciler.keep_open()
            self._parts.lower.release()
            actions, rulings = self._publisher.publish(side, order, tokens)
            self._parts.lower.release()
            if not self.barriers.strict and len(self._published) <= MOST_FLUSHED:
                self._published.update(actions.files, rulings.written, [b""])
            knowledge.note_seen(self._parts, actions)
            self._finish_commit(order, reconciler, [*actions.adjusted, *rulings.written])
        self.save()
        return actions, rulings

    def _finish_commit(
        self, order: Committing, reconciler: Reconciler, adjusted: list[bytes]
    ) -> None:
        if order.portion is not None:
            self._hand_over(order, order.portion)
            reconciler.revisit(adjusted)
            return
        self._publisher.forget()
        self.log_verb("commit", order.pid, None, order.message)
        self.timeline.commit(None)
        self._copy_up.start_generation()
        self._parts.reserve.reset()
        reconciler.published(adjusted)

    def _hand_over(self, order: Committing, portion: Portion) -> None:
        from cowfs.engine.private.portion import Handover
        from cowfs.engine.private.resettle import Resettler

        began, resettler = self.begin_verb(), Resettler(self._parts, rewinds=False)
        Handover(self._parts, self._copy_up, portion).run()
        self._publisher.forget()
        self.log_verb("commit", order.pid, order.path, order.message)
        self.timeline.settle("commit", began)
        resettler.run()

    def undo(self, undoing: Undoing, plan_undo: "UndoPlanner", *, dry_run: bool) -> None:
        prior = undoing.verbs[0].prior
        if prior is not None and undoing.verbs[0].kind == "commit":
            try:
                self._publisher.revert(
                    prior.purport.publish, plan_undo, None if dry_run else undoing
                )
            except (Error, OSError):
                with contextlib.suppress(Error, OSError):
                    self._catch_up()
                raise
        if not dry_run:
            self._reinstate(undoing)

    def _reinstate(self, undoing: Undoing) -> None:
        from cowfs.engine.private.undo import reinstate, retract

        retract(self._parts, undoing)
        self._end_undoing()
        self._history.restart()
        reinstate(self._parts, self._copy_up, undoing)
        prior = undoing.verbs[0].prior
        self._inheritance.rewound(prior.mutations if prior else 0)

    def _end_undoing(self) -> None:
        self.store.journal.put(UNDOING, b"", None)
        self._parts.frozen = False

    def collect(self, *, everything: bool) -> int:
        undoable = super().collect(everything=everything)
        self._publisher.collect(everything=everything)
        return undoable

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
        self._parts.unflushed.doubt_all()  # This store is unsynced, as are a fast source's layers.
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
        state = self._parts.state
        past, began = state.at(point) if point.id else None, None
        if past is not None:
            began = self.timeline.advance()  # What is displaced is noted in an epoch of its own.
            state.restore(past)
            if self.timeline.is_partly_settled:
                from cowfs.engine.private.portion import recount

                # A partial commit may have taken directories out of the count since.
                recount(state, {*past.former_objects, *past.former_entries}, state.put_object)
        self._inheritance.rewound(point.mutations)
        self.timeline.rewound(point, None, began)
        self._copy_up.start_generation()
        return past

    def _catch_up(self) -> None:
        if undoing := self.store.journal.get(UNDOING, b""):
            self._finish_undo(undoing)
        elif self._parts.frozen:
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
        from cowfs.engine.private.publishing import knowledge

        reconciler = Reconciler(self._parts)
        order = self.store.journal.get(COMMITTING, b"") or Committing(None, 0)
        knowledge.infer_seen(self._parts, order.portion)
        self._finish_commit(order, reconciler, [])

    def _finish_undo(self, undoing: Undoing) -> None:
        prior = undoing.verbs[0].prior
        if prior is not None and self._publisher.was_reverted(prior.purport.publish):
            self._reinstate(undoing)
        else:
            self._end_undoing()

    def _tidy(self) -> None:
        parts = self._parts
        parts.contents.release()
        parts.lower.release()
        if self._live.true_modes:
            self._live.true_modes.clear()
        try:
            if parts.barriers.strict:
                parts.unflushed.delete_doomed()
        except OSError:
            pass  # They go with their layer.

    def _release(self) -> None:
        self._parts.clock.close()
        self._tidy()
        for object_id in list(self._parts.contents.kept):
            self._parts.contents.let_go(object_id)
