"""The verbs of a through view."""

from cowfs.engine.terms import DEFAULT, Terms
from cowfs.engine.through.engine import ThroughEngine
from cowfs.engine.timeline import Point
from cowfs.engine.trees import Comparison
from cowfs.errors import UsageError
from cowfs.results import Change, Committed, Side, Updated
from cowfs.review import aborting
from cowfs.review.changes import differences
from cowfs.review.conventions import ToolConventions
from cowfs.review.workspace import Consent, Workspace, rendering


class ThroughWorkspace(Workspace):
    engine: ThroughEngine

    def __init__(
        self, project: str, store: str, *, create: bool = False, terms: Terms = DEFAULT
    ) -> None:
        conventions = ToolConventions()
        engine = ThroughEngine(project, store, conventions, create=create, terms=terms)
        super().__init__(project, engine, conventions)

    def update(self, *, pid: int) -> Updated:
        return Updated([], [])  # The view is the project, so it is never behind.

    def fork(self, store: str, *, uid: str, checkpoint: str | None = None, pid: int) -> None:
        raise UsageError(
            "only a private view can be forked",
            hint="a through view's changes are in the project, so any private view shows them",
        )

    def _pending(self) -> tuple[Comparison, list[bytes]]:
        past = self.engine.past(self._timeline.baseline)
        trees = self.engine.compare(past)
        return trees, aborting.look_ahead(self.engine, past, trees, self._conventions).tainted

    def _commit(
        self, planned: Committed, message: bytes | None, side: Side | None, pid: int
    ) -> Committed:
        if not planned.dry_run:
            self.engine.commit(message, pid)
        return planned

    def _abort(
        self, point: Point, consent: Consent, pid: int | None
    ) -> tuple[list[Change], list[bytes]]:
        past = self.engine.past(point)
        trees = self.engine.compare(past)
        outlook = aborting.look_ahead(self.engine, past, trees, self._conventions)
        plan = aborting.plan_abort(self.engine, outlook, consent)
        kept = plan.kept()
        found = differences(trees, self._conventions, open_new=False)
        changes = rendering(trees).changes(aborting.without_kept(found, kept))
        if pid is not None:
            self.engine.rewind(past, plan, pid)
        return changes, kept
