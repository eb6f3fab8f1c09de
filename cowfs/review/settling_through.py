"""Commit, abort and undo in a through view."""

import os

from cowfs.engine.conventions import Conventions
from cowfs.engine.through.engine import ThroughEngine
from cowfs.engine.timeline import Affected, Point, Purport, Retired
from cowfs.errors import OutsideEditError, RefusedError
from cowfs.results import Aborted, Committed
from cowfs.review import aborting, undoing
from cowfs.review.changes import differences
from cowfs.review.choosing import Choice
from cowfs.review.orders import AbortOrder, CommitOrder, UndoOrder
from cowfs.review.settling import Settler


class ThroughSettler(Settler):
    shares_files = True

    def __init__(self, engine: ThroughEngine, conventions: Conventions) -> None:
        super().__init__(engine, conventions)
        self._engine = engine

    def _commit_all(self, order: CommitOrder, choice: Choice | None = None) -> Committed:
        """Unless it is asked to, it does not even look at the changes."""
        mutations, changes = self._timeline.mutations, []
        if choice is not None:
            changes = self._listed(choice.trees, choice.found)
        elif order.dry_run:
            trees = self._engine.compare(self._timeline.baseline)
            changes = self._listed(trees, differences(trees, self._conventions))
        if not order.dry_run:
            if choice is None:
                self._timeline.expect(Purport(not mutations, order.message), [])
            else:
                self._expect(choice.found, order.message)
            self._engine.commit(order.message, order.pid)
        return Committed(mutations, None, dry_run=order.dry_run, changes=changes)

    def _commit_some(self, order: CommitOrder, choice: Choice) -> Committed:
        changes = self._listed(choice.trees, choice.found)
        if not order.dry_run:
            self._expect(choice.found, order.message)
            self._engine.commit_some(choice.selection, order.message, order.paths[0], order.pid)
        return Committed(len(changes), None, dry_run=order.dry_run, changes=changes)

    def _abort(self, point: Point, order: AbortOrder, choice: Choice | None) -> Aborted:
        engine = self._engine
        if choice is not None and choice.backups:  # A dry run, which cannot be planned unsevered.
            if not order.force and not order.keep_outside:
                self._refuse_tainted([each.latest.path for each in choice.found])
            return Aborted(None, self._listed(choice.trees, choice.found), [], dry_run=True)
        if choice is None:
            past, mask = engine.past(point), None
            trees = engine.compare(past)
            found = differences(trees, self._conventions, open_new=False)
        else:
            past, mask = engine.narrowed(point, choice.selection)
            trees, found = choice.trees, choice.found
        outlook = aborting.look_ahead(engine, past, trees, self._conventions)
        plan = aborting.plan_abort(engine, outlook, order)
        kept = plan.kept()
        found = aborting.without_kept(found, kept)
        changes = self._listed(trees, found)
        if not order.dry_run:
            self._expect(found)
            engine.rewind(past, plan, order.pid, mask, order.paths[0] if mask else None)
        return Aborted(None, changes, [os.fsdecode(path) for path in kept], order.dry_run)

    def _refuse_tainted(self, paths: list[bytes]) -> None:
        past = self._engine.past(self._timeline.baseline)
        if tainted := set(self._engine.survey(past).tainted()).intersection(paths):
            raise OutsideEditError(
                "also edited outside this view, so it can only be settled as a whole:",
                paths=sorted(map(os.fsdecode, tainted)),
            )

    def _undo(self, verbs: list[Retired], affected: list[Affected], order: UndoOrder) -> int | None:
        engine, steps, checkpoint = self._engine, None, None
        if verbs[0].kind == "abort":
            try:
                steps = undoing.plan_undo(
                    engine, verbs[0], "abort", self._conventions, touch=order.touch
                )
            except RefusedError as refusal:
                refusal.hint = undoing.FORCE
                if not order.force:
                    raise
                if not order.dry_run:
                    checkpoint = engine.checkpoint(None, "checkpoint", order.pid, None).id
                steps = undoing.plan_forced(engine, verbs[0], self._conventions, touch=order.touch)
        if not order.dry_run:
            engine.undo(verbs, steps, order.pid)
        return checkpoint
