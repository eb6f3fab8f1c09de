"""After a power cut: bringing the ledger in line with as much of the project as reached the disk.

The ledger may be ahead of the project, behind it, or both. The before-images need no repair, since
they are true whichever mutations took place. Every name that the view can have changed has one, or
lies in a directory that the view made, so those are all that is looked at.
"""

import os
import stat
from collections import defaultdict
from typing import Any

from cowfs.disk import attributes
from cowfs.engine.live import Found
from cowfs.engine.nodes import Node
from cowfs.engine.through.mutation import leave, take_note
from cowfs.engine.through.parts import Parts
from cowfs.engine.through.records import (
    INODES,
    LEASE,
    NAME_IMAGES,
    NAMES,
    OBJECT_IMAGES,
    OBJECTS,
    PLAN,
    STEPS_DONE,
    Attach,
    Binding,
    Lease,
    Name,
    Place,
)
from cowfs.engine.through.resolver import Resolver
from cowfs.store.stamps import stamp_of
from cowfs.store.table import Table, number, one


class Aftermath:
    """Safe to repeat: it goes by the stamps, and changes those last."""

    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._journal = journal = parts.journal
        self._ledger = parts.ledger
        self._live = parts.live
        self._lease = journal.get(LEASE, b"") or Lease(0, 0)
        self._ids: dict[tuple[int, int], int] = {}
        self._objects: list[int] = []
        self._names: dict[int, set[bytes]] = defaultdict(set)
        self._new_directories: set[int] = set()
        self._remade = {
            step.target: step.object
            for _, batch in journal.scan(PLAN)
            for step in batch.steps
            if isinstance(step, Attach)
        }
        self._differed = False

    def run(self) -> None:
        self._gather()
        waiting = {*self._names, *self._new_directories}
        # A directory that is not where the ledger has it turns up in one that is.
        while reached := self._reach(waiting):
            waiting -= reached
        gone = list(waiting)
        while gone:
            gone += self._vacate(gone.pop())
        self._restamp()
        self._journal.put(STEPS_DONE, b"", None)  # Any of a rewind's steps may have been lost.
        if self._differed and not self._parts.timeline.mutations and self._has_images():
            self._parts.timeline.propose_mutation()
            self._journal.keep()

    def _has_images(self) -> bool:
        epoch = one(self._parts.timeline.epoch)
        tables: list[Table[Any]] = [NAME_IMAGES, OBJECT_IMAGES]
        return any(any(self._journal.scan(table, epoch)) for table in tables)

    def _gather(self) -> None:
        """The history counts too: in fast mode it may have overtaken the project."""
        for key, record in self._journal.scan(OBJECTS):
            self._objects.append(number(key))
            self._ids[record.inode, record.generation] = number(key)
            if stat.S_ISDIR(record.mode) and record.born:
                self._new_directories.add(number(key))
        for key, _ in self._journal.scan(NAME_IMAGES):
            self._names[number(key, 1)].add(key[16:])

    def _reach(self, waiting: set[int]) -> set[int]:
        resolver = Resolver(self._parts)
        found = [node for key in waiting if (node := resolver.node(key)) is not None]
        reached = {node.id for node in found}
        for directory in found:
            self._visit(directory, found)
        return reached & waiting

    def _visit(self, directory: Node, waiting: list[Node]) -> None:
        names = self._names[directory.id]
        if directory.id in self._new_directories:
            names = names.union(self._live.names(directory), self._known_names(directory.id))
        for name in sorted(names):
            made = self._reconcile(directory, name)
            if made is not None and made.is_directory:
                self._new_directories.add(made.id)
                waiting.append(made)
            self._journal.make_room()

    def _known_names(self, directory: int) -> list[bytes]:
        return [key[8:] for key, _ in self._journal.scan(NAMES, one(directory), one(directory + 1))]

    def _reconcile(self, directory: Node, name: bytes) -> Node | None:
        """Returns the object under this name if only the cut kept it out of the ledger."""
        found = self._live.lookup(directory, name)
        before = (self._ledger.name(directory.id, name) or Name(0, 0)).child
        before = before if before and self._ledger.get(before) else 0  # The history has let it go.
        after = self._identify(found[0]) if found else 0
        if after == before and (after or found is None):
            return None
        nodes, made = {directory.id: directory}, False
        if found is not None and after:
            nodes[after] = found[0]
            own = self._is_own(after, found[1]) or self._is_own_directory(directory)
        elif found is not None:
            own = made = self._is_own_creation(found)
            after = self._id_for(Place(directory.id, name), found[0]) if made else 0
        else:
            own = self._is_own_directory(directory) or self._live.in_store(before) is not None
        if not own:
            return None
        self._differed = True
        binding = Binding(directory.id, name, before, after, made)
        return take_note(self._parts, [binding], nodes, {})

    def _identify(self, node: Node) -> int:
        """The ledger forgets the inode number of what it saw deleted, here too early."""
        if not self._ledger.identify(node) and (node.inode, node.generation) in self._ids:
            self._journal.put(INODES, one(node.inode), self._ids[node.inode, node.generation])
        return self._ledger.identify(node)

    def _id_for(self, place: Place, node: Node) -> int:
        former = self._remade.get(place)
        if former is not None and stat.S_IFMT(self._ledger.require(former).mode) == node.kind:
            return former
        return self._ledger.new_id()

    def _is_own(self, object_id: int, status: os.stat_result) -> bool:
        """A version is no outside edit if it is older than the ledger's, or the lease covers it."""
        known = self._ledger.require(object_id).stamp.ctime
        return status.st_ctime_ns <= known or self._lease.covers(status.st_ctime_ns)

    def _is_own_directory(self, directory: Node) -> bool:
        return self._is_own(directory.id, self._live.status(directory))

    def _is_own_creation(self, found: Found) -> bool:
        ctime = found[1].st_ctime_ns
        birth = attributes.birth_time(self._live.fd(found[0])) or ctime
        # What has since entered a directory is judged by itself.
        return self._lease.covers(birth) and (found[0].is_directory or self._lease.covers(ctime))

    def _vacate(self, directory: int) -> list[int]:
        """Nothing is left in a directory that the view removed, or never got to make. Returns
        what the ledger had there."""
        record = self._ledger.get(directory)
        if record is None or record.places:
            return []  # It was lost outside, which an abort has to know.
        children = []
        for name in self._known_names(directory):
            known = self._ledger.name(directory, name)
            if known and known.child and self._ledger.get(known.child):
                leave(self._parts, known.child, Place(directory, name))
                self._ledger.put_name(directory, name, Name(0, known.epoch, known.token, mine=0))
                children.append(known.child)
        return children

    def _restamp(self) -> None:
        resolver = Resolver(self._parts)
        for object_id in self._objects:
            node = resolver.node(object_id)
            if node is None:
                continue
            status, record = self._live.status(node), self._ledger.require(object_id)
            if stamp_of(status) != record.stamp and self._is_own(object_id, status):
                self._ledger.restamp(node, status, record)
                self._differed = True
                self._journal.make_room()
