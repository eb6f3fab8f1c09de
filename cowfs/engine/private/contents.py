"""The content of the overlay's files: strata in layers, over what lower has."""

import contextlib
import errno
import os
import stat
import zlib
from collections.abc import Iterator

from msgspec import Struct

from cowfs.disk import attributes, data, entries
from cowfs.engine.nodes import failure
from cowfs.engine.private.lower import Lower
from cowfs.engine.private.records import LAYERS, SPANS, Base, Object
from cowfs.engine.private.state import Records
from cowfs.engine.private.unflushed import Unflushed
from cowfs.engine.spans import Spans
from cowfs.engine.timeline import Timeline
from cowfs.store.commons import Commons
from cowfs.store.journal import Journal
from cowfs.store.stamps import stamp_of
from cowfs.store.table import one, three, two

SMALL = 1 << 20
"""Files up to this size are copied up whole, and their bases saved for merging."""
CHUNK = 1 << 20
LOWER = 0
ROLLED_BACK = b"rolled back"
"""A note on a version: a failed publish changed the file, and put it back."""

_MOST_OPEN = 32
_MOST_SPANS = 1024


class Run(Struct, frozen=True):
    """Bytes `start` to `end` of a file are in the layer of `epoch`, or for LOWER in the project."""

    start: int
    end: int
    epoch: int


