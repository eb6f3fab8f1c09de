"""Bringing nodes, and so an adapter's caches, in line after an abort or a commit.

A node keeps its number wherever its object lives on, for the sake of open files and of `getcwd`.
"""

import stat
from collections.abc import Iterable

from msgspec.structs import replace

from cowfs.disk import entries
from cowfs.engine.nodes import Node
from cowfs.engine.private.appearance import NEW_INODES
from cowfs.engine.private.contents import LOWER
from cowfs.engine.private.parts import Parts
from cowfs.engine.private.records import ROOT_ID, Object, Place
from cowfs.engine.private.state import Records


class Reconciler:
    """Make one before the overlay changes. It keeps a way to read the records as they were."""

    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._live = parts.live
        self._caches = parts.caches
        self._before = Records(parts.journal, parts.state.generation)
        self._located: dict[int, Node | None] = {ROOT_ID: parts.live.root}
        self._since = 0
        self._kept_open: dict[Node, int] = {}

    def rewound(self, past: Records | None, since: int) -> None:
        """After a rewind to `past`, which began with epoch `since`; None is the empty overlay."""
        live, self._since = self._live, since
        self._parts.lower.release()
        live.appearance.forget()
        previous: dict[tuple[Node, bytes], Node | None] = {}
        moved = []
        for node in self._concerned(past, since):
            record = self._before.object(node.id)
            goes = node is not live.root and record.born >= since
            if not goes and past is not None and not _mentions(past, node.id):
                continue
            if node.is_directory and (not goes or record.base is not None):
                names = set(past.former_entries.get(node.id, ()) if past else ())
                names.update(self._before.entries(node.id) if goes or past is None else ())
                previous.update({(node, name): node.children.get(name) for name in names})
            self._drop_caches(node)
            if not goes:
                moved.append(node.id)
            elif record.base is None or node.inode >= NEW_INODES:
                live.end(node, _detached(record))
            else:
                moved.append(node.id)
                self._demote(node)
        for directory, name in previous:
            live.nodes.unplace(directory, name)
        live.identify_again()
        for object_id in moved:
            self._locate(object_id)
        for (directory, name), child in previous.items():
            if child is None or directory.children.get(name) is not child:
                self._caches.stale_entry(directory, name)

    def _concerned(self, past: Records | None, since: int) -> list[Node]:
        """Not the nodes of earlier changes, which may be very many."""
        owned, young = self._live.owned, self._parts.state.ids_since(since)
        if past is None or len(young) > len(owned):
            return list(owned.values())
        ids = {*young, *past.former_objects, *past.former_entries}
        return [owned[object_id] for object_id in sorted(ids) if object_id in owned]

    def _drop_caches(self, node: Node) -> None:
        if node is not self._live.root and not (node.is_directory and node.fd < 0):
            self._parts.descriptors.close(node)
        self._caches.stale_content(node)
        if node.lookups and node.kind == stat.S_IFREG:
            self._caches.rewound.add(node)

    def _demote(self, node: Node) -> None:
        """The node is lower's again."""
        del self._live.owned[node.id]
        node.id = node.ctime = node.written = 0
        self._live.nodes.by_inode[node.inode] = node
        for directory, name in node.places():
            self._live.nodes.unplace(directory, name)

    def _locate(self, object_id: int) -> None:
        """Give an object its place again, by looking up the way to it."""
        chain: list[tuple[int, Place | None]] = []
        while object_id not in self._located:
            record = self._before.object(object_id)
            place = record.base.origin if record.base and record.born >= self._since else None
            place = place or (record.places[-1] if record.places else None)
            self._located[object_id] = None
            chain.append((object_id, place))
            object_id = place.directory if place else ROOT_ID
        for object_id, place in reversed(chain):
            directory = self._located[place.directory] if place else None
            try:
                found = self._live.find(directory, place.name) if directory and place else None
            except OSError:
                continue
            self._located[object_id] = found and found[0]

    def keep_open(self) -> None:
        """Before a publish deletes them: open the project's files that are still in use."""
        live = self._live
        for node in live.owned.values():
            record = self._before.object(node.id) if node.parent is None and node.lookups else None
            if record is not None and record.needs_lower:
                try:
                    fd = self._parts.contents.source(self._before, node.id, record, LOWER)
                except OSError:
                    continue
                self._kept_open[node] = entries.duplicate(fd)

    def close(self) -> None:
        while self._kept_open:
            entries.close(self._kept_open.popitem()[1])

    def published(self, adjusted: Iterable[bytes]) -> None:
        """After a commit, every node that has a name stands for what the project has there."""
        live = self._live
        self._parts.lower.release()
        self._parts.descriptors.close_cached()
        records = {node: self._before.object(node.id) for node in live.owned.values()}
        live.owned = {ROOT_ID: live.root}
        waiting = [(live.root, ROOT_ID)]
        while waiting:
            directory, former_id = waiting.pop()
            self._caches.stale_content(directory)
            decided = self._before.entries(former_id)
            names = set(decided).difference(directory.children)
            if directory is not live.root and records[directory].base is None:
                names.update(set(live.names(directory)).difference(directory.children))
            for name, node in list(directory.children.items()):
                former_id = node.id
                if former_id and self._rebind(node, records[node], directory, name):
                    waiting += [(node, former_id)] if node.is_directory else []
                elif former_id or name in decided:
                    names.add(name)
                    live.nodes.unplace(directory, name)
                    if not former_id:  # Another link of it has been rebound.
                        live.find(directory, name)
            for name in names:
                self._caches.stale_entry(directory, name)
        for node, record in records.items():
            if not node.id or node is live.root:
                continue
            # What is left has no name, or is a link in a directory that the view never changed.
            places = [place for place in node.places() if place[0].path() is not None]
            if not any(self._rebind(node, record, *place) for place in places):
                self._end(node, record)
        self.revisit(adjusted)

    def revisit(self, paths: Iterable[bytes]) -> None:
        for path in paths:
            self._revisit(path)

    def _rebind(self, node: Node, record: Object, directory: Node, name: bytes) -> bool:
        live = self._live
        try:
            status = entries.status(live.fd(directory), name)
        except OSError:
            return False
        if stat.S_IFMT(status.st_mode) != node.kind:
            return False
        generation = entries.generation(live.fd(directory), name)
        if not live.may_stand_for(node, status, generation):
            return False
        if live.nodes.by_inode.get(node.inode) is node:
            del live.nodes.by_inode[node.inode]
        if node.inode >= NEW_INODES:  # A former number of the project's may be another's by now.
            live.numbers[node] = node.inode
        node.id, node.inode, node.ctime = 0, live.inode(status), status.st_ctime_ns
        node.generation = generation
        node.watched, node.written = False, 0
        live.nodes.by_inode[node.inode] = node
        live.place(node, directory, name)
        self._caches.stale_attributes(node)
        if record.needs_lower and not record.strata:
            self._caches.stale_content(node)
        return True

    def _end(self, node: Node, record: Object) -> None:
        live = self._live
        for directory, name in node.places():
            live.nodes.unplace(directory, name)
        if node in self._kept_open:
            self._parts.contents.kept[node.id] = self._kept_open.pop(node)
        live.end(node, _detached(record))

    def _revisit(self, path: bytes) -> None:
        """The project has something else here than the view had."""
        directory, names = self._live.root, path.split(b"/")
        while len(names) > 1 and names[0] in directory.children:
            directory = directory.children[names.pop(0)]
        self._caches.stale_entry(directory, names[0])
        if node := directory.children.get(names[0]):
            self._caches.stale_content(node)
            self._live.lookup(directory, names[0])


def _mentions(past: Records, object_id: int) -> bool:
    return object_id in past.former_objects or object_id in past.former_entries


def _detached(record: Object) -> Object:
    return replace(record, base=None, places=(), links=0)
