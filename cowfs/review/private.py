"""The verbs of a private view."""

import os
from typing import TYPE_CHECKING

from cowfs.engine.private.engine import PrivateEngine
from cowfs.engine.terms import DEFAULT, Terms
from cowfs.engine.timeline import Point
from cowfs.engine.trees import Comparison
from cowfs.results import Conflict, Updated
from cowfs.review.conventions import ToolConventions
from cowfs.review.workspace import Workspace

if TYPE_CHECKING:
    from cowfs.engine.private.publishing.actions import Clash
    from cowfs.review.settling import Settler


class PrivateWorkspace(Workspace):
    """`commons` is shared by the project's private views, among which `uid` tells this one."""

    engine: PrivateEngine

    def __init__(
        self,
        project: str,
        store: str,
        *,
        commons: str,
        uid: str,
        name: str,
        create: bool = False,
        terms: Terms = DEFAULT,
    ) -> None:
        conventions = ToolConventions(terms.volatile)
        engine = PrivateEngine(
            project,
            store,
            conventions,
            commons=commons,
            uid=uid,
            name=name,
            create=create,
            terms=terms,
        )
        super().__init__(project, engine, conventions)

    def update(self, *, pid: int) -> Updated:
        with self._lasting_verb():
            actions = self.engine.update(pid)
            return Updated(clashing_paths(actions.merged), conflicts_of(actions.conflicts))

    def fork(self, store: str, *, uid: str, checkpoint: str | None = None, pid: int) -> None:
        with self._lasting_verb():
            self.engine.fork(
                store, uid, None if checkpoint is None else self._point(checkpoint), pid
            )

    def _start(self) -> Point:
        return self.engine.start()

    def _pending(self) -> tuple[Comparison, list[bytes]]:
        return self.engine.compare(self._timeline.baseline), []

    def _make_settler(self) -> "Settler":
        from cowfs.review.settling_private import PrivateSettler

        return PrivateSettler(self.engine, self._conventions, self._project)


def clashing_paths(clashes: list["Clash"]) -> list[str]:
    return sorted({os.fsdecode(clash.path) for clash in clashes})


def conflicts_of(clashes: list["Clash"]) -> list[Conflict]:
    reasons = {os.fsdecode(clash.path): clash.reason for clash in clashes}
    return [Conflict(path, reasons[path]) for path in sorted(reasons)]
