"""The engine of a through view."""

import contextlib
from collections.abc import Iterator

from msgspec.structs import replace

from cowfs.disk import entries
from cowfs.engine.conventions import Conventions
from cowfs.engine.engine import Engine
from cowfs.engine.loans import UNLIMITED
from cowfs.engine.nodes import PRIVILEGES, WRITE, Node, Status
from cowfs.engine.operations import Named
from cowfs.engine.selection import Selection
from cowfs.engine.terms import DEFAULT, Terms
from cowfs.engine.through import held, masks, recovery, tree, verify
from cowfs.engine.through.files import Files
from cowfs.engine.through.naming import Naming
from cowfs.engine.through.outside import ThroughOutside
from cowfs.engine.through.parts import Parts
from cowfs.engine.through.past import Past
from cowfs.engine.through.plan import Plan, Policy
from cowfs.engine.through.reclaim import Reclaimer
from cowfs.engine.through.records import MASKS, Mask, Rewind
from cowfs.engine.through.resolver import Resolver
from cowfs.engine.through.rewind import Rewinder
from cowfs.engine.through.survey import Survey
from cowfs.engine.timeline import Point, Retired
from cowfs.engine.trees import Comparison, Tree
from cowfs.results import Problem
from cowfs.store.stamps import Draft, stamp_of
from cowfs.store.store import Store
from cowfs.store.table import one


