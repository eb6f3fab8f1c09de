"""The verbs of a through view."""

from typing import TYPE_CHECKING

from cowfs.engine.terms import DEFAULT, Terms
from cowfs.engine.through.engine import ThroughEngine
from cowfs.engine.trees import Comparison
from cowfs.errors import UsageError
from cowfs.results import Updated
from cowfs.review import aborting
from cowfs.review.conventions import ToolConventions
from cowfs.review.workspace import Workspace

if TYPE_CHECKING:
    from cowfs.review.settling import Settler


class ThroughWorkspace(Workspace):
    engine: ThroughEngine

    def __init__(
        self, project: str, store: str, *, create: bool = False, terms: Terms = DEFAULT
    ) -> None:
        conventions = ToolConventions(terms.volatile)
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

    def _make_settler(self) -> "Settler":
        from cowfs.review.settling_through import ThroughSettler

        return ThroughSettler(self.engine, self._conventions)
