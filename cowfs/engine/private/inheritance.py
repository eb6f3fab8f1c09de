"""What a fork inherited stops being its own change once the source, or a sibling, publishes it.

Each state that a view was forked at has a token. A commit announces the tokens of the states that
it includes, and a fork that finds its own among them makes that state its base.
"""

import os
import stat

from msgspec.structs import replace

from cowfs.disk import entries
from cowfs.engine.private.parts import Parts
from cowfs.engine.private.records import (
    FORKS,
    INHERITED,
    INODES,
    ROOT_ID,
    Base,
    Entry,
    Object,
    Place,
)
from cowfs.engine.private.state import Records
from cowfs.engine.timeline import Point
from cowfs.engine.trees import join
from cowfs.store.journal import Journal
from cowfs.store.stamps import Stamp, stamp_of
from cowfs.store.stash import Stash
from cowfs.store.table import number, one, two


def tokens_to_announce(journal: Journal, generation: int) -> list[bytes]:
    """Those of the states that a commit publishes: not the ones that have become its base."""
    tokens = [token for _, token in journal.scan(FORKS, one(generation), one(generation + 1))]
    inherited = journal.get(INHERITED, b"")
    if Records(journal, generation).object(ROOT_ID).absorbed and inherited in tokens:
        return tokens[tokens.index(inherited) + 1 :]
    return tokens


class Inheritance:
    """A state is known by the number of mutations pending in it."""

    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._journal = parts.journal
        self._state = parts.state

    def token(self, mutations: int) -> bytes:
        key = two(self._state.generation, mutations)
        token = self._journal.get(FORKS, key) or os.urandom(16).hex().encode()
        self._journal.put(FORKS, key, token)
        return token

    def tokens(self) -> list[bytes]:
        return tokens_to_announce(self._journal, self._state.generation)

    def was_retracted(self) -> bool:
        """Whether the base of this fork is a commit that has since been undone."""
        token = self._journal.get(INHERITED, b"") if self._state.object(ROOT_ID).absorbed else None
        return token is not None and not self._parts.commons.is_announced(token)

    def rewound(self, mutations: int) -> None:
        """Later states are no longer part of this view, or not all of them."""
        for key, _ in self._forks():
            if number(key, 1) > mutations:
                self._journal.put(FORKS, key, None)

    def rewound_in_part(self, point: Point) -> None:
        """Against a base of what it inherited, a name that a fork took back would be deleted."""
        self.rewound(point.mutations)
        if point.epoch < self._parts.forked_at() and not self._state.object(ROOT_ID).absorbed:
            Stash(self._journal, self._parts.timeline.epoch).put(INHERITED, b"", None)

    def _forks(self) -> list[tuple[bytes, bytes]]:
        generation = self._state.generation
        return list(self._journal.scan(FORKS, one(generation), one(generation + 1)))

    def absorb(self, start: Point) -> bool:
        """If the state at `start` has been published, make it the base. An abort undoes this
        like any other change to the records, and it is then done again."""
        state = self._state
        token = self._journal.get(INHERITED, b"") if start.id else None
        if (
            not token
            or state.object(ROOT_ID).absorbed
            or not self._parts.commons.is_announced(token)
        ):
            return False
        past = state.at(start)
        places = {place for place, _ in state.all_entries()}
        places.update(Place(d, name) for d, names in past.former_entries.items() for name in names)
        paths, records = self._with_bases(past)
        for place in places:
            if state.object(place.directory).born < start.epoch:
                self._rebind(place, past, place.directory in paths)
        for object_id, record in records.items():
            state.put_object(object_id, record)
        root, was = state.object(ROOT_ID), past.object(ROOT_ID)
        assert root.base is not None
        base = replace(root.base, links=0)
        if was.base is not None and was.attributes != was.base.attributes:
            base = replace(base, attributes=was.attributes)
        root = replace(root, base=base, links=root.links - was.links, absorbed=True)
        state.put_object(ROOT_ID, root)
        self._parts.live.appearance.forget()
        self._journal.write()
        self._parts.lower.release()
        return True

    def _with_bases(self, past: Records) -> tuple[dict[int, bytes], dict[int, Object]]:
        """The path that each inherited object was published at, and its new record."""
        paths, records = {ROOT_ID: b""}, {}
        waiting = [ROOT_ID]
        while waiting:
            directory = waiting.pop()
            for name, entry in past.entries(directory).items():
                if entry.child and entry.child not in paths:
                    path = paths[entry.child] = join(paths[directory], name)
                    place = Place(directory, name)
                    records[entry.child] = self._with_base(entry.child, past, place, path)
                    waiting += [entry.child] if records[entry.child].is_directory else []
        generation = self._state.generation
        for _, linked in self._journal.scan(INODES, one(generation), one(generation + 1)):
            base = past.object(linked).base
            if base and linked not in paths and past.by_inode(base.inode) == linked:
                # It was published under a link that the source never met.
                path = self._parts.lower.path(past, linked)
                records[linked] = self._with_base(linked, past, base.origin, path)
        return paths, records

    def _with_base(self, object_id: int, past: Records, origin: Place, path: bytes) -> Object:
        parts = self._parts
        was, now = past.object(object_id), self._state.object(object_id)
        shown = parts.live.appearance.status(past, object_id, was)
        stamp = Stamp(shown.st_size, shown.st_mtime_ns % (1 << 64), 0) if shown else Stamp(0, 0, 0)
        links = was.links + (was.base.links if was.base else 0)
        base = Base(origin, 0, 0, links, stamp, was.attributes)
        if now.base is not None:
            base = replace(base, inode=now.base.inode, generation=now.base.generation)
        if not was.strata and now.base is not None:  # The content is the project's own, still.
            base = replace(base, stamp=now.base.stamp, saved=now.base.saved, stale=now.base.stale)
            base = replace(base, checksum=now.base.checksum)
            if now.attributes != was.attributes == (was.base and was.base.attributes):
                base = replace(base, attributes=now.base.attributes)
        status = parts.lower.status(path)
        if status is not None and stat.S_IFMT(status.st_mode) == was.kind:
            found, mtimes = stamp_of(status), (base.stamp.mtime, was.mtime and stamp.mtime)
            if was.is_directory or (found.size == base.stamp.size and found.mtime in mtimes):
                generation = entries.generation(parts.lower.open(path, entries.LOCATE))
                base = replace(base, inode=status.st_ino, generation=generation, stamp=found)
        strata = now.strata
        if was.needs_lower:  # The project's file has the inherited ranges now.
            strata = tuple(stratum for stratum in strata if stratum not in was.strata)
        elif was.strata:
            base = replace(base, inherited=was.strata[-1].epoch)
        inode = now.inode or (now.base.inode if now.base else 0)
        return replace(now, base=base, strata=strata, links=now.links - was.links, inode=inode)

    def _rebind(self, place: Place, past: Records, published: bool) -> None:
        state = self._state
        was, now = past.entry(place.directory, place.name), state.entry(place.directory, place.name)
        if was is None or (now is not None and now.base != was.base):
            return  # It began after the fork, or an update has given it a newer base.
        child, base = now.child if now else 0, was.child if published else 0
        if child and child == was.base and state.object(child).is_directory:
            self._unroot(child, past)
        entry = Entry(child, base, now.basis if now else None) if child or base else None
        state.put_entry(place.directory, place.name, entry)

    def _unroot(self, directory: int, past: Records) -> None:
        """The fork has made again a directory whose removal was published."""
        record = self._state.object(directory)
        if not past.object(directory).places:
            links = record.links + (record.base.links if record.base else 0)
            self._state.put_object(directory, replace(record, base=None, links=links))
