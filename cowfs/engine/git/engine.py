"""The engine of a git view."""

import contextlib

from cowfs.engine.conventions import Conventions
from cowfs.engine.git import trees, verify
from cowfs.engine.git.album import Album
from cowfs.engine.git.archive import Saved
from cowfs.engine.git.parts import Parts
from cowfs.engine.git.reclaim import Reclaimer
from cowfs.engine.git.records import SETTLED, Restore, Settled
from cowfs.engine.git.rewind import Rewinder
from cowfs.engine.git.snapshots import Snapshot
from cowfs.engine.outside import Outside
from cowfs.engine.scanning.direct import DirectEngine
from cowfs.engine.terms import DEFAULT, Terms
from cowfs.engine.timeline import Point, Retired
from cowfs.engine.trees import Comparison
from cowfs.errors import Error
from cowfs.results import Problem
from cowfs.store.store import Store
from cowfs.store.table import one


class GitEngine(DirectEngine):
    def __init__(
        self,
        project: str,
        store: str,
        conventions: Conventions,
        *,
        create: bool = False,
        terms: Terms = DEFAULT,
    ) -> None:
        with contextlib.ExitStack() as opening:
            opened = Store(store, create=create)
            opening.callback(opened.close)
            self._parts = parts = Parts(project, opened, conventions, terms, create=create)
            opening.callback(parts.opened.close)
            opening.callback(parts.descriptors.close_all)
            super().__init__(parts, parts.project)
            self.outside = Outside(parts)
            self.album = Album(parts)
            self._history = Reclaimer(parts)
            self._rewinder = Rewinder(parts, self.album, self._landmark)
            self._recorded: tuple[Snapshot, Saved] | None = None
            with self:
                parts.project.release()  # A killed process may have left modes eased.
                self._begin()
                self._end_recovery()
            opening.pop_all()

    def _begin(self) -> None:
        if not self.timeline.epoch:
            self.record()
            self.timeline.start(self._landmark())
            self._pin()
            self.store.journal.fold()

    def _may_have_lost_records(self) -> bool:
        return False  # No change to the project depends on one that is not on the disk.

    def record(self, *, within_quota: bool = False) -> Snapshot:
        """Save the project. Until the lock is let go, that is what counts as the present."""
        if self._recorded is None:
            with contextlib.suppress(Error, OSError):  # Many packs are only slower.
                self._parts.shadow.consolidate()
            self._recorded = self.album.record(within_quota=within_quota)
        return self._recorded[0]

    def present(self) -> Snapshot:
        return self.album.look() if self._recorded is None else self._recorded[0]

    def _saved(self) -> Saved:
        assert self._recorded is not None
        return self._recorded[1]

    def _pin(self) -> None:
        self.album.pin(self._saved())

    def checkpoint(self, name: bytes | None, op: str, pid: int, detail: bytes | None) -> Point:
        self.record(within_quota=True)
        point = super().checkpoint(name, op, pid, detail)
        self._pin()
        return point

    def is_at(self, point_id: int) -> bool:
        return False  # Only a scan can tell.

    def begin_verb(self) -> Point:
        self.record()
        point = super().begin_verb()
        self._pin()
        return point

    def commit(self, message: bytes | None, pid: int) -> None:
        """The instant of commit is this one transaction."""
        self.record()
        landmark = self._landmark()
        self.log_verb("commit", pid, None, message)
        self.timeline.commit(landmark)
        self._pin()

    def commit_some(
        self, donor: Snapshot, paths: list[bytes], named: bytes, message: bytes | None, pid: int
    ) -> None:
        """Every checkpoint gets these paths as `donor` has them."""
        settled = Settled(self.timeline.baseline.epoch, self.album.save(donor), paths)
        began = self.begin_verb()
        self.store.journal.put(SETTLED, one(began.epoch), settled)
        self.log_verb("commit", pid, named, message)
        self.timeline.settle("commit", began)

    def prepare_restore(self, target: Snapshot, pid: int) -> Restore:
        """All that can fail before an abort or an undo takes place. `target` is made of saved
        snapshots, one of them the present."""
        self._rewinder.require_sound(self.record(), target)
        saved, began = self.album.save(target), self.begin_verb()
        self.save()
        return Restore(self._saved(), saved, began, pid)

    def restore(self, record: Restore, target: Snapshot) -> list[bytes]:
        """Returns the paths that were kept, since they were written meanwhile."""
        source, self._recorded = self.record(), None
        try:
            return self._rewinder.carry_out(record, source, target)
        finally:
            self._history.restart()

    def undo_commit(self, verbs: list[Retired], pid: int) -> None:
        self._rewinder.reinstate(verbs, pid)
        self._history.restart()

    def compare(self, start: Point, end: Point | None = None) -> Comparison:
        if end is not None:
            return self.contrast(self.album.at(start), self.album.at(end), is_saved=True)
        return self.contrast(self.album.at(start), self.present())

    def contrast(self, old: Snapshot, new: Snapshot, *, is_saved: bool = False) -> Comparison:
        """Unless it `is_saved`, the new one is the present."""
        disk, is_saved = self.tree(), is_saved or bool(self._recorded)
        return trees.compare(old, new, disk, self._parts.contents, is_saved=is_saved)

    def verify(self) -> list[Problem]:
        return verify.verify(self._parts)

    def _landmark(self) -> bytes | None:
        return self._parts.conventions.landmark(self.tree())

    def _catch_up(self) -> None:
        if self._parts.frozen:
            self._rewinder.resume()
            self._history.restart()

    def _tidy(self) -> None:
        self._recorded = None
        self._parts.project.release()

    def _release(self) -> None:
        self._parts.opened.close()
