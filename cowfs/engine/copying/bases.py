"""Giving the view the version that a change in the working copy began from.

The view shows the project as it is now, and the copy shows it as it was. A change that simply went
in would take the project's newer version for its base, and its commit would revert that edit.
"""

import stat

from msgspec.structs import replace

from cowfs.disk import data, entries
from cowfs.engine.copying.manifest import Known, name_of, parent_of
from cowfs.engine.copying.sides import NOBODY, Sides
from cowfs.engine.nodes import Caller, Node
from cowfs.engine.private.copyup import CopyUp
from cowfs.engine.private.records import Attributes, Base, Entry, Object, Place, Stratum
from cowfs.engine.scanning.folder import sight_of
from cowfs.engine.trees import join
from cowfs.store.stamps import time_of

ABSENT = Entry(0, 0)
"""The view has nothing under this name, and never saw the project have anything."""


class Bases:
    def __init__(self, sides: Sides) -> None:
        self._sides = sides
        self._parts = parts = sides.parts
        self._live, self._state = parts.live, parts.state
        self._known = sides.manifest.known
        self._copy_up = CopyUp(parts)
        self._directories = {b"": parts.live.root}
        self.hollow: set[bytes] = set()
        """Files that were pinned with no content, since their old text was not kept."""
        self.pinned: set[bytes] = set()
        self.entered: set[bytes] = set()
        """Directories whose names have changed in the view, which gave them another mtime."""

    def directory(self, path: bytes) -> Node:
        """The view's node for a directory of the manifest."""
        missing = []
        while path not in self._directories:
            missing.append(path)
            path = parent_of(path)
        for path in reversed(missing):
            node = self.pin(path)
            if node is None or not node.is_directory:
                # A verb took it away while something was being written in it.
                if node is not None:
                    self.clear(self._directories[parent_of(path)], name_of(path), node)
                    self.call_stale(path)
                node = self.make(path, self._known[path].attributes)
            self._directories[path] = node
        return self._directories[path]

    def forget_directories(self) -> None:
        self._directories = {b"": self._live.root}

    def find(self, path: bytes) -> Node | None:
        """Pins nothing."""
        node = self._live.root
        for name in path.split(b"/") if path else ():
            found = self._live.find(node, name) if node.is_directory else None
            if found is None:
                return None
            node = found[0]
        return node

    def pin(self, path: bytes, *, is_directory: bool = False) -> Node | None:
        """Make the view show at `path` what the manifest has, unless the view's own change is
        there. A new directory, as `is_directory` announces, joins one that the project added."""
        directory, name = self.directory(parent_of(path)), name_of(path)
        known, entry = self._known.get(path), self._entry(directory, name)
        found = self._live.find(directory, name)
        node = found[0] if found else None
        if known is None:
            if node is None or entry is not None or (node.is_directory and is_directory):
                return node
            self.hide(directory, name)
            return None
        object_id = node.id if node else entry.child if entry else 0
        record = self._state.object(object_id) if object_id else None
        if record is not None and (record.strata or not record.needs_lower):
            return node
        if entry is not None and (record is None or record.kind != known.sight.kind):
            return node
        if node is not None and self._is_current(known, node):
            return node
        self._parts.begin()
        names = [path]
        if record is None or record.base is None or record.kind != known.sight.kind:
            object_id, record = self._add(directory, known)
        elif record.kind == stat.S_IFREG:
            inode = known.sight.inode
            names = [each.path for each in self._known.values() if each.sight.inode == inode]
        if record.kind == stat.S_IFREG:
            text = self._sides.texts.get(known.digest)
            if text is None:
                self._call_hollow(names)
            self._state.put_object(object_id, self._with_content(object_id, record, known, text))
        self.pinned.add(path)
        self._live.nodes.unplace(directory, name)
        found = self._live.find(directory, name)
        return found[0] if found else None

    def make(self, path: bytes, rights: Attributes) -> Node:
        directory, maker = (
            self.directory(parent_of(path)),
            Caller(NOBODY, rights.uid, rights.gid, 0),
        )
        self.entered.add(parent_of(path))
        return self._sides.engine.naming.make(
            directory, name_of(path), rights.mode, maker, device=rights.device, target=rights.target
        )[0]

    def clear(self, directory: Node, name: bytes, node: Node) -> None:
        """What a directory still holds was never in the copy. The project's stays the project's."""
        naming, hidden = self._sides.engine.naming, []
        if not node.is_directory:
            naming.unlink(directory, name, NOBODY)
            return
        for each in self._live.listing(node):
            found = self._live.find(node, each)
            if found and self._entry(node, each):
                self.clear(node, each, found[0])
            elif found:
                self.hide(node, each)
                hidden.append(each)
        self._directories.pop(directory.path(name) or b"/", None)
        naming.remove_directory(directory, name, NOBODY)
        for each in hidden:
            self.reveal(node, each)

    def hide(self, directory: Node, name: bytes) -> None:
        """What the project added after the copy was made."""
        self._parts.begin()
        self._copy_up.enrol(directory)
        self._state.put_entry(directory.id, name, ABSENT)
        self._live.nodes.unplace(directory, name)

    def reveal(self, directory: Node, name: bytes) -> None:
        """Left hidden, it would be a conflict."""
        if self._entry(directory, name) == ABSENT:
            self._state.put_entry(directory.id, name, None)

    def call_stale(self, path: bytes) -> None:
        """The change here began from another version than its base, so it cannot be merged."""
        directory = self.directory(parent_of(path))
        entry = self._entry(directory, name_of(path))
        for object_id in filter(None, {entry.child, entry.base} if entry else ()):
            record = self._state.object(object_id)
            if record.base is not None and not record.is_directory:
                stale = replace(record.base, stale=True)
                self._state.put_object(object_id, replace(record, base=stale))

    def pin_repositories(self) -> None:
        """Git's files only make sense together, so all of them go back to what the copy has."""
        needs_basis = self._parts.conventions.needs_basis
        for path, known in list(self._known.items()):
            if known.sight.is_directory and needs_basis(join(path, b"HEAD")):
                listed = (join(path, name) for name in self._live.listing(self.directory(path)))
                for each in filter(needs_basis, {*listed, *self._sides.manifest.children[path]}):
                    self.pin(each)

    def note_basis(self, path: bytes) -> None:
        """Before any change goes in: the order in which git made them is not known."""
        node, directory, name = self.pin(path), self.directory(parent_of(path)), name_of(path)
        self._parts.begin()
        self._copy_up.enrol(node or directory)
        entry = self._entry(directory, name) or ABSENT
        noted = self._sides.engine.naming.with_basis(directory, name, entry)
        self._state.put_entry(directory.id, name, noted)

    def _entry(self, directory: Node, name: bytes) -> Entry | None:
        return self._state.entry(directory.id, name) if directory.id else None

    def _is_current(self, known: Known, node: Node) -> bool:
        if node.kind != known.sight.kind or node.is_directory:
            return node.kind == known.sight.kind
        # First, so that an edit after this look makes the engine take its base for stale.
        self._parts.seen.note_path(self._live.lower_path(node) or b"")
        origin = self._sides.origin_of(node)
        if origin is None or sight_of(origin) == known.origin:
            return origin is not None
        if node.kind != stat.S_IFREG or origin.st_mode != (known.origin or known.sight).mode:
            return False
        return self._sides.has_same_content(known, node)

    def _add(self, directory: Node, known: Known) -> tuple[int, Object]:
        self._copy_up.enrol(directory)
        was, place = known.origin or known.sight, Place(directory.id, name_of(known.path))
        rights = replace(known.attributes, mode=was.mode, uid=was.uid, gid=was.gid)
        links = 2 if was.is_directory else 1
        inode = known.origin.inode if known.origin else 0
        object_id, record = self._copy_up.add_base(Base(place, inode, 0, links, was.stamp, rights))
        self._state.put_entry(directory.id, place.name, Entry(object_id, object_id))
        return object_id, record

    def _call_hollow(self, names: list[bytes]) -> None:
        manifest = self._sides.manifest
        self.hollow.update(names)
        manifest.note(doubtful=(*manifest.standing.doubtful, *names))

    def _with_content(
        self, object_id: int, record: Object, known: Known, text: bytes | None
    ) -> Object:
        assert record.base is not None
        stamp = (known.origin or known.sight).stamp
        inode = known.origin.inode if known.origin else 0
        base = replace(record.base, inode=inode, stamp=stamp, saved=0, checksum=None)
        if text is not None:
            base = self._copy_up.save(object_id, base, text)
        fd = self._parts.contents.create(b"%d" % object_id)
        try:
            data.write(fd, 0, text or b"")
        finally:
            entries.close(fd)
        strata = (Stratum(self._parts.timeline.epoch, 0),)
        return replace(record, base=base, strata=strata, mtime=record.mtime or time_of(stamp.mtime))
