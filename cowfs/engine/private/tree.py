"""A private view's trees: the overlay at some point, over the project as it is now."""

import os
import stat
from collections import defaultdict
from collections.abc import Iterable, Mapping

from msgspec import Struct

from cowfs.disk import data, entries
from cowfs.engine.private.contents import LOWER
from cowfs.engine.private.parts import Parts
from cowfs.engine.private.records import ROOT_ID, Entry, Object
from cowfs.engine.private.state import Records
from cowfs.engine.timeline import Point
from cowfs.engine.trees import Comparison, Item, join
from cowfs.errors import OutsideEditError


class _Source(Struct, frozen=True, gc=False):
    """What is behind a key: a record, or with id 0 only the project's object at `path`."""

    id: int
    path: bytes | None
    layer: int = 0
    """The epoch whose layer has all of a new file. Those can be very many, and take a short cut."""


class PrivateTree:
    """An object that the project has is keyed by its path there, so that copy-up keeps its key.

    With `bases`, this is the tree at the baseline: each changed name shows what it began from.
    """

    def __init__(
        self, parts: Parts, records: Records, keys: dict[bytes, int], *, bases: bool = False
    ) -> None:
        self._parts = parts
        self._lower = parts.lower
        self._appearance = parts.live.appearance
        self._keys = keys
        self.is_baseline = bases
        self.records = records
        self.sources: dict[int, _Source] = {}
        self.found: dict[bytes, Item | None] = {}
        self._listed: tuple[int, dict[bytes, Entry]] = 0, {}

    @property
    def root(self) -> Item:
        item = self._item(ROOT_ID)
        assert item is not None
        return item

    def child(self, directory: Item, name: bytes) -> Item | None:
        source = self.sources[directory.key]
        if source.id == self._listed[0]:
            entry = self._listed[1].get(name)
        else:
            entry = self.records.entry(source.id, name) if source.id else None
        if entry is not None:
            object_id = entry.base if self.is_baseline else entry.child
            return self._item(object_id) if object_id else None
        path = None if source.path is None else join(source.path, name)
        try:
            status = None if path is None else self._lower.status(path)
        except PermissionError:
            return None
        if path is None or status is None:
            return None
        linked = self.records.by_inode(status.st_ino) if status.st_nlink > 1 else 0
        if linked and self.records.object(linked).base is not None:
            return self._item(linked)
        key = self._key(self._first_link(path, status), 0)
        return Item(
            key, status.st_mode, status.st_uid, status.st_gid, status.st_size, status.st_mtime_ns
        )

    def _first_link(self, path: bytes, status: os.stat_result) -> bytes:
        """A linked file that has had a record since goes by that record's path."""
        state = self._parts.state
        later = state.by_inode(status.st_ino) if status.st_nlink > 1 else 0
        if not later or state.object(later).base is None:
            return path
        origin = self._lower.path(state, later)
        there = self._lower.status(origin)
        return origin if there and os.path.samestat(there, status) else path

    def names(self, directory: Item) -> list[bytes]:
        source = self.sources[directory.key]
        decided = self.entries(source.id)
        try:
            below = [] if source.path is None else self._lower.names(source.path)
        except PermissionError:
            below = []
        own = [name for name, e in decided.items() if (e.base if self.is_baseline else e.child)]
        return [name for name in below if name not in decided] + own

    def entries(self, directory: int, twin: "PrivateTree | None" = None) -> dict[bytes, Entry]:
        """They are kept for `child`. A `twin` may have just read them."""
        if twin is not None and twin.records is self.records and twin._listed[0] == directory:
            self._listed = twin._listed
        else:
            self._listed = directory, self.records.entries(directory) if directory else {}
        return self._listed[1]

    def _key(self, path: bytes | None, object_id: int) -> int:
        key = object_id if path is None else self._keys.setdefault(path, -1 - len(self._keys))
        self.sources[key] = _Source(object_id, path)
        return key

    def record(self, key: int) -> Object | None:
        source = self.sources.get(key)
        return self.records.object(source.id) if source and source.id else None

    def _item(self, object_id: int) -> Item | None:
        record = self.records.object(object_id)
        base = record.base
        if base is None and record.is_whole and not record.freshened:
            return self._new_file(object_id, record)
        key = self._key(self._lower.path(self.records, object_id) if base else None, object_id)
        if self._shows_base(record):
            assert base is not None
            was = base.attributes
            return Item(key, was.mode, was.uid, was.gid, base.stamp.size, base.stamp.mtime)
        if self.is_baseline:
            record = untouched(record)
        now = self._appearance.status(self.records, object_id, record)
        if now is None:
            return None
        mtime = now.st_mtime_ns
        if record.freshened and record.freshened[0].ns == mtime:
            mtime = record.freshened[1].ns
        return Item(key, now.st_mode, now.st_uid, now.st_gid, now.st_size, mtime)

    def _new_file(self, object_id: int, record: Object) -> Item:
        top, rights = self._parts.contents.top_status(object_id, record), record.attributes
        self.sources[object_id] = _Source(object_id, None, record.strata[-1].epoch)
        mtime = top.st_mtime_ns if record.mtime is None else record.mtime.ns
        return Item(object_id, rights.mode, rights.uid, rights.gid, top.st_size, mtime)

    def _shows_base(self, record: Object) -> bool:
        """What the view has neither written nor removed has lower's content in every tree."""
        if not self.is_baseline or record.is_directory:
            return self.is_baseline and not self._appearance.follows_lower(record)
        return bool(record.strata) or not record.places or not record.needs_lower

    def read(self, item: Item, offset: int, length: int) -> bytes:
        source, end = self.sources[item.key], min(offset + length, item.size)
        try:
            if source.layer:
                layer = self._parts.contents.layer(source.layer)
                return data.read_entry(layer, b"%d" % source.id, offset, max(0, end - offset))
            record = self.record(item.key)
            if stat.S_ISLNK(item.mode):
                if record is not None:
                    return record.attributes.target[offset:end]
                link = self._lower.open(source.path or b"", entries.LOCATE)
                return entries.read_link(link)[offset:end]
            if record is None:
                fd = self._lower.open(source.path or b"", entries.READ)
                return data.read(fd, offset, max(0, end - offset))
            if self._shows_base(record):
                return self._read_base(source.id, record, offset, end)
            record = untouched(record) if self.is_baseline else record
            return self._parts.contents.read(self.records, source.id, record, offset, end)
        except OSError as error:
            raise _lost(source.path) from error

    def _read_base(self, object_id: int, record: Object, start: int, end: int) -> bytes:
        contents, base = self._parts.contents, record.base
        assert base is not None
        saved = contents.saved_base(object_id, base)
        if saved is not None:
            return saved[start:end]
        status = self._appearance.beneath(self.records, object_id, record)
        if status is None or not contents.is_unchanged(base, status):
            raise _lost(self._lower.path(self.records, object_id))
        fd = contents.source(self.records, object_id, untouched(record), LOWER)
        return data.read(fd, start, max(0, end - start))

    def xattrs(self, item: Item) -> Mapping[bytes, bytes]:
        source, record = self.sources[item.key], self.record(item.key)
        if record is None:
            return self._lower.xattrs(source.path or b"")
        if self._shows_base(record) and record.base is not None:
            return record.base.attributes.xattrs
        record = untouched(record) if self.is_baseline else record
        return self._appearance.attributes(self.records, source.id, record).xattrs

    def changed_outside(self, item: Item) -> int:
        path = self.sources[item.key].path
        status = None if path is None else self._lower.status(path)
        return 0 if status is None else status.st_ctime_ns


