"""Committing or aborting a part of the overlay."""

import stat
from collections.abc import Callable, Iterable

from msgspec.structs import replace

from cowfs.disk import clock
from cowfs.engine.nodes import Node
from cowfs.engine.private.copyup import CopyUp
from cowfs.engine.private.parts import Parts
from cowfs.engine.private.records import (
    ENTRIES,
    INODES,
    OBJECTS,
    REPLACED,
    ROOT_ID,
    Entry,
    Object,
    Place,
    Portion,
    Replaced,
)
from cowfs.engine.private.state import Records, State
from cowfs.engine.private.tree import PrivateTree, untouched
from cowfs.engine.selection import Selection
from cowfs.engine.timeline import Point
from cowfs.engine.trees import Comparison, Tree, find
from cowfs.store.stamps import time_of
from cowfs.store.stash import Stash
from cowfs.store.table import number, one, two


def portion_of(trees: Comparison, selection: Selection) -> Portion:
    """A selection in the overlay's own terms."""
    old, new = trees.old, trees.new
    assert isinstance(old, PrivateTree)
    assert isinstance(new, PrivateTree)

    def ids(key: int) -> list[int]:
        return [s.id for tree in (new, old) if (s := tree.sources.get(key)) and s.id]

    places = [Place(found[0], name) for key, name in selection.names if (found := ids(key))]
    objects = {object_id for key in selection.objects for object_id in ids(key)}
    return Portion(places, sorted(objects))


def is_linked(tree: Tree, path: bytes) -> bool:
    """Whether this is a file that has several names in the project."""
    assert isinstance(tree, PrivateTree)
    item = find(tree, path)
    record = tree.record(item.key) if item and not item.is_directory else None
    return bool(record and record.base and record.base.links > 1)


def recount(state: State, directories: Iterable[int], put: Callable[[int, Object], None]) -> None:
    """Set the link counts of directories from their entries."""
    for directory in directories:
        record = state.object(directory)
        if not record.is_directory:
            continue
        links = 0 if record.base else 2
        for entry in state.entries(directory).values():
            for object_id, step in ((entry.child, 1), (entry.base, -1)):
                links += step * bool(object_id and state.object(object_id).is_directory)
        if links != record.links:
            put(directory, replace(record, links=links))


def take_back(parts: Parts, point: Point, portion: Portion) -> None:
    """An ordinary change to the records, so later checkpoints keep what they had."""
    state = parts.state
    past = state.at(point) if point.id else None

    def then(object_id: int) -> Records | None:
        return past if state.object(object_id).born < point.epoch else None

    objects, changed = set(portion.objects), set()
    for place in portion.places:
        now, records = state.entry(place.directory, place.name), then(place.directory)
        was = records.entry(place.directory, place.name) if records else None
        if was is None and now and now.base and state.object(now.base).is_directory:
            was = Entry(now.base, now.base)  # It may hold changes that stay.
        objects.update(entry.base for entry in (was, now) if entry and entry.base)
        if was != now:
            state.put_entry(place.directory, place.name, was)
            if (was.child if was else now and now.base) != (now.child if now else 0):
                changed.add(place.directory)
    for object_id in objects:
        record, records = state.object(object_id), then(object_id)
        if records is not None:
            record = records.object(object_id)
        elif record.base is None:
            record = replace(record, places=(), links=0)
        else:
            record = replace(untouched(record), places=(record.base.origin,))
            assert record.base is not None
            if state.by_inode(record.base.inode) == object_id:
                state.put_inode(record.base.inode, None)
        state.put_object(object_id, record)
    moment = clock.now()
    for directory in changed - objects:
        record = replace(state.object(directory), ctime=moment, mtime=time_of(moment))
        state.put_object(directory, record)
    recount(state, objects | changed, state.put_object)


