"""The verbs of a private view."""

import os
from typing import TYPE_CHECKING

from msgspec.structs import replace

from cowfs.engine.private.engine import PrivateEngine
from cowfs.engine.terms import DEFAULT, Terms
from cowfs.engine.timeline import Point
from cowfs.engine.trees import Comparison
from cowfs.results import Change, Committed, Conflict, Side, Updated
from cowfs.review.changes import differences
from cowfs.review.conventions import ToolConventions
from cowfs.review.workspace import Consent, Workspace, rendering

if TYPE_CHECKING:
    from cowfs.engine.private.publishing.actions import Clash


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
        conventions = ToolConventions()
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
            return Updated(_paths(actions.merged), _conflicts(actions.conflicts))

    def fork(self, store: str, *, uid: str, checkpoint: str | None = None, pid: int) -> None:
        with self._lasting_verb():
            self.engine.fork(
                store, uid, None if checkpoint is None else self._point(checkpoint), pid
            )

    def _start(self) -> Point:
        return self.engine.start()

    def _pending(self) -> tuple[Comparison, list[bytes]]:
        return self.engine.compare(self._timeline.baseline), []

    def _commit(
        self, planned: Committed, message: bytes | None, side: Side | None, pid: int
    ) -> Committed:
        if planned.dry_run:
            actions, rulings = self.engine.plan(side)
            actions.refuse_conflicts()
        else:
            actions, rulings = self.engine.commit(side, message, pid)
        merged, settled = _paths(actions.merged), _conflicts(actions.settled)
        return replace(planned, merged=merged, settled=settled, notices=rulings.notices)

    def _abort(
        self, point: Point, consent: Consent, pid: int | None
    ) -> tuple[list[Change], list[bytes]]:
        trees = self.engine.compare(point)
        changes = rendering(trees).changes(differences(trees, self._conventions, open_new=False))
        if pid is not None:
            self.engine.rewind(point, pid)
        return changes, []


def _paths(clashes: list["Clash"]) -> list[str]:
    return sorted({os.fsdecode(clash.path) for clash in clashes})


def _conflicts(clashes: list["Clash"]) -> list[Conflict]:
    reasons = {os.fsdecode(clash.path): clash.reason for clash in clashes}
    return [Conflict(path, reasons[path]) for path in sorted(reasons)]
