"""Commit, abort and undo in a private view."""

from functools import partial

from msgspec.structs import replace

from cowfs.engine.conventions import Conventions
from cowfs.engine.private.engine import PrivateEngine
from cowfs.engine.private.portion import is_linked, portion_of
from cowfs.engine.private.records import Committing, Portion, Undoing
from cowfs.engine.selection import NEW, Outline, select
from cowfs.engine.timeline import Affected, Point, Retired
from cowfs.engine.trees import Comparison
from cowfs.errors import RefusedError
from cowfs.results import Aborted, Committed
from cowfs.review import sensitive, undoing
from cowfs.review.changes import Difference, differences
from cowfs.review.choosing import Choice
from cowfs.review.orders import AbortOrder, CommitOrder, UndoOrder
from cowfs.review.private import clashing_paths, conflicts_of
from cowfs.review.settling import Settler


class PrivateSettler(Settler):
    shares_files = False

    def __init__(self, engine: PrivateEngine, conventions: Conventions, project: str) -> None:
        super().__init__(engine, conventions)
        self._engine = engine
        self._project = project

    def abort_text(self, path: bytes, text: bytes, expected: bytes, pid: int) -> None:
        self._engine.part_from_forks()
        super().abort_text(path, text, expected, pid)

    def _commit_all(self, order: CommitOrder, choice: Choice | None = None) -> Committed:
        trees = self._engine.compare(self._timeline.baseline) if choice is None else choice.trees
        found = differences(trees, self._conventions) if choice is None else choice.found
        listed = self._listed(trees, found) if choice or order.dry_run else []
        planned = Committed(self._timeline.mutations, None, changes=listed)
        return self._publish(planned, order, trees, found, None)

    def _commit_some(self, order: CommitOrder, choice: Choice) -> Committed:
        listed = self._listed(choice.trees, choice.found)
        portion = portion_of(choice.trees, choice.selection)
        planned = Committed(len(listed), None, changes=listed)
        return self._publish(planned, order, choice.trees, choice.found, portion)

    def _publish(
        self,
        planned: Committed,
        order: CommitOrder,
        trees: Comparison,
        found: list[Difference],
        portion: Portion | None,
    ) -> Committed:
        if not order.allow_sensitive and (reasons := sensitive.find(trees, found, self._project)):
            raise sensitive.refusal(reasons)
        if order.side is None and self._engine.lacks_its_inheritance():
            raise RefusedError(
                "the commit that published what this fork inherited has been undone",
                hint="commit that view again first; or publish only this fork's own changes"
                " with `cowfs commit --ours`",
            )
        if order.dry_run:
            actions, rulings = self._engine.plan(order.side, portion)
            actions.refuse_conflicts()
        else:
            self._expect(found, order.message)
            path = order.paths[0] if portion else None
            committing = Committing(order.message, order.pid, portion, path)
            actions, rulings = self._engine.commit(order.side, committing)
        return replace(
            planned,
            merged=clashing_paths(actions.merged),
            settled=conflicts_of(actions.settled),
            notices=rulings.notices,
            dry_run=order.dry_run,
        )

    def _abort(self, point: Point, order: AbortOrder, choice: Choice | None) -> Aborted:
        trees = self._engine.compare(point) if choice is None else choice.trees
        found = choice.found if choice else differences(trees, self._conventions, open_new=False)
        aborted = Aborted(None, self._listed(trees, found), [], order.dry_run)
        if order.dry_run:
            return aborted
        touched = [e.old.path for e in found if order.touch and e.old and e.kind != "metadata"]
        self._expect(found)
        if choice is None:
            self._engine.rewind(point, order.pid, touched)
        else:
            portion = portion_of(trees, choice.selection)
            self._engine.rewind_some(point, portion, order.paths[0], order.pid, touched)
        return aborted

    def _undo(self, verbs: list[Retired], affected: list[Affected], order: UndoOrder) -> None:
        verb, since = verbs[0], self._timeline.baseline
        assert verb.prior is not None
        if verb.prior.after > since.epoch:
            since = replace(since, id=-1, epoch=verb.prior.after)  # Not the baseline's id.
        trees = self._engine.compare(since)
        newer = undoing.changed_paths(trees, self._conventions)
        paths = [path for each in affected for path in (each.path, each.old_path) if path]
        # A file with several links may be one that the verb changed under another name.
        paths += [path for path in newer if is_linked(trees.new, path)]
        undoing.refuse_overlap(verb.kind, paths, newer)
        portion = portion_of(trees, select(Outline(trees), newer, NEW))
        planner = partial(undoing.plan_undo, verb="commit", conventions=self._conventions)
        self._engine.undo(Undoing(verbs, portion, order.pid), planner, dry_run=order.dry_run)
        if order.touch and verb.kind == "abort" and not order.dry_run:
            self._engine.freshen([each.path for each in affected])