class Handover:
    """The project has been given a portion, which now leaves the overlay: at every checkpoint too.

    Directories stay, as the project's own, since they may hold changes that are still pending.
    """

    def __init__(self, parts: Parts, copy_up: CopyUp, portion: Portion) -> None:
        self._parts = parts
        self._state = parts.state
        self._copy_up = copy_up
        self._places = set(portion.places)
        self._objects = set(portion.objects)
        self._stash = Stash(parts.journal, parts.timeline.epoch)

    def run(self) -> None:
        state = self._state
        entries = {place: state.entry(place.directory, place.name) for place in self._places}
        kept = {place: self._as_published(place, entry) for place, entry in entries.items()}
        self._forget_the_past()
        for place, entry in entries.items():
            key = two(state.generation, place.directory) + place.name
            record = kept[place]
            if entry is None or record is None:
                self._stash.put(ENTRIES, key, None)
            elif record is not state.object(entry.child):
                self._stash.put(ENTRIES, key, Entry(entry.child, entry.child))
                self._put(entry.child, record)
                # At an earlier checkpoint nothing in it was pending.
                note = one(record.born) + ENTRIES.prefix + one(place.directory) + place.name
                self._stash.put(REPLACED, note, Replaced())
        for object_id in self._objects:
            base = state.object(object_id).base
            if base is not None and state.by_inode(base.inode) == object_id:
                self._stash.put(INODES, two(state.generation, base.inode), None)
        self._parts.lower.release()
        recount(state, self._objects | {place.directory for place in self._places}, self._put)

    def _put(self, object_id: int, record: Object) -> None:
        self._stash.put(OBJECTS, two(self._state.generation, object_id), record)

    def _as_published(self, place: Place, entry: Entry | None) -> Object | None:
        record = self._state.object(entry.child) if entry and entry.child else None
        if entry is None or record is None or not record.is_directory:
            return None
        base = self._copy_up.snapshot(place, self._path(place))
        if base is not None and stat.S_ISDIR(base.attributes.mode):
            return Object(base.attributes, 0, (place,), record.born, 0, base)
        # It lost a conflict, and stays pending if something in it does.
        names = self._state.entries(entry.child)
        return record if any(Place(entry.child, n) not in self._places for n in names) else None

    def _path(self, place: Place) -> bytes:
        names = [place.name]
        while place.directory != ROOT_ID:
            record = self._state.object(place.directory)
            assert record.places
            place = record.places[0]
            names.append(place.name)
        return b"/".join(reversed(names))

    def _forget_the_past(self) -> None:
        timeline = self._parts.timeline
        for span in timeline.spans(timeline.baseline.epoch):
            for key, note in self._parts.journal.scan(REPLACED, one(span.start), one(span.stop)):
                letter, subject = key[8:9], number(key[9:])
                if letter == ENTRIES.prefix and Place(subject, key[17:]) not in self._places:
                    if note.entry is not None and note.entry.child in self._objects:
                        # A name that the object only passed through.
                        entry = replace(note.entry, child=0) if note.entry.base else None
                        self._stash.put(REPLACED, key, Replaced(entry=entry))
                elif (
                    letter == ENTRIES.prefix
                    or (subject if letter == OBJECTS.prefix else note.inode) in self._objects
                ):
                    self._stash.put(REPLACED, key, None)


def freshen(parts: Parts, copy_up: CopyUp, paths: Iterable[bytes]) -> None:
    """Give the files that an abort put back a new mtime, so that build tools see the change."""
    live, now = parts.live, time_of(clock.now())
    for path in paths:
        node: Node | None = live.root
        for name in path.split(b"/"):
            found = live.find(node, name) if node and node.is_directory else None
            node = found and found[0]
        if node is not None and node.kind == stat.S_IFREG:
            record, had = copy_up.enrol(node), time_of(live.stat(node).st_mtime_ns)
            if record.freshened and record.freshened[0] == had:
                had = record.freshened[1]
            live.put(node, replace(record, mtime=now, ctime=now.ns, freshened=(now, had)))
            parts.caches.stale_attributes(node)
