"""The two commonest mutations where nothing is unusual, without the general way's questions.

They follow the same protocol and leave the same records, which a test compares.
"""

import os
import stat

from msgspec.structs import replace

from cowfs.disk import attributes, entries
from cowfs.engine.live import Found
from cowfs.engine.nodes import Node
from cowfs.engine.through.mutation import Mutation
from cowfs.engine.through.parts import Parts
from cowfs.engine.through.records import (
    INODES,
    NAMES,
    OBJECT_IMAGES,
    OBJECTS,
    Binding,
    Name,
    Object,
    Place,
)
from cowfs.store.stamps import stamp_of
from cowfs.store.table import one, two


class Shortcuts:
    """Each has done nothing if it returns None or False."""

    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._live = parts.live
        self._journal = parts.journal

    def create(
        self, directory: Node, name: bytes, path: bytes, mode: int, pid: int
    ) -> Found | None:
        """A regular file."""
        parts, journal, live = self._parts, self._journal, self._live
        holder = self._undisturbed(directory, name)
        if holder is None or name in directory.children or not entries.lacks(directory.fd, name):
            return None
        epoch, key = parts.timeline.epoch, one(directory.id) + name
        known = journal.get(NAMES, key) or Name(0, epoch)
        if known.child:
            return None
        with Mutation(parts, pid) as mutation:
            object_id = parts.ledger.new_id()
            if holder.born != epoch:
                parts.images.save_name(directory.id, name, known)
            mutation.declare(Binding(directory.id, name, 0, object_id, True), directory)
            mutation.start("create", path)
            fd = entries.create(directory.fd, name, stat.S_IMODE(mode))
            status = attributes.status(fd)
            inode, generation = live.inode(status), entries.generation(fd)
            node = mutation.made = live.nodes.add(
                stat.S_IFREG, inode, generation, status.st_ctime_ns
            )
            node.id, node.epoch, node.watched = object_id, epoch, directory.watched
            live.nodes.place(node, directory, name)
            rights = status.st_mode, status.st_uid, status.st_gid, status.st_nlink
            places = (Place(directory.id, name),)
            record = Object(inode, generation, *rights, stamp_of(status), places, epoch, epoch)
            journal.put(OBJECTS, one(object_id), record)
            journal.put(INODES, one(inode), object_id)
            journal.put(
                NAMES, key, Name(object_id, epoch, known.token, None, known.meant, object_id)
            )
            self._restamp(directory, holder)
            mutation.is_noted = True
            live.adopt_descriptor(node, fd)
        return node, status

    def unlink(self, directory: Node, name: bytes, path: bytes, found: Found, pid: int) -> bool:
        """The one name of a regular file from before this epoch, which goes into the store."""
        parts, (node, status) = self._parts, found
        ledger, epoch = parts.ledger, parts.timeline.epoch
        is_plain = node.kind == stat.S_IFREG and status.st_nlink == 1 and not node.aliases
        if not is_plain or node.epoch == epoch or status.st_dev != parts.store_device:
            return False
        record, holder = ledger.record(node), self._undisturbed(directory, name)
        if holder is None or holder.born == epoch or node.held:
            return False
        if record and (record.born == epoch or record.token or record.stamp != stamp_of(status)):
            return False
        with Mutation(parts, pid) as mutation:
            known = ledger.observe_name(directory, name, found)
            parts.images.save_name(directory.id, name, known)
            mutation.declare(Binding(directory.id, name, node.id, 0), directory, node)
            mutation.hold(node, status)
            mutation.start("unlink", path)
            held, held_name = parts.store.held, b"%d" % node.id
            entries.rename(directory.fd, name, held, held_name)
            node.held = True
            status = entries.status(held, held_name)
            if self._live.inode(status) == node.inode:  # Else it was replaced an instant ago.
                self._note_removal(directory, name, node, status)
                ledger.put_name(
                    directory.id, name, Name(0, epoch, known.token, None, known.meant, 0)
                )
                self._restamp(directory, holder)
                mutation.is_noted = True
        return True

    def _note_removal(
        self, directory: Node, name: bytes, node: Node, status: os.stat_result
    ) -> None:
        parts, place = self._parts, Place(directory.id, name)
        parts.live.nodes.unplace(directory, name)
        node.ctime, record = status.st_ctime_ns, parts.ledger.require(node.id)
        places = tuple([each for each in record.places if each != place])
        record = replace(record, places=places, left=place, left_at=parts.log.now)
        parts.ledger.restamp(node, status, record)

    def _undisturbed(self, directory: Node, name: bytes) -> Object | None:
        """The directory's record, if this epoch has all it needs of it, and that is up to date."""
        parts = self._parts
        epoch = parts.timeline.epoch
        if directory.epoch != epoch or self._live.true_modes:
            return None
        if name in parts.conventions.distilled_names:
            return None
        record = self._journal.get(OBJECTS, one(directory.id))
        status = attributes.status(self._live.fd(directory))
        if record is None or record.stamp != stamp_of(status) or record.inode != directory.inode:
            return None
        if record.born != epoch and not self._journal.get(OBJECT_IMAGES, two(epoch, directory.id)):
            return None
        return record if directory.ctime == status.st_ctime_ns else None

    def _restamp(self, directory: Node, record: Object) -> None:
        status = attributes.status(directory.fd)
        directory.ctime = status.st_ctime_ns
        self._parts.ledger.restamp(directory, status, record)
