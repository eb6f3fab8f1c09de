"""The overlay's records: as they are, or as they were at a checkpoint."""

import bisect
from collections import defaultdict
from collections.abc import Iterator

from msgspec.structs import replace

from cowfs.engine.private.records import (
    ENTRIES,
    INODES,
    LAST_ID,
    OBJECTS,
    REPLACED,
    ROOT_ID,
    Entry,
    Object,
    Place,
    Replaced,
)
from cowfs.engine.timeline import Point, Timeline
from cowfs.store.journal import Journal
from cowfs.store.table import number, one, two

_ID_BLOCK = 1024
_EPOCHS_KNOWN = 1024


class Records:
    """One generation, for reading. What `since` was given takes the place of what is there."""

    def __init__(self, journal: Journal, generation: int) -> None:
        self._journal = journal
        self.generation = generation
        self.former_entries: dict[int, dict[bytes, Entry | None]] = defaultdict(dict)
        self.former_objects: dict[int, Object | None] = {}
        self.former_inodes: dict[int, int | None] = {}

    def entry(self, directory: int, name: bytes) -> Entry | None:
        if directory in self.former_entries and name in self.former_entries[directory]:
            return self.former_entries[directory][name]
        return self._journal.get(ENTRIES, two(self.generation, directory) + name)

    def entries(self, directory: int) -> dict[bytes, Entry]:
        start, stop = two(self.generation, directory), two(self.generation, directory + 1)
        found = {key[16:]: entry for key, entry in self._journal.scan(ENTRIES, start, stop)}
        merged = found | self.former_entries.get(directory, {})
        return {name: entry for name, entry in merged.items() if entry is not None}

    def all_entries(self) -> Iterator[tuple[Place, Entry]]:
        """Of the present, those in directories that were removed included."""
        for key, entry in self._journal.scan(
            ENTRIES, one(self.generation), one(self.generation + 1)
        ):
            yield Place(number(key, 1), key[16:]), entry

    def linked_inodes(self) -> list[int]:
        """Of the present: the project's files with several links that have a record."""
        found = self._journal.scan(INODES, one(self.generation), one(self.generation + 1))
        return [number(key, 1) for key, _ in found]

    def get(self, object_id: int) -> Object | None:
        former = self.former_objects.get(object_id)
        return former or self._journal.get(OBJECTS, two(self.generation, object_id))

    def object(self, object_id: int) -> Object:
        record = self.get(object_id)
        if record is None:
            raise self._journal.damaged(f"the record of object {object_id} is missing")
        return record

    def by_inode(self, inode: int) -> int | None:
        if inode in self.former_inodes:
            return self.former_inodes[inode]
        return self._journal.get(INODES, two(self.generation, inode))


class State(Records):
    """The present, which can be changed. The tree at the baseline is the empty overlay, so what
    a change replaces is kept only after the baseline's own epoch."""

    def __init__(self, journal: Journal, timeline: Timeline) -> None:
        super().__init__(journal, timeline.baseline.epoch)
        self._timeline = timeline
        self._last_id = self._reserved_id = journal.get(LAST_ID, b"") or ROOT_ID
        self._first_ids = [(timeline.epoch, 0)]
        """Epochs in which ids were given out, with the first of each; 0 if that is not known."""

    @property
    def _is_noting(self) -> bool:
        return self._timeline.epoch != self._timeline.baseline.epoch

    def new_id(self) -> int:
        self._last_id += 1
        if self._first_ids[-1][0] != self._timeline.epoch:
            self._first_ids.append((self._timeline.epoch, self._last_id))
            if len(self._first_ids) > 2 * _EPOCHS_KNOWN:
                self._first_ids[:_EPOCHS_KNOWN] = [(self._first_ids[_EPOCHS_KNOWN - 1][0], 0)]
        if self._last_id > self._reserved_id:
            self._reserved_id += _ID_BLOCK
            self._journal.put(LAST_ID, b"", self._reserved_id)
        return self._last_id

    def ids_since(self, epoch: int) -> range:
        """They include those of all objects that were born since the start of this epoch."""
        index = bisect.bisect_left(self._first_ids, (epoch, 0))
        stop = self._last_id + 1
        return range(self._first_ids[index][1] if index < len(self._first_ids) else stop, stop)

    def put_entry(self, directory: int, name: bytes, entry: Entry | None) -> None:
        # A directory's record that is younger than the checkpoint is out of reach after a rewind.
        if self._is_noting and self.object(directory).born != self._timeline.epoch:
            key = self._first_change(ENTRIES.prefix + one(directory) + name)
            if key is not None:
                self._journal.put(REPLACED, key, Replaced(entry=self.entry(directory, name)))
        self._journal.put(ENTRIES, two(self.generation, directory) + name, entry)

    def put_object(self, object_id: int, record: Object) -> None:
        if self._is_noting and record.born != self._timeline.epoch:
            key = self._first_change(OBJECTS.prefix + one(object_id))
            if key is not None:
                self._journal.put(REPLACED, key, Replaced(object=self.get(object_id) or record))
        self._journal.put(OBJECTS, two(self.generation, object_id), record)

    def drop_object(self, object_id: int) -> None:
        """Only for one that was born in this epoch."""
        self._journal.put(OBJECTS, two(self.generation, object_id), None)

    def put_inode(self, inode: int, object_id: int | None) -> None:
        key = self._first_change(INODES.prefix + one(inode)) if self._is_noting else None
        if key is not None:
            self._journal.put(REPLACED, key, Replaced(inode=self.by_inode(inode)))
        self._journal.put(INODES, two(self.generation, inode), object_id)

    def _first_change(self, what: bytes) -> bytes | None:
        key = one(self._timeline.epoch) + what
        return key if self._journal.get(REPLACED, key) is None else None

    def at(self, point: Point) -> Records:
        """The records at a checkpoint."""
        past = Records(self._journal, self.generation)
        for span in self._timeline.spans(point.epoch):
            for key, replaced in self._journal.scan(REPLACED, one(span.start), one(span.stop)):
                letter, subject = key[8:9], number(key[9:])
                if letter == ENTRIES.prefix:
                    past.former_entries[subject].setdefault(key[17:], replaced.entry)
                elif letter == OBJECTS.prefix:
                    past.former_objects.setdefault(subject, replaced.object)
                else:
                    past.former_inodes.setdefault(subject, replaced.inode)
        return past

    def roll_back(self, epoch: int) -> None:
        """Return to the start of an epoch, as if nothing had happened since."""
        self.restore(self.at(replace(self._timeline.baseline, epoch=epoch)))
        self.forget_since(epoch)

    def forget_since(self, epoch: int) -> None:
        for key, _ in list(self._journal.scan(REPLACED, one(epoch))):
            self._journal.put(REPLACED, key, None)

    def restore(self, past: Records) -> None:
        """Only puts records, so that the caller can make a rewind one transaction."""
        for directory, names in past.former_entries.items():
            for name, entry in names.items():
                self.put_entry(directory, name, entry)
        for object_id, record in past.former_objects.items():
            if record is not None:
                self.put_object(object_id, record)
        for inode, known in past.former_inodes.items():
            self.put_inode(inode, known)
