"""Commit, abort and undo, as far as they are the same in every mode."""

import os
from abc import ABC, abstractmethod

from msgspec.structs import replace

from cowfs.engine.conventions import Conventions
from cowfs.engine.engine import Engine
from cowfs.engine.selection import NEW, OLD
from cowfs.engine.timeline import Affected, Point, Purport, Retired
from cowfs.engine.trees import Comparison
from cowfs.results import Aborted, Change, Committed, Undone
from cowfs.review import rewriting
from cowfs.review.changes import Difference
from cowfs.review.choosing import Choice, choose
from cowfs.review.orders import AbortOrder, CommitOrder, UndoOrder
from cowfs.review.queries import rendering
from cowfs.review.severing import sever
from cowfs.review.texts import decoded


class Settler(ABC):
    """The caller holds the engine's lock."""

    shares_files: bool
    """The view's files are the project's."""

    def __init__(self, engine: Engine, conventions: Conventions) -> None:
        self._common = engine
        self._conventions = conventions
        self._timeline = engine.timeline

    def commit(self, order: CommitOrder) -> Committed:
        if not order.paths:
            return self._commit_all(order)
        choice = self._choose(self._timeline.baseline, order, NEW)
        if not choice.found:
            return Committed(0, None, dry_run=order.dry_run)
        if choice.is_everything:
            committed = self._commit_all(replace(order, paths=[]), choice)
        else:
            committed = self._commit_some(order, choice)
        return committed if not choice.completed else replace(committed, completed=choice.completed)

    def abort(self, point: Point, order: AbortOrder) -> Aborted:
        if not order.paths:
            return self._abort(point, order, None)
        choice = self._choose(point, order, OLD)
        if not choice.found:
            return Aborted(None, [], [], order.dry_run)
        aborted = self._abort(point, order, choice)
        review = self._timeline.state.review
        if choice.is_everything and review and review.checkpoint == point.id and not order.dry_run:
            self._timeline.set_review(None)
        return replace(aborted, completed=choice.completed)

    def commit_text(self, order: CommitOrder, text: bytes, expected: bytes) -> None:
        """For a moment the view has `text`, which is then committed like any change."""
        engine, (path,) = self._common, order.paths
        rewriting.require(engine.tree(), path, text, expected)
        self._refuse_tainted([path])
        rewriting.begin(engine, path, expected, order.pid, text)
        try:
            rewriting.write(engine, path, text, order.pid)
            choice = self._choose(self._timeline.baseline, order, NEW)
            if choice.found:
                self._commit_some(order, choice)
        finally:
            self.finish_rewrite()

    def abort_text(self, path: bytes, text: bytes, expected: bytes, pid: int) -> None:
        rewriting.require(self._common.tree(), path, text, expected)
        self._refuse_tainted([path])
        if text != expected:
            self._timeline.expect(Purport(idle=False), [Affected(path, "modified", "file", None)])
            rewriting.begin(self._common, path, text, pid, None)
            self.finish_rewrite()

    def finish_rewrite(self) -> None:
        rewriting.finish(self._common, shares_files=self.shares_files)

    def undo(self, order: UndoOrder) -> Undone:
        verbs = self._timeline.undoable()
        if not verbs or (prior := verbs[0].prior) is None:
            return Undone(dry_run=order.dry_run)
        affected = self._timeline.affected(verbs[0])
        checkpoint = self._undo(verbs, affected, order)
        changes = [
            Change(os.fsdecode(each.path or b"."), each.change, each.type, decoded(each.old_path))
            for each in affected
        ]
        message = decoded(prior.purport.message)
        return Undone(
            verbs[0].kind, verbs[0].time / 1e9, message, changes, order.dry_run, checkpoint
        )

    def _choose(self, point: Point, order: CommitOrder | AbortOrder, winner: int) -> Choice:
        engine = self._common
        choice = choose(engine.compare(point), self._conventions, order.paths, winner, severs=True)
        if order.dry_run or not choice.backups:
            return choice
        self._refuse_tainted(choice.backups)
        for path in choice.backups:
            sever(engine, path, order.pid)
        return choose(engine.compare(point), self._conventions, order.paths, winner, severs=False)

    def _refuse_tainted(self, paths: list[bytes]) -> None:  # noqa: B027
        """Before these are written anew, which would make an outside edit pass for the view's."""

    def _expect(self, found: list[Difference], message: bytes | None = None) -> None:
        """Note what the verb in hand settles, for undo."""
        whole = {
            (each.latest.path, each.kind)
            for each in found
            if each.type == "directory" and each.kind in ("added", "deleted")
        }
        affected = [
            Affected(
                each.latest.path,
                each.kind,
                each.type,
                each.old.path if each.old and each.kind == "renamed" else None,
            )
            for each in found
            if (each.latest.path.rpartition(b"/")[0], each.kind) not in whole
        ]
        self._timeline.expect(Purport(not found, message), affected)

    @staticmethod
    def _listed(trees: Comparison, found: list[Difference]) -> list[Change]:
        return rendering(trees).changes(found)

    @abstractmethod
    def _commit_all(self, order: CommitOrder, choice: Choice | None = None) -> Committed:
        """`choice` is given where the paths that were named turned out to be everything."""

    @abstractmethod
    def _commit_some(self, order: CommitOrder, choice: Choice) -> Committed: ...

    @abstractmethod
    def _abort(self, point: Point, order: AbortOrder, choice: Choice | None) -> Aborted: ...

    @abstractmethod
    def _undo(self, verbs: list[Retired], affected: list[Affected], order: UndoOrder) -> int | None:
        """Returns the checkpoint that has what a forced undo displaced."""
