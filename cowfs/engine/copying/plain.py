"""The working copy as an engine for the file tools, which work in it as any program does."""

from cowfs.engine.parts import CommonParts
from cowfs.engine.scanning.direct import DirectEngine, live_in
from cowfs.engine.scanning.folder import Folder
from cowfs.engine.timeline import Point
from cowfs.engine.trees import Comparison
from cowfs.results import Problem


class PlainCopy(DirectEngine):
    """It has the view's rules, log and journal, and lives while the view's lock is held."""

    def __init__(self, view: CommonParts, folder: Folder) -> None:
        parts = CommonParts(view.store, view.conventions, view.terms, lambda _: None)
        parts.log, parts.timeline = view.log, view.timeline
        parts.live = live_in(folder, parts)
        super().__init__(parts, folder)

    def close(self) -> None:
        self.descriptors.close_all()

    def compare(self, start: Point, end: Point | None = None) -> Comparison:
        raise TypeError("only the view has a history")

    def verify(self) -> list[Problem]:
        raise TypeError("only the view has a store")

    def _catch_up(self) -> None:
        """The view has done that."""

    def _tidy(self) -> None:
        """`close` does that."""

    def _release(self) -> None:
        """The store is the view's."""