def untouched(record: Object) -> Object:
    assert record.base is not None
    return Object(record.base.attributes, 0, record.places, record.born, 0, record.base)


def _lost(path: bytes | None) -> OutsideEditError:
    return OutsideEditError(
        "an outside edit replaced content that the view had not saved",
        paths=[os.fsdecode(path)] if path else [],
    )


class _Pair:
    """Where two trees may differ. Between checkpoints, that follows what changed since."""

    def __init__(self, parts: Parts, old: PrivateTree, new: PrivateTree, since: Point) -> None:
        self._parts = parts
        self._trees = old, new
        self._since = since
        self._names: dict[int, set[bytes]] = defaultdict(set)
        waiting = []
        for records in (old.records, new.records):
            for directory, names in records.former_entries.items():
                self._names[directory].update(names)
            waiting += [*records.former_entries, *records.former_objects]
        seen = set(waiting)
        while waiting:
            object_id = waiting.pop()
            for records in (old.records, new.records):
                for place in records.object(object_id).places:
                    self._names[place.directory].add(place.name)
                    if place.directory not in seen:
                        seen.add(place.directory)
                        waiting.append(place.directory)

    def touched(self, key: int) -> Iterable[bytes]:
        names: set[bytes] = set()
        for tree in self._trees:
            if record := tree.record(key):
                object_id = tree.sources[key].id
                young = not self._since.id or record.born >= self._since.epoch
                names.update(tree.entries(object_id, self._trees[0]) if young else ())
                names.update(self._names.get(object_id, ()))
        return names

    def moved(self, key: int) -> bool:
        if key < 0 or not self._since.id:
            return key < 0
        record = self._trees[1].record(key)
        return record is not None and record.born < self._since.epoch

    def changed(self, key: int) -> bool:
        return any(tree.record(key) is not None for tree in self._trees)

    def relabelled(self, key: int) -> bool:
        records = filter(None, (tree.record(key) for tree in self._trees))
        return not all(map(self._parts.live.appearance.follows_lower, records))

    def written(self, key: int) -> list[range] | None:
        old, new = (tree.record(key) for tree in self._trees)
        before = old.strata if old and not self._trees[0].is_baseline else ()
        after = new.strata if new and not self._trees[1].is_baseline else ()
        if before == after or (
            not before and new and new.base and after[-1].epoch == new.base.inherited
        ):
            return None
        object_id, record = self._trees[1].sources[key].id, new
        if record is None or not after:
            object_id, record, before = self._trees[0].sources[key].id, old, after
        assert record is not None
        size = self._parts.contents.top_status(object_id, record).st_size
        shared = {LOWER, *(stratum.epoch for stratum in before if stratum in record.strata)}
        if len(shared) <= len(before):
            return [range(size)]
        runs = self._parts.contents.runs(object_id, record, 0, size)
        return [range(run.start, run.end) for run in runs if run.epoch not in shared]


def compare(parts: Parts, start: Point, end: Point | None) -> Comparison:
    keys: dict[bytes, int] = {}

    def tree_at(point: Point | None) -> PrivateTree:
        if point is None or not point.id:
            return PrivateTree(parts, parts.state, keys, bases=point is not None)
        return PrivateTree(parts, parts.state.at(point), keys)

    old, new = tree_at(start), tree_at(end)
    pair = _Pair(parts, old, new, start if end is None or start.epoch <= end.epoch else end)
    return Comparison(
        old, new, pair.touched, pair.moved, pair.changed, pair.written, pair.relabelled
    )
