"""Commit, abort and undo in a through view."""

import os

from cowfs.engine.conventions import Conventions
from cowfs.engine.through.engine import ThroughEngine
from cowfs.engine.timeline import Affected, Point, Purport, Retired
from cowfs.results import Aborted, Committed
from cowfs.review import aborting, undoing
from cowfs.review.changes import differences
from cowfs.review.choosing import Choice
from cowfs.review.orders import AbortOrder, CommitOrder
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

    def _undo(
        self, verbs: list[Retired], affected: list[Affected], *, dry_run: bool, pid: int
    ) -> None:
        steps = None
        if verbs[0].kind == "abort":
            steps = undoing.plan_undo(self._engine, verbs[0], "abort", self._conventions)
        if not dry_run:
            self._engine.undo(verbs, steps, pid)
