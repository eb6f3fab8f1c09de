"""Commit, abort and undo in a git view. Each makes a snapshot out of the present and another."""

import os
from collections.abc import Collection
from dataclasses import replace as amend

from msgspec.structs import replace

from cowfs.disk import clock
from cowfs.engine.conventions import Conventions
from cowfs.engine.git.engine import GitEngine
from cowfs.engine.git.snapshots import Snapshot, differing, mix, touched, unread
from cowfs.engine.selection import NEW, lies_under
from cowfs.engine.timeline import Affected, Point, Purport, Retired
from cowfs.errors import RefusedError
from cowfs.results import Aborted, Committed
from cowfs.review import aborting, heads, rewriting, strays, undoing
from cowfs.review.changes import differences
from cowfs.review.choosing import Choice, choose
from cowfs.review.orders import AbortOrder, CommitOrder, UndoOrder
from cowfs.review.settling import Settler

_NO_OUTSIDE = "a git view cannot tell outside edits from others, so --keep-outside keeps none"


class GitSettler(Settler):
    shares_files = True

    def __init__(self, engine: GitEngine, conventions: Conventions) -> None:
        super().__init__(engine, conventions)
        self._engine = engine
        self._album = engine.album

    def _present(self, *, dry_run: bool) -> Snapshot:
        return self._engine.present() if dry_run else self._engine.record()

    def _choose(self, point: Point, order: CommitOrder | AbortOrder, winner: int) -> Choice:
        """The names of one file go together, though the trees have an object for each."""
        sides = self._album.at(point), self._present(dry_run=order.dry_run)
        trees, named, linked = self._engine.contrast(*sides), order.paths, set[bytes]()
        while True:
            choice = choose(trees, self._conventions, [*named, *linked], winner, severs=False)
            paths = _paths(choice)
            more = {name for path in paths for side in sides for name in side.group(path)}
            if more <= paths | linked:
                break
            linked |= more - paths
        along = {os.fsdecode(e.latest.path) for e in choice.found if e.latest.path in linked}
        return amend(choice, completed=sorted(along.union(choice.completed)))

    def _commit_all(self, order: CommitOrder, choice: Choice | None = None) -> Committed:
        present = self._present(dry_run=order.dry_run)
        trees = self._engine.contrast(self._album.at(self._timeline.baseline), present)
        found = differences(trees, self._conventions)
        changes = self._listed(trees, found) if choice or order.dry_run else []
        if not order.dry_run:
            self._expect(found, order.message)
            if not found and self._timeline.mutations:  # Checkpoints have what came and went.
                self._timeline.expect(Purport(False, order.message), [])
            self._engine.commit(order.message, order.pid)
        return Committed(len(found), None, dry_run=order.dry_run, changes=changes)

    def _commit_some(self, order: CommitOrder, choice: Choice) -> Committed:
        changes = self._listed(choice.trees, choice.found)
        if not order.dry_run:
            self._expect(choice.found, order.message)
            self._commit_paths(self._engine.record(), _paths(choice), order)
        return Committed(len(changes), None, dry_run=order.dry_run, changes=changes)

    def _commit_paths(self, donor: Snapshot, paths: Collection[bytes], order: CommitOrder) -> None:
        self._engine.commit_some(donor, sorted(paths), order.paths[0], order.message, order.pid)

    def commit_text(self, order: CommitOrder, text: bytes, expected: bytes) -> None:
        """The file itself is not touched."""
        (path,) = order.paths
        donor, baseline = self._with_text(path, text, expected), self._timeline.baseline
        trees = self._engine.contrast(self._album.at(baseline), donor)
        choice = choose(trees, self._conventions, [path], NEW, severs=False)
        if choice.found:
            self._expect(choice.found, order.message)
            self._commit_paths(donor, _paths(choice).union(donor.group(path)), order)

    def abort_text(self, path: bytes, text: bytes, expected: bytes, pid: int) -> None:
        target = self._with_text(path, text, expected)
        if text != expected:
            record = self._engine.prepare_restore(target, pid)
            self._timeline.expect(Purport(idle=False), [Affected(path, "modified", "file", None)])
            if self._engine.restore(replace(record, named=path), target):
                raise rewriting.changed(path)

    def _with_text(self, path: bytes, text: bytes, expected: bytes) -> Snapshot:
        present = self._engine.record()
        rewriting.require(self._engine.contrast(present, present).new, path, text, expected)
        if path not in present.entries:
            raise RefusedError("a git view leaves the project's .git alone")
        return self._album.with_text(present, path, text)

    def _abort(self, point: Point, order: AbortOrder, choice: Choice | None) -> Aborted:
        engine = self._engine
        past, present = self._album.at(point), self._present(dry_run=order.dry_run)
        trees, paths = engine.contrast(past, present), differing(past, present)
        if choice is None:
            found = differences(trees, self._conventions, open_new=False)
        else:
            trees, found, paths = choice.trees, choice.found, paths & _paths(choice)
        moved = heads.moved(trees, point, paths, self._conventions) if found else []
        if moved and not order.force and not order.keep_outside:
            raise heads.refusal(moved)
        astray = strays.find(past, present, paths, point.time)
        spared, closed = [*moved, *astray], unread(paths, past, present)
        paths = {path for path in paths - closed if not lies_under(path, spared)}
        kept = [path for path in closed if path.rpartition(b"/")[0] not in closed]
        kept += [path for path in spared if path in present.entries]
        found = aborting.without_kept(found, kept)
        changes = self._listed(trees, found)
        if not order.dry_run:
            target = self._touched(mix(present, past, paths), present, order)
            record = replace(engine.prepare_restore(target, order.pid), point=point)
            if choice is not None:
                record = replace(record, paths=sorted(paths), named=order.paths[0])
            self._expect(found)
            kept += (late := engine.restore(record, target))
            done = {each.latest.path for each in aborting.without_kept(found, late)}
            changes = [each for each in changes if not late or os.fsencode(each.path) in done]
        notices = [*map(heads.notice, moved), *map(strays.notice, astray)]
        notices += [_NO_OUTSIDE] if order.keep_outside else []
        return Aborted(None, changes, sorted(map(os.fsdecode, kept)), order.dry_run, notices)

    def _undo(self, verbs: list[Retired], affected: list[Affected], order: UndoOrder) -> int | None:
        engine, prior, checkpoint = self._engine, verbs[0].prior, None
        if verbs[0].kind == "commit":
            if not order.dry_run:
                engine.undo_commit(verbs, order.pid)
            return None
        assert prior is not None
        assert prior.began is not None
        before, after = self._album.start_of(prior.began.epoch), self._album.start_of(prior.after)
        present = self._present(dry_run=order.dry_run)
        try:
            paths = self._undoable_paths(before, after, present)
        except RefusedError as refusal:
            refusal.hint = undoing.FORCE
            if not order.force:
                raise
            paths = differing(present, before)
            astray = strays.find(before, present, paths, prior.began.time)
            paths = {path for path in paths if not lies_under(path, astray)}
            if not order.dry_run:
                checkpoint = engine.checkpoint(None, "checkpoint", order.pid, None).id
        if not order.dry_run:
            target = mix(present, before, paths - unread(paths, before, present))
            target = self._touched(target, present, order)
            engine.restore(replace(engine.prepare_restore(target, order.pid), verbs=verbs), target)
        return checkpoint

    def _undoable_paths(self, before: Snapshot, after: Snapshot, present: Snapshot) -> set[bytes]:
        """Those that an abort changed on its way from one to the other."""
        contrast, conventions = self._engine.contrast, self._conventions
        taken_back = differences(
            contrast(after, before, is_saved=True), conventions, open_new=False
        )
        affected = (side.path for each in taken_back for side in (each.old, each.new) if side)
        newer = undoing.changed_paths(contrast(after, present), conventions)
        undoing.refuse_overlap("abort", affected, newer)
        # Where the abort only set a time back, a newer edit is no obstacle, and stays.
        return {path for path in differing(before, after) if not lies_under(path, newer)}

    @staticmethod
    def _touched(target: Snapshot, present: Snapshot, order: AbortOrder | UndoOrder) -> Snapshot:
        return touched(target, present, clock.now()) if order.touch else target


def _paths(choice: Choice) -> set[bytes]:
    outline = choice.selection.outline
    return {path for name in choice.selection.names for path in outline.paths(name)}
