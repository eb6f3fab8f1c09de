"""An abort or an undo, all or nothing.

1. The project is saved as the *source*, and what it is to become as the *target*.
2. A Restore record is synced. That is the instant of the verb: the next one sees it through.
3. The project is restored. If that fails, the record is turned round and the source is restored.
4. One transaction moves the timeline and deletes the record.
"""

import contextlib
import os
import stat
from collections.abc import Callable

from msgspec.structs import replace

from cowfs.disk import entries
from cowfs.engine.git import restore
from cowfs.engine.git.album import Album
from cowfs.engine.git.parts import Parts
from cowfs.engine.git.records import RESTORE, SETTLED, Restore, Settled
from cowfs.engine.git.snapshots import Entry, Snapshot, differing, mix, parent, unread
from cowfs.engine.timeline import Purport, Retired
from cowfs.errors import DamagedStoreError, Error
from cowfs.store.table import one


class Rewinder:
    def __init__(self, parts: Parts, album: Album, landmark: Callable[[], bytes | None]) -> None:
        self._parts = parts
        self._journal = parts.journal
        self._album = album
        self._landmark = landmark
        parts.frozen = self._journal.get(RESTORE, b"") is not None

    def require_sound(self, source: Snapshot, target: Snapshot) -> None:
        """Every blob that is about to be restored, or to become some bytes' only copy."""
        self._journal.verify_once()
        shadow, damaged, checked = self._parts.shadow, [], set[bytes]()
        for path in self._parts.progress.over("checking", differing(source, target)):
            old, new = (
                {piece.blob for piece in (entry and entry.pieces) or ()}
                for entry in (source.get(path), target.get(path))
            )
            try:
                for blob in (old | new) - checked - shadow.fresh:
                    shadow.read(blob)
                    checked.add(blob)
            except DamagedStoreError:
                damaged.append(os.fsdecode(path))
        if damaged:
            raise DamagedStoreError(
                f"the store is damaged: {shadow.path} has lost what it saved of:",
                paths=sorted(damaged),
                hint="nothing was changed; name the other paths to rewind only those",
                file=shadow.path,
            )

    def carry_out(self, record: Restore, source: Snapshot, target: Snapshot) -> list[bytes]:
        """Returns the paths that were kept. Raises with the project as it was, unless not even
        that could be brought about."""
        self._journal.put(RESTORE, b"", record)
        self._parts.frozen = True
        return self._finish(lambda: self._restore(source, target))

    def resume(self) -> None:
        """Finish what a kill or a failure left unfinished."""
        self._finish(self._restore_the_rest)

    def _current(self) -> Restore:
        record = self._journal.get(RESTORE, b"")
        assert record is not None
        return record

    def _finish(self, work: Callable[[], list[bytes]]) -> list[bytes]:
        try:
            kept = work()
        except (OSError, Error) as error:
            raise self._turn_back(error) from error
        self._conclude()
        return kept

    def _turn_back(self, cause: OSError | Error) -> Error:
        record = self._current()
        verb, reason = "undo" if record.verbs else "abort", str(cause)
        if isinstance(cause, OSError) and cause.strerror:
            where = cause.filename if isinstance(cause.filename, str) else None
            reason = f"{where}: {cause.strerror}" if where else cause.strerror
        with contextlib.suppress(OSError, Error):
            if not record.failed:
                self._journal.put(RESTORE, b"", replace(record, failed=True))
                self._restore_the_rest()
                self._conclude()
                return Error(f"the {verb} failed and was taken back: {reason}")
        return Error(
            f"an {verb} is unfinished: {reason}",
            hint="nothing is lost; remove the cause, and any cowfs command will finish it",
        )

    def _restore(self, present: Snapshot, goal: Snapshot) -> list[bytes]:
        parts = self._parts
        self._journal.sync()
        parts.descriptors.close_cached()
        stem = _stem(self._current())
        restorer = restore.Restorer(parts.project, parts.contents, parts.progress, stem, self._note)
        return restorer.run(present, goal)

    def _note(self, path: bytes) -> None:
        self._journal.put(RESTORE, b"", replace(self._current(), rewriting=path))
        self._journal.sync()

    def _restore_the_rest(self) -> list[bytes]:
        """The user may have gone on working since. Only bytes that either snapshot has saved are
        given up, and only at the paths that the verb is about."""
        record, load = self._current(), self._parts.archive.load
        source, target, present = load(record.source), load(record.target), self._album.look()
        paths, stem = differing(source, target), _stem(record)
        saved = {e.content for p in paths for e in (source.get(p), target.get(p)) if e}
        forth = restore.moves(source, target)
        back = {home: path for path, home in forth.items()}
        paths |= {restore.moved(path, renames) for path in paths for renames in (forth, back)}
        paths |= {path for path in present.entries if _is_stray(path, record)}
        paths |= {parent(path) for path in paths}
        torn = record.rewriting or b""
        ends = [source.get(restore.moved(torn, back)), target.get(restore.moved(torn, forth))]
        kept = unread(paths, present) | {
            path
            for path in paths
            if (entry := present.get(path))
            and not (entry.is_directory or entry.content in saved)
            and not path.endswith(stem + restore.DRAFT)
            and not self._is_torn(path, present, ends)
        }
        goal = mix(present, source if record.failed else target, paths - kept)
        return sorted({*kept, *self._restore(present, goal)})

    def _is_torn(self, path: bytes, present: Snapshot, ends: list[Entry | None]) -> bool:
        """Whether this is the file that was being changed in place, from one end to the other."""
        record, (one_end, other_end) = self._current(), ends
        if record.rewriting not in present.group(path) and not _is_stray(path, record):
            return False
        if not (one_end and other_end and _are_files(present.entries[path], one_end, other_end)):
            return False
        with self._parts.project.opened(path, entries.READ) as fd:
            return self._parts.contents.is_between(fd, one_end, other_end)

    def _conclude(self) -> None:
        parts, record, landmark = self._parts, self._current(), self._landmark()
        timeline = parts.timeline
        reached = record.source if record.failed else self._album.restamped(record.target)
        parts.project.release()
        self._journal.put(RESTORE, b"", None)
        if record.failed:
            timeline.expect(Purport(), [])
        else:
            if record.verbs:
                self.reinstate(record.verbs, record.pid)
            else:
                self._conclude_abort(record, landmark)
            self._album.pin(reached)
        parts.frozen = False
        self._journal.write()

    def _conclude_abort(self, record: Restore, landmark: bytes | None) -> None:
        parts, point = self._parts, record.point
        parts.log_verb("abort", record.pid, record.named, point.label if point else None)
        if point is not None and record.paths is None:
            parts.timeline.rewound(point, landmark, record.began)
            return
        if point is not None and record.paths is not None:
            settled = Settled(point.epoch, record.target, record.paths)
            self._journal.put(SETTLED, one(parts.timeline.epoch), settled)
        parts.timeline.settle("abort", record.began)

    def reinstate(self, verbs: list[Retired], pid: int) -> None:
        """The project is as it was before these verbs."""
        parts = self._parts
        self._journal.put(SETTLED, one(verbs[0].last), None)
        parts.timeline.reinstate(verbs, keep_newer_points=True)
        parts.timeline.advance()
        parts.log_verb("undo", pid, None, verbs[0].kind.encode())


def _stem(record: Restore) -> bytes:
    return b".cowfs-%x" % record.began.time


def _is_stray(path: bytes, record: Restore) -> bool:
    return path.rpartition(b"/")[2].startswith(_stem(record))


def _are_files(*found: Entry) -> bool:
    return all(stat.S_ISREG(each.mode) for each in found)
