"""The overlay's entries, read once for a publish that may be planned several times."""

from collections import Counter, defaultdict

from msgspec.structs import replace

from cowfs.engine.private.records import ROOT_ID, Entry, Object, Place, Portion
from cowfs.engine.private.state import State


class Outline:
    def __init__(self, state: State, portion: Portion | None = None) -> None:
        self._state = state
        self._records: dict[int, Object] = {}
        self.entries: dict[int, dict[bytes, Entry]] = defaultdict(dict)
        self.vacated: dict[int, list[Place]] = defaultdict(list)
        """For each of the project's objects, the names that the view took from it."""
        self.arrivals: Counter[int] = Counter()
        """For each object in the view, how many names the view gave it."""
        self.mtimes: dict[int, int | None] = {}
        """The mtime that each directory is to end with, as decided before any lock was made."""
        for place, entry in state.all_entries() if portion is None else self._only(portion):
            self.entries[place.directory][place.name] = entry
            if entry.base and entry.child != entry.base:
                self.vacated[entry.base].append(place)
        waiting = [ROOT_ID]
        while waiting:
            for entry in self.entries.get(waiting.pop(), {}).values():
                self.arrivals[entry.child] += entry.child != entry.base
                if entry.child in self.entries:
                    waiting.append(entry.child)

    def _only(self, portion: Portion) -> list[tuple[Place, Entry]]:
        """Its entries, and the directories on the way to them as if nothing else had changed."""
        found = {p: e for p in portion.places if (e := self._state.entry(p.directory, p.name))}
        changed = {place.directory for place, entry in found.items() if entry.child != entry.base}
        done, waiting = set(portion.objects), [place.directory for place in found]
        while waiting:
            directory = waiting.pop()
            record = self._state.object(directory)
            if directory in done or record.base is None:
                continue
            done.add(directory)
            mtime = record.mtime if directory in changed and record.places else None
            self._records[directory] = replace(
                record, attributes=record.base.attributes, mtime=mtime
            )
            if directory != ROOT_ID:
                found.setdefault(record.base.origin, Entry(directory, directory))
                waiting.append(record.base.origin.directory)
        return list(found.items())

    def record(self, object_id: int) -> Object:
        if object_id not in self._records:
            self._records[object_id] = self._state.object(object_id)
        return self._records[object_id]
