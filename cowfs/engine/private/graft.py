"""Carrying the changes made since a verb over to the overlay as it was before that verb."""

from msgspec.structs import replace

from cowfs.engine.private.portion import recount
from cowfs.engine.private.records import ROOT_ID, Entry, Object, Place, Portion
from cowfs.engine.private.state import State
from cowfs.engine.private.tree import untouched


class Graft:
    """Make one while the overlay has the changes. They must be clear of what the verb changed.

    Records from before epoch `since` are the same in both overlays. A younger directory may have
    another id in the older one, or none.
    """

    def __init__(self, state: State, portion: Portion, since: int) -> None:
        self._state = state
        self._since = since
        self._entries = {p: state.entry(p.directory, p.name) for p in portion.places}
        self._changed = set(portion.objects)
        self._changed.update(i for e in self._entries.values() if e for i in (e.child, e.base) if i)
        self._records: dict[int, Object] = {}
        waiting = [*self._changed, *(place.directory for place in portion.places)]
        while waiting:
            object_id = waiting.pop()
            if object_id != ROOT_ID and object_id not in self._records:
                record = self._records[object_id] = state.object(object_id)
                waiting += [place.directory for place in record.places]
                waiting += [record.base.origin.directory] if record.base else []
        self._linked = {
            record.base.inode: object_id
            for object_id, record in self._records.items()
            if record.base and state.by_inode(record.base.inode) == object_id
        }
        self._ids = {0: 0, ROOT_ID: ROOT_ID}

    def apply(self) -> None:
        state = self._state
        for object_id in self._records:
            self._find(object_id)
        for object_id in self._changed:
            record = self._records[object_id]
            known = state.get(self._ids[object_id])
            state.put_object(
                self._ids[object_id], self._moved(replace(record, born=(known or record).born))
            )
        for place, entry in self._entries.items():
            moved = entry and replace(
                entry, child=self._ids[entry.child], base=self._ids[entry.base]
            )
            state.put_entry(self._ids[place.directory], place.name, moved)
        for inode, object_id in self._linked.items():
            state.put_inode(inode, object_id)
        recount(state, set(self._ids.values()) - {0}, state.put_object)

    def _find(self, object_id: int) -> None:
        """Give an object its id in the older overlay, after the directories above its origin."""
        chain = []
        while object_id not in self._ids:
            record = self._records[object_id]
            if not record.is_directory or record.born < self._since:
                self._ids[object_id] = object_id
            elif record.base is None:
                self._ids[object_id] = self._state.new_id()
            else:
                chain.append(object_id)
                object_id = record.base.origin.directory
        for object_id in reversed(chain):
            self._ids[object_id] = self._enrolled(self._records[object_id])

    def _enrolled(self, record: Object) -> int:
        assert record.base is not None
        state, origin = self._state, self._place(record.base.origin)
        entry = state.entry(origin.directory, origin.name)
        if entry and entry.child and state.object(entry.child).is_directory:
            return entry.child
        object_id = state.new_id()
        base = replace(record.base, origin=origin)
        state.put_object(object_id, replace(untouched(record), places=(origin,), base=base))
        state.put_entry(origin.directory, origin.name, Entry(object_id, object_id))
        return object_id

    def _place(self, place: Place) -> Place:
        return Place(self._ids[place.directory], place.name)

    def _moved(self, record: Object) -> Object:
        base = record.base and replace(record.base, origin=self._place(record.base.origin))
        return replace(record, places=tuple(map(self._place, record.places)), base=base)
