"""Bringing nodes, and so an adapter's caches, in line after a partial verb or an undo.

A node stays with its object if the overlay still has that, and else with its path.
"""

import stat

from msgspec.structs import replace

from cowfs.disk import entries
from cowfs.engine.nodes import Node
from cowfs.engine.private.appearance import NEW_INODES
from cowfs.engine.private.parts import Parts
from cowfs.engine.private.records import ROOT_ID, Entry, Object


class Resettler:
    """Make one before the overlay changes. With `rewinds`, files may get other content."""

    def __init__(self, parts: Parts, *, rewinds: bool) -> None:
        self._parts = parts
        self._live = live = parts.live
        self._state = state = parts.state
        self._caches = parts.caches
        self._rewinds = rewinds
        self._records = {node: live.record(node) for node in live.owned.values()}
        self._entries = {n: state.entries(n.id) for n in self._records if n.is_directory}
        self._reachable = {ROOT_ID: True}
        self._loose: dict[Node, Object] = {}
        self._rebound: set[Node] = set()

    def run(self) -> None:
        live = self._live
        self._parts.lower.release()
        self._parts.descriptors.close_cached()
        live.appearance.forget()
        for node, was in self._records.items():
            now = self._state.get(node.id)
            if not self._is_reachable(node.id) and (now != was or was.places):
                self._loose[node] = was
                del live.owned[node.id]
            elif now is not None and now != was:
                self._refresh(node, was, now)
        waiting = [node for node in live.owned.values() if node.is_directory]
        while waiting:
            waiting += self._visit(waiting.pop())
        for node, was in self._loose.items():
            for directory, name in node.places():
                live.nodes.unplace(directory, name)
                self._caches.stale_entry(directory, name)
            self._caches.stale_attributes(node)
            live.end(node, replace(was, base=None, places=(), links=0))
        live.identify_again()
        for node in list(live.owned.values()):
            if node.is_directory and node.parent is None:
                self._locate(node.id)

    def _is_reachable(self, object_id: int) -> bool:
        chain = []
        while object_id not in self._reachable:
            self._reachable[object_id] = False
            record = self._state.get(object_id)
            for place in record.places if record else ():
                entry = self._state.entry(place.directory, place.name)
                if entry and entry.child == object_id:
                    chain.append(object_id)
                    object_id = place.directory
                    break
        found = self._reachable[object_id]
        self._reachable.update(dict.fromkeys(chain, found))
        return found

    def _refresh(self, node: Node, was: Object, now: Object) -> None:
        inner = node.is_directory and node is not self._live.root
        if inner and now.base and not now.inode and node.inode != now.base.inode:
            self._renumber(node, now.base.inode, now.base.generation)
        if node.is_directory and (was.base is None) != (now.base is None):
            node.watched = False
            self._rebound.add(node)
            self._live.watch(node)
        elif node.is_directory and now.inode:
            self._renumber(node, now.inode, 0)
        self._drop_content(node, changed=was.strata != now.strata)

    def _drop_content(self, node: Node, *, changed: bool) -> None:
        if node is not self._live.root:
            self._parts.descriptors.close(node)
        self._caches.stale_content(node)
        if changed and self._rewinds and node.lookups and node.kind == stat.S_IFREG:
            self._caches.rewound.add(node)

    def _visit(self, directory: Node) -> list[Node]:
        """Returns the directories in it that have been rebound."""
        live, before = self._live, self._entries.get(directory, {})
        now = self._state.entries(directory.id) if directory.id else {}
        names = {name for name in before.keys() | now.keys() if before.get(name) != now.get(name)}
        names.update(name for name, node in directory.children.items() if node in self._loose)
        if directory in self._rebound:
            names.update(directory.children, live.listing(directory))
        found = []
        for name in names:
            node, entry = directory.children.get(name), now.get(name)
            self._caches.stale_entry(directory, name)
            if node is None or (
                (entry.child if entry else 0) == node.id and self._is_settled(node, entry)
            ):
                continue
            free = (node in self._loose or not node.id) and node not in self._rebound
            moved = free and self._follow_move(node, entry)
            if moved:
                live.nodes.unplace(directory, name)
            if moved or (free and self._rebind(node, directory, name, entry)):
                self._loose.pop(node, None)
                self._rebound.add(node)
                self._drop_content(node, changed=True)
                found += [node] if node.is_directory else []
            else:
                live.nodes.unplace(directory, name)
        return found

    def _is_settled(self, node: Node, entry: Entry | None) -> bool:
        return node not in self._loose and (entry is None or bool(entry.child))

    def _follow_move(self, node: Node, entry: Entry | None) -> bool:
        """A directory of the project's that the overlay has under another name."""
        if node.id or not node.is_directory or entry is None or entry.base in (0, entry.child):
            return False
        record = self._state.object(entry.base)
        same = record.base is not None and record.base.inode == node.inode
        if not same or entry.base in self._live.owned or not self._is_reachable(entry.base):
            return False
        self._live.own(node, entry.base, record)
        return True

    def _rebind(self, node: Node, directory: Node, name: bytes, entry: Entry | None) -> bool:
        live = self._live
        if entry is not None:
            record = self._state.object(entry.child) if entry.child else None
            if record is None or record.kind != node.kind or entry.child in live.owned:
                return False
            inode = record.inode or (record.base.inode if record.base else 0)
            self._renumber(node, inode, record.base.generation if record.base else 0)
            live.numbers.pop(node, None)
            live.nodes.by_inode[inode] = node
            live.own(node, entry.child, record)
            node.ctime = 0
        else:
            try:
                status = entries.status(live.fd(directory), name)
            except OSError:
                return False
            if stat.S_IFMT(status.st_mode) != node.kind or self._state.by_inode(status.st_ino):
                return False
            generation = entries.generation(live.fd(directory), name)
            if not live.may_stand_for(node, status, generation):
                return False
            self._renumber(node, live.inode(status), generation)
            live.nodes.by_inode[node.inode] = node
            node.id, node.ctime = 0, status.st_ctime_ns
        for place in node.places():
            if place != (directory, name):
                live.nodes.unplace(*place)
                self._caches.stale_entry(*place)
        self._parts.descriptors.close(node)
        node.watched, node.written, node.epoch = False, 0, 0
        live.place(node, directory, name)
        return True

    def _renumber(self, node: Node, inode: int, generation: int) -> None:
        live = self._live
        if live.nodes.by_inode.get(node.inode) is node:
            del live.nodes.by_inode[node.inode]
        if node.inode >= NEW_INODES:
            live.numbers[node] = node.inode
        node.inode, node.generation = inode, generation

    def _locate(self, object_id: int) -> None:
        """Look up the way to a directory that has moved, for the sake of `getcwd` in it."""
        names = []
        while object_id != ROOT_ID and self._is_reachable(object_id):
            place = self._state.object(object_id).places[0]
            names.append(place.name)
            object_id = place.directory
        directory = self._live.root
        for name in reversed(names):
            found = self._live.find(directory, name)
            if found is None:
                return
            directory = found[0]