class Contents:
    def __init__(
        self,
        journal: Journal,
        timeline: Timeline,
        commons: Commons,
        lower: Lower,
        unflushed: Unflushed,
    ) -> None:
        self._unflushed = unflushed
        self._journal = journal
        self._timeline = timeline
        self._commons = commons
        self._lower = lower
        self.kept: dict[int, int] = {}
        """Descriptors, by id, of lower files that are still in use after a commit deleted them."""
        self._layers: dict[int, bytes] = {}
        self._spans: dict[bytes, Spans] = {}
        self._open: dict[tuple[int, bytes], int] = {}

    def layer_name(self, epoch: int) -> bytes:
        if epoch not in self._layers:
            name = self._journal.get(LAYERS, one(epoch))
            if name is None:
                raise failure(errno.ESTALE)  # A file that a commit or abort ended, long ago.
            self._layers[epoch] = name
        return self._layers[epoch]

    def layer(self, epoch: int) -> int:
        return self._commons.layer(self.layer_name(epoch))

    def create(self, name: bytes) -> int:
        """An empty file in this epoch's layer. The descriptor is the caller's."""
        epoch = self._timeline.epoch
        if epoch not in self._layers and self._journal.get(LAYERS, one(epoch)) is None:
            self._journal.put(LAYERS, one(epoch), self._commons.make_layer(epoch))
            self._unflushed.written(b"layers")
        self._unflushed.made(self._path(name))
        try:
            return entries.create(self.layer(epoch), name, 0o600)
        except FileExistsError:  # A failure or a kill came before any record of it.
            self.delete(name)
            return entries.create(self.layer(epoch), name, 0o600)

    def _path(self, name: bytes) -> bytes:
        return b"layers/%s/%s" % (self.layer_name(self._timeline.epoch), name)

    def note_write(self, object_id: int) -> None:
        """To the file in this epoch's layer."""
        self._unflushed.written(self._path(b"%d" % object_id))

    def discard(self, name: bytes) -> None:
        """Delete a file of this epoch's layer as soon as no record on the disk mentions it."""
        if not self._unflushed.postpones(self._path(name)):
            self.delete(name)

    def delete(self, name: bytes) -> None:
        """Remove a file from this epoch's layer."""
        epoch = self._timeline.epoch
        if (epoch, name) in self._open:
            entries.close(self._open.pop((epoch, name)))
        with contextlib.suppress(FileNotFoundError):
            entries.unlink(self.layer(epoch), name)

    def top_status(self, object_id: int, record: Object) -> os.stat_result:
        return entries.status(self.layer(record.strata[-1].epoch), b"%d" % object_id)

    def spans(self, epoch: int, object_id: int) -> Spans:
        key = two(epoch, object_id)
        if key not in self._spans:
            if len(self._spans) >= _MOST_SPANS:
                self._spans.clear()
            spans = self._spans[key] = Spans()
            for full, end in self._journal.scan(SPANS, key, key + b"\xff"):
                spans.add(int.from_bytes(full[16:]), end)
        return self._spans[key]

    def cover(self, object_id: int, record: Object, start: int, end: int) -> None:
        """Note that the top stratum has been given these bytes."""
        top = record.strata[-1]
        if start < top.floor:
            spans = self.spans(top.epoch, object_id)
            for gap in spans.gaps(start, min(end, top.floor)):
                self._journal.put(SPANS, three(top.epoch, object_id, gap.start), gap.stop)
                spans.add(gap.start, gap.stop)

    def runs(self, object_id: int, record: Object, start: int, end: int) -> list[Run]:
        found = []
        wanted = [range(start, end)] if start < end else []
        for stratum in reversed(record.strata):
            below = []
            for span in wanted:
                position = span.start
                if span.start < stratum.floor:
                    spans = self.spans(stratum.epoch, object_id)
                    for gap in spans.gaps(span.start, min(span.stop, stratum.floor)):
                        found.append(Run(position, gap.start, stratum.epoch))
                        below.append(gap)
                        position = gap.stop
                found.append(Run(position, span.stop, stratum.epoch))
            wanted = below
        found += [Run(span.start, span.stop, LOWER) for span in wanted]
        return sorted((run for run in found if run.start < run.end), key=lambda run: run.start)

    def source(self, records: Records, object_id: int, record: Object, epoch: int) -> int:
        """A descriptor for a run. Ranges never meet another version than they were cut from."""
        if epoch != LOWER:
            return self._in_layer(epoch, b"%d" % object_id)
        if record.base is None:
            if object_id not in self.kept:
                raise failure(errno.ESTALE)
            return self.kept[object_id]
        path = self._lower.path(records, object_id)
        status = self._lower.status(path)
        if status is None or not stat.S_ISREG(status.st_mode):
            raise failure(errno.EIO if record.strata else errno.ESTALE)
        fd = self._lower.open(path, entries.READ)
        if record.strata and not self.fits(object_id, record, attributes.status(fd)):
            raise failure(errno.EIO)
        return fd

    def fits(self, object_id: int, record: Object, status: os.stat_result) -> bool:
        """Whether a project's file still has the content that `record` takes from it."""
        assert record.base is not None
        if self.is_unchanged(record.base, status):
            return True
        note = self._commons.version_note(status) if status.st_ino == record.base.inode else None
        return any(note == self.note(object_id, stratum.epoch) for stratum in record.strata)

    def note(self, object_id: int, epoch: int) -> bytes:
        """A note on a version: it is the base with these strata published, up to this one."""
        return b"%s/%d" % (self.layer_name(epoch), object_id)

    def is_unchanged(self, base: Base, status: os.stat_result) -> bool:
        """Judges a project's file by its stamp alone."""
        stamp, known, was = stamp_of(status), base.stamp, base.attributes
        if (status.st_ino, stamp.size, stamp.mtime) != (base.inode, known.size, known.mtime):
            return False
        # A new ctime that nothing else explains may be a rewrite that put the mtime back.
        return (
            stamp.ctime == known.ctime
            or status.st_nlink != base.links
            or (status.st_mode, status.st_uid, status.st_gid) != (was.mode, was.uid, was.gid)
            or not was.mode & stat.S_IRUSR
            or self._commons.version_note(status) == ROLLED_BACK
        )

    def read(self, records: Records, object_id: int, record: Object, start: int, end: int) -> bytes:
        """`end` must not lie beyond the file's."""
        parts = []
        for run in self.runs(object_id, record, start, end):
            fd = self.source(records, object_id, record, run.epoch)
            parts.append(data.read(fd, run.start, run.end - run.start))
            if run.epoch == LOWER and record.strata:
                self.source(records, object_id, record, LOWER)  # It may have changed meanwhile.
        return b"".join(parts)

    def segments(
        self, records: Records, object_id: int, record: Object, start: int, end: int
    ) -> Iterator[tuple[Run, bool]]:
        """The runs, split into data and holes."""
        for run in self.runs(object_id, record, start, end):
            fd = self.source(records, object_id, record, run.epoch)
            for low, high, is_data in list(data.segments(fd, run.start, run.end)):
                yield Run(low, high, run.epoch), is_data

    def copy_into(
        self, fd: int, records: Records, object_id: int, record: Object, size: int
    ) -> None:
        """Copy the first `size` bytes, with their holes, into an empty file."""
        for run, is_data in self.segments(records, object_id, record, 0, size):
            for start in range(run.start, run.end, CHUNK) if is_data else ():
                end = min(start + CHUNK, run.end)
                data.write(fd, start, self.read(records, object_id, record, start, end))
        data.truncate(fd, size)

    def saved_base(self, object_id: int, base: Base) -> bytes | None:
        if not base.stamp.size and stat.S_ISREG(base.attributes.mode):
            return b""
        if base.inherited and base.stamp.size <= SMALL:
            return data.read(self._in_layer(base.inherited, b"%d" % object_id), 0, base.stamp.size)
        if not base.saved:
            return None
        try:
            fd = self._in_layer(base.saved, b"%d.base" % object_id)
        except FileNotFoundError:
            return None
        content = data.read(fd, 0, base.stamp.size)
        # A damaged base is none: the stamp then tells of changes, and nothing is merged.
        return content if base.checksum in (None, zlib.crc32(content)) else None

    def _in_layer(self, epoch: int, name: bytes) -> int:
        if (epoch, name) not in self._open:
            if len(self._open) >= _MOST_OPEN:
                entries.close(self._open.pop(next(iter(self._open))))
            self._open[epoch, name] = entries.open_entry(self.layer(epoch), name, entries.READ)
        return self._open[epoch, name]

    def let_go(self, object_id: int) -> None:
        if object_id in self.kept:
            entries.close(self.kept.pop(object_id))

    def release(self) -> None:
        while self._open:
            entries.close(self._open.popitem()[1])
