"""The overlay's entries, read once for a publish that may be planned several times."""

from collections import Counter, defaultdict

from cowfs.engine.private.records import ROOT_ID, Entry, Object, Place
from cowfs.engine.private.state import State


class Outline:
    def __init__(self, state: State) -> None:
        self._state = state
        self._records: dict[int, Object] = {}
        self.entries: dict[int, dict[bytes, Entry]] = defaultdict(dict)
        self.vacated: dict[int, list[Place]] = defaultdict(list)
        """For each of the project's objects, the names that the view took from it."""
        self.arrivals: Counter[int] = Counter()
        """For each object in the view, how many names the view gave it."""
        self.mtimes: dict[int, int | None] = {}
        """The mtime that each directory is to end with, as decided before any lock was made."""
        for place, entry in state.all_entries():
            self.entries[place.directory][place.name] = entry
            if entry.base and entry.child != entry.base:
                self.vacated[entry.base].append(place)
        waiting = [ROOT_ID]
        while waiting:
            for entry in self.entries.get(waiting.pop(), {}).values():
                self.arrivals[entry.child] += entry.child != entry.base
                if entry.child in self.entries:
                    waiting.append(entry.child)

    def record(self, object_id: int) -> Object:
        if object_id not in self._records:
            self._records[object_id] = self._state.object(object_id)
        return self._records[object_id]