class ThroughEngine(Engine):
    naming: Naming
    files: Files

    def __init__(
        self,
        project: str,
        store: str,
        conventions: Conventions,
        *,
        create: bool = False,
        terms: Terms = DEFAULT,
    ) -> None:
        root_fd = entries.open_root(project)
        with contextlib.ExitStack() as opening, contextlib.ExitStack() as always:
            always.callback(entries.close, root_fd)
            opened = Store(store, create=create, strict=terms.strict)
            opening.callback(opened.close)
            opened.journal.may_close_clean = False
            fd = entries.reopen(root_fd, entries.LOCATE)
            self.parts = parts = Parts(fd, opened, conventions, terms)
            opening.callback(parts.unflushed.close)
            opening.callback(parts.descriptors.close_all)
            super().__init__(parts)
            self.naming, self.files = Naming(parts), Files(parts)
            self.outside = ThroughOutside(parts)
            self._history = reclaimer = Reclaimer(parts)
            self._rewinder = Rewinder(parts, reclaimer, self._landmark)
            with self:
                self._begin()
                self._recover()
                with self._finishing_verbs():
                    self._rewinder.resume()
            opening.pop_all()

    def _recover(self) -> None:
        parts = self.parts
        if self.store.outlived_boot:
            if self._may_have_lost_records():
                held.set_aside_unclaimed(parts)
                self._rewinder.distrust()
            recovery.recover_from_power_cut(parts)
        recovery.recover(parts)
        if self.store.was_open:  # What a killed process saved may still be waiting for its barrier.
            self.store.saved.doubt(self.timeline.epoch)
            parts.barriers.owe()
        self._end_recovery()

    def flush(self) -> None:
        if self.barriers.strict:
            self.parts.unflushed.flush_project(Resolver(self.parts).node)
            self._tidy()

    def _flush_verbs(self) -> None:
        self.parts.unflushed.flush_project(Resolver(self.parts).node)

    def _sealing(self) -> Iterator[None]:
        return held.sealing(self.parts)

    def lookup(self, directory: Node, name: bytes) -> Named | None:
        found = self._live.lookup(directory, name)
        return found and (found[0], self._live.shown(*found))

    def lend_draft(self, node: Node, status: Status, maker: int) -> None:
        if node.watched and not status.st_mode & PRIVILEGES and node.access == WRITE:
            parts, entry = self.parts, self.log.leave_room()
            draft = Draft(entry, status.st_uid, status.st_gid, 0, status.st_mode, 0, 0, 0)
            until = parts.leases.deadline if parts.barriers.strict else UNLIMITED
            parts.loans.as_draft(node, stamp_of(status), draft, maker, until)

    def status(self, node: Node) -> Status:
        return self._live.shown(node, self._live.refresh(node))

    def names(self, directory: Node) -> list[bytes]:
        if directory.parent is None and directory is not self.root:
            return []
        return self._live.names(directory)

    def commit(self, message: bytes | None, pid: int) -> None:
        """The instant of commit is this one transaction, whatever is pending."""
        self.flush()
        landmark = self._landmark()
        self.log.add("commit", pid, message)
        self.timeline.commit(landmark)
        self.parts.reserve.reset()
        self._history.schedule()
        self.save()

    def past(self, point: Point) -> Past:
        return Past(self.parts, Resolver(self.parts), point)

    def tree(self) -> Tree:
        return tree.ThroughTree(self.parts, Resolver(self.parts))

    def compare(self, start: Point | Past, end: Point | None = None) -> Comparison:
        return tree.compare(
            self.parts, self.past(start) if isinstance(start, Point) else start, end
        )

    def survey(self, past: Past) -> Survey:
        return Survey(self.parts, past)

    def plan(self, survey: Survey, policy: Policy) -> Plan:
        return Plan(self.parts, survey, policy)

    def rewind(
        self, past: Past, plan: Plan, pid: int, mask: Mask | None = None, path: bytes | None = None
    ) -> None:
        self._carry_out(past, plan, Rewind("abort", past.point, past.point, pid, True, mask, path))

    def _carry_out(self, past: Past, plan: Plan, rewind: Rewind) -> None:
        self._history.schedule()
        try:
            self._rewinder.rewind(past, plan, replace(rewind, stop=past.stop))
        finally:
            self.descriptors.close_writable()

    def narrowed(self, point: Point, selection: Selection) -> tuple[Past, Mask]:
        """For an abort of the selection alone."""
        past = self.past(point)
        mask = masks.mask_of(past, selection, commits=False)
        masks.narrow(past, selection, mask)
        return past, mask

    def commit_some(
        self, selection: Selection, message: bytes | None, path: bytes, pid: int
    ) -> None:
        """One transaction, like any commit."""
        past = self.past(self.timeline.baseline)
        mask, began = masks.mask_of(past, selection, commits=True), self.begin_verb()
        masks.trace_the_rest(self.parts, past, selection)
        self.store.journal.put(MASKS, one(began.epoch), replace(mask, landmark=began.landmark))
        self.log_verb("commit", pid, path, message)
        self.timeline.settle("commit", began)

    def own_changes(self, retired: Retired, *, and_later: bool = False) -> Past:
        """The project without what a verb did to it; for a commit, without what it committed."""
        assert retired.prior is not None
        start = retired.prior.began or retired.prior.baseline
        stop = (self.timeline.epoch if and_later else retired.last) + 1
        return Past(self.parts, Resolver(self.parts), start, stop, verbatim=True)

    def changes_after(self, retired: Retired) -> Past:
        start = replace(self.timeline.baseline, epoch=retired.last + 1)
        return Past(self.parts, Resolver(self.parts), start, verbatim=True)

    def undo(self, verbs: list[Retired], steps: tuple[Past, Plan] | None, pid: int) -> None:
        """Without steps, the verb was a commit, which left the project alone."""
        if steps is None:
            self.flush()
            self._rewinder.reinstate(verbs, pid)
        else:
            point = steps[0].point
            self._carry_out(*steps, Rewind("undo", point, point, pid, verbs=verbs))

    def revert(self, commit: Retired, past: Past, plan: Plan, pid: int) -> None:
        """Take a commit's changes out of the project again, and commit that."""
        self._carry_out(past, plan, Rewind("revert", past.point, past.point, pid, verbs=[commit]))

    def restart(self) -> None:
        """With nothing pending: take the project as it is now for the baseline."""
        self.timeline.start(self._landmark())

    def verify(self) -> list[Problem]:
        return verify.verify(self.parts)

    def _landmark(self) -> bytes | None:
        return self.parts.conventions.landmark(self.tree())

    def _catch_up(self) -> None:
        if self.parts.frozen:
            self._rewinder.resume()

    def _tidy(self) -> None:
        if self._live.true_modes:
            self.parts.easing.restore()

    def _release(self) -> None:
        with contextlib.suppress(OSError):
            self.parts.unflushed.before_barrier()
        self.parts.unflushed.close()
