"""Bringing the project's newer edits into a private view."""

import stat

from msgspec.structs import replace

from cowfs.engine.nodes import Node
from cowfs.engine.private.copyup import CopyUp
from cowfs.engine.private.files import Files
from cowfs.engine.private.parts import Parts
from cowfs.engine.private.publishing import reasons
from cowfs.engine.private.publishing.actions import Clash
from cowfs.engine.private.publishing.plan import signature
from cowfs.engine.private.records import MARKED, Base, Entry, Object, Place
from cowfs.engine.trees import join
from cowfs.store.table import one

_FILE_AGAINST_FILE = (
    reasons.BOTH_ADDED,
    reasons.OVERLAP,
    reasons.BINARY,
    reasons.UNMERGEABLE,
    reasons.STALE,
)


class Updater:
    """Makes the project's version the base. A conflict between a directory and a file has no form
    in the view: it lasts until the view's side is moved away."""

    def __init__(self, parts: Parts, copy_up: CopyUp, files: Files, pid: int) -> None:
        self._parts = parts
        self._state = parts.state
        self._live = parts.live
        self._copy_up = copy_up
        self._files = files
        self._pid = pid

    def take_in(self, clash: Clash) -> None:
        """A clash without a reason is a clean merge."""
        place = clash.place
        entry = self._state.entry(place.directory, place.name)
        directory = self._directory(clash.path)
        if entry is None or directory is None or directory.id != place.directory:
            return
        if not entry.child:
            self._bring_back(directory, place, entry)
        elif clash.reason == reasons.DELETED_IN_PROJECT:
            self._make_new(place, entry)
        elif clash.reason == reasons.PARENT_GONE:
            self._accept_loss(directory)
            self._make_new(place, entry)
        elif clash.text is not None or clash.reason in _FILE_AGAINST_FILE:
            self._rebase(directory, clash, entry)
        self._parts.caches.stale_entry(directory, place.name)
        self._parts.journal.make_room()

    def _directory(self, path: bytes) -> Node | None:
        directory = self._live.root
        for name in path.split(b"/")[:-1]:
            found = self._live.find(directory, name)
            if found is None or not found[0].is_directory:
                return None
            directory = found[0]
        return directory

    def _rebase(self, directory: Node, clash: Clash, entry: Entry) -> None:
        """The text goes in first, so that a kill leaves a conflict rather than a lost edit."""
        found = self._live.find(directory, clash.place.name)
        if found is None or found[0].is_directory:
            return
        node = found[0]
        if clash.text is not None:
            if clash.reason:
                self._parts.journal.put(MARKED, one(self._state.generation), True)
            done = 0
            while done < len(clash.text):
                done += self._files.write(node, done, clash.text[done:], self._pid)
            self._files.truncate(node, len(clash.text), self._pid)
            self._parts.caches.stale_content(node)
        moved = self._state.object(entry.child).base is not None and not entry.base
        subject = entry.child if moved and clash.reason != reasons.BOTH_ADDED else entry.base
        if subject:
            self._state.put_object(subject, self._with_new_base(subject))
        elif base := self._new_base(directory, clash.place):
            entry = replace(entry, base=base)
        self._flag(clash.place, entry, unresolved=bool(clash.reason))

    def _with_new_base(self, object_id: int) -> Object:
        record, path = self._state.object(object_id), self._parts.lower.path(self._state, object_id)
        self._parts.seen.note_path(path)
        fresh = record.base and self._copy_up.snapshot(record.base.origin, path)
        if (
            record.base is None
            or fresh is None
            or stat.S_IFMT(fresh.attributes.mode) != record.kind
        ):
            return record
        if record.kind != stat.S_IFREG:
            return replace(record, base=fresh)
        record = replace(record, base=replace(fresh, attributes=record.base.attributes))
        return self._copy_up.rebased(object_id, record, save=True)

    def _new_base(self, directory: Node, place: Place) -> int:
        """The id of a record for what the project has added under a name, or 0."""
        above = self._live.lower_path(directory)
        if above is None:
            above = self._copy_up.adopt_lower(directory)
        base = None if above is None else self._copy_up.snapshot(place, join(above, place.name))
        if base is None:
            return 0
        object_id, _ = self._copy_up.add_base(base)
        record = self._with_new_base(object_id)
        self._state.put_object(object_id, replace(record, places=(), links=-1))
        return object_id

    def _bring_back(self, directory: Node, place: Place, entry: Entry) -> None:
        """The view deleted a file that the project changed. Deleting it again resolves that."""
        self._state.put_entry(place.directory, place.name, None)
        found = self._live.find(directory, place.name)
        if found is None or found[0].is_directory or found[0].id:
            self._live.nodes.unplace(directory, place.name)
            self._state.put_entry(place.directory, place.name, entry)
            return
        self._parts.seen.note_path(self._live.lower_path(found[0]) or b"")
        self._copy_up.enrol(found[0])
        self._flag(place, Entry(found[0].id, found[0].id), unresolved=True)

    def _make_new(self, place: Place, entry: Entry) -> None:
        """The project deleted a file that the view changed, which now counts as the view's own."""
        record = self._state.object(entry.child)
        if record.is_directory:
            return
        if record.base is not None:
            self._leave_base(entry.child, record.base)
            links = record.links + record.base.links
            record = replace(record, base=None, links=links, inode=record.base.inode)
            self._state.put_object(entry.child, record)
        self._flag(place, Entry(entry.child, 0), unresolved=True)

    def _leave_base(self, object_id: int, base: Base) -> None:
        """The names that began from this object get records of their own to begin from."""
        places = [base.origin]
        if base.links > 1:
            places = [place for place, e in self._state.all_entries() if e.base == object_id]
        for place in places:
            entry = self._state.entry(place.directory, place.name)
            if entry is not None and entry.base == object_id:
                stand_in, record = self._copy_up.add_base(
                    replace(base, origin=place, saved=0, checksum=None)
                )
                self._state.put_object(stand_in, replace(record, places=(), links=-base.links))
                self._state.put_entry(place.directory, place.name, replace(entry, base=stand_in))

    def _accept_loss(self, directory: Node) -> None:
        """A commit may make these directories again, for the files that are resolved in them."""
        for each in directory.lineage():
            entry = self._state.entry(each.parent.id, each.name) if each.parent else None
            if (
                each.parent
                and entry
                and entry.child == entry.base
                and not self._live.has_lower(each)
            ):
                entry = replace(entry, reported_lost=True)
                self._state.put_entry(each.parent.id, each.name, entry)

    def _flag(self, place: Place, entry: Entry, *, unresolved: bool) -> None:
        mark = signature(self._parts, entry.child) if unresolved else 0
        self._state.put_object(
            entry.child, replace(self._state.object(entry.child), unresolved=mark)
        )
        self._state.put_entry(place.directory, place.name, entry)
