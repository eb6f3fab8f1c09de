"""The snapshots of a view: taking and saving them, and finding the one of a checkpoint."""

import contextlib
import errno
import stat

from msgspec.structs import replace

from cowfs.disk import clock
from cowfs.engine.git import contents
from cowfs.engine.git.archive import Saved
from cowfs.engine.git.capture import capture
from cowfs.engine.git.parts import Parts
from cowfs.engine.git.records import LATEST, SETTLED, STARTS, Start
from cowfs.engine.git.snapshots import Entry, Piece, Snapshot, differing, mix
from cowfs.engine.log import making
from cowfs.engine.timeline import Point
from cowfs.errors import Error
from cowfs.results import SCANNED
from cowfs.store.stamps import time_of
from cowfs.store.table import one


class Album:
    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._journal = parts.journal
        self._shadow, self._archive = parts.shadow, parts.archive
        parts.quota.measure = self._pending_bytes
        self._unpinned = 0

    def look(self) -> Snapshot:
        """The project now. Nothing is saved, so this works on a full disk."""
        parts = self._parts
        return capture(parts.project, self._latest(), contents.name_only, parts.progress)

    def record(self, *, within_quota: bool = False) -> tuple[Snapshot, Saved]:
        """Save the project as it is now, and log how that differs from the last time."""
        parts, before, latest = self._parts, self._latest(), self._journal.get(LATEST, b"")
        self._shadow.remove_leftovers()
        size, self._unpinned = self._shadow.size(), 0
        try:
            with self._shadow.writing():
                keep = self._charged if within_quota else self._shadow.add
                snapshot = capture(parts.project, before, keep, parts.progress)
                saved = self._archive.save(snapshot, latest.saved if latest else None)
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                raise
            raise Error(
                "no space is left, on the disk or in the view's quota, to save the project's state",
                hint="nothing was changed; `cowfs gc --all` gives up what `cowfs undo` needs",
            ) from error
        if latest is not None:
            self._log(before, snapshot)
        grown = self._shadow.size() - size + (latest.size if latest else 0)
        self._journal.put(LATEST, b"", Start(saved, grown))
        self._journal.make_room()
        return snapshot, saved

    def _charged(self, blob: bytes) -> bytes:
        before = self._shadow.written
        identity = self._shadow.add(blob)
        self._parts.quota.charge(self._shadow.written - before)
        self._unpinned += self._shadow.written - before
        return identity

    def _pending_bytes(self) -> int:
        spans = self._parts.timeline.spans(self._parts.timeline.baseline.epoch + 1)
        starts = (self._journal.scan(STARTS, one(span.start), one(span.stop)) for span in spans)
        return self._unpinned + sum(start.size for each in starts for _, start in each)

    def _log(self, before: Snapshot, after: Snapshot) -> None:
        """A scan knows neither the order of the changes nor who made them."""
        count = 0
        for path in sorted(differing(before, after)):
            for op in _operations(before.get(path), after.get(path)):
                self._parts.log.add(op, 0, SCANNED.encode(), path)
                count += 1
                if not count % 512:
                    self._journal.make_room()
        self._parts.timeline.count_mutations(count)

    def save(self, snapshot: Snapshot) -> Saved:
        """One that was made from saved ones."""
        latest = self._journal.get(LATEST, b"")
        with self._shadow.writing():
            return self._archive.save(snapshot, latest.saved if latest else None)

    def restamped(self, saved: Saved) -> Saved:
        """A snapshot that was just restored, with the inodes and stamps that its files got."""
        with contextlib.suppress(Error, OSError):  # The old ones only cost reading, and renames.
            restored, now = self._archive.load(saved), self.look()
            other = differing(restored, now)
            entries = {p: e if p in other else now.entries[p] for p, e in restored.entries.items()}
            return self.save(Snapshot(entries))
        return saved

    def with_text(self, snapshot: Snapshot, path: bytes, text: bytes) -> Snapshot:
        """With other bytes in one small file."""
        with self._shadow.writing():
            piece = Piece(0, len(text), self._shadow.add(text))
        entry = replace(
            snapshot.entries[path],
            pieces=(piece,),
            size=len(text),
            mtime=time_of(clock.now()),
            ctime=0,
        )
        return Snapshot(snapshot.entries | dict.fromkeys(snapshot.group(path), entry))

    def pin(self, saved: Saved) -> None:
        """The present epoch starts from this. Only puts its records."""
        latest = self._journal.get(LATEST, b"")
        assert latest is not None
        self._shadow.label(saved.commit)
        self._journal.put(STARTS, one(self._parts.timeline.epoch), Start(saved, latest.size))
        self._journal.put(LATEST, b"", Start(saved, 0))

    def start_of(self, epoch: int) -> Snapshot:
        start = self._journal.get(STARTS, one(epoch))
        if start is None:
            raise self._journal.damaged(f"the snapshot of epoch {epoch} is missing")
        return self._archive.load(start.saved)

    def at(self, point: Point) -> Snapshot:
        snapshot = self.start_of(point.epoch)
        for _, settled in self._journal.scan(SETTLED, one(point.epoch)):
            if settled.first <= point.epoch:
                snapshot = mix(snapshot, self._archive.load(settled.donor), settled.paths)
        return snapshot

    def _latest(self) -> Snapshot:
        latest = self._journal.get(LATEST, b"")
        return Snapshot({}) if latest is None else self._archive.load(latest.saved)


def _operations(old: Entry | None, new: Entry | None) -> list[str]:
    if old is None or new is None or stat.S_IFMT(old.mode ^ new.mode):
        removed = [] if old is None else ["rmdir" if old.is_directory else "unlink"]
        return removed + ([] if new is None else [making(new.mode)])
    changed = {
        "write": old.content != new.content,
        "chmod": old.mode != new.mode,
        "chown": (old.uid, old.gid) != (new.uid, new.gid),
        "setxattr": old.xattrs != new.xattrs,
    }
    return [op for op, has_changed in changed.items() if has_changed]
