"""What the view last knew of each object and name. Any difference from it is an outside edit."""

import os
import stat

from msgspec.structs import replace

from cowfs.disk import data
from cowfs.engine.live import Found, Live
from cowfs.engine.nodes import READ, Node
from cowfs.engine.parts import CommonParts
from cowfs.engine.through.records import (
    INODES,
    LAST_ID,
    NAMES,
    OBJECTS,
    ROOT_ID,
    Name,
    Object,
    Place,
)
from cowfs.store.stamps import stamp_of
from cowfs.store.table import one

MOST_PLACES = 16
_ID_BLOCK = 1024


class Ledger:
    def __init__(self, parts: CommonParts, live: Live) -> None:
        self._journal = journal = parts.journal
        self._log = parts.log
        self._timeline = parts.timeline
        self._live = live
        self._loans = parts.loans
        self._conventions = parts.conventions
        self._barriers = parts.barriers
        self._last_id = self._reserved_id = journal.get(LAST_ID, b"") or ROOT_ID
        live.root.id = ROOT_ID

    def get(self, object_id: int) -> Object | None:
        return self._journal.get(OBJECTS, one(object_id))

    def require(self, object_id: int) -> Object:
        record = self.get(object_id)
        if record is None:
            raise self._journal.damaged(f"the record of object {object_id} is missing")
        return record

    def put(self, object_id: int, record: Object) -> None:
        self._journal.put(OBJECTS, one(object_id), record)

    def name(self, directory: int, name: bytes) -> Name | None:
        return self._journal.get(NAMES, one(directory) + name)

    def put_name(self, directory: int, name: bytes, record: Name) -> None:
        self._journal.put(NAMES, one(directory) + name, record)

    def new_id(self) -> int:
        self._last_id += 1
        if self._last_id > self._reserved_id:
            self._reserved_id += _ID_BLOCK
            self._journal.put(LAST_ID, b"", self._reserved_id)
        return self._last_id

    def identify(self, node: Node) -> int:
        """The node's id, or 0 if the journal has no record of it."""
        if not node.id:
            object_id = self._journal.get(INODES, one(node.inode))
            record = self.get(object_id) if object_id else None
            if object_id and record is not None and _describes(record, node):
                node.id = object_id
                if record.needed_by:
                    found = self._live.in_store(object_id)
                    node.held = found is not None and found[0] is node
        return node.id

    def record(self, node: Node) -> Object | None:
        record = self.get(node.id) if self.identify(node) else None
        if record is None or not (_describes(record, node) or node.id == ROOT_ID):
            # Its record was reclaimed, or now stands for a copy that a rewind made.
            node.id = ROOT_ID if node is self._live.root else 0
            node.epoch = 0
            return None
        return record

    def enter(self, node: Node, status: os.stat_result, object_id: int, born: int = 0) -> Object:
        """Start a node's record."""
        node.id, node.epoch = object_id, self._timeline.epoch
        stamp = stamp_of(status)
        record = Object(
            node.inode,
            node.generation,
            self._live.true_modes.get(node, status.st_mode),
            status.st_uid,
            status.st_gid,
            status.st_nlink,
            stamp,
            self._places(node),
            node.epoch,
            born,
            0 if born else stamp.ctime,
        )
        self.put(object_id, record)
        self._journal.put(INODES, one(node.inode), object_id)
        if not born:
            self._barriers.owe()  # Else recovery might take it for one that the view made.
        return record

    def enrol(self, node: Node, status: os.stat_result | None = None) -> Object:
        """The node's record, made to last as long as this epoch's, like those above it."""
        record = self.record(node)
        epoch = self._timeline.epoch
        if record is not None and node.epoch == epoch and not node.aliases:
            return record
        for directory, _ in node.places()[:MOST_PLACES]:
            unentered = []
            for above in directory.lineage():
                if above.epoch == epoch:
                    break
                unentered.append(above)
            for above in reversed(unentered):
                self._renew(above, self.record(above), None)
        return self._renew(node, record, status)

    def _renew(self, node: Node, record: Object | None, status: os.stat_result | None) -> Object:
        if record is None:
            return self.enter(node, status or self._live.status(node), node.id or self.new_id())
        node.epoch = self._timeline.epoch
        places = self._places(node)
        if not node.is_directory or not places:
            # A file's lost names are kept: they say where an outside edit took it from.
            places = tuple(dict.fromkeys(record.places[-MOST_PLACES:] + places))
        if record.epoch != node.epoch or record.places != places:
            record = replace(record, epoch=node.epoch, places=places)
            self.put(node.id, record)
        return record

    def _places(self, node: Node) -> tuple[Place, ...]:
        return tuple([Place(parent.id, name) for parent, name in node.places()[:MOST_PLACES]])

    def observe(self, node: Node, status: os.stat_result | None = None) -> Object:
        """The node's record, with a new token if it has changed since the view last saw it."""
        if node.loaned:
            self._loans.recall(node)
            status = None
        status = status or self._live.status(node)
        record = self.enrol(node, status)
        stamp, known = stamp_of(status), record.stamp
        if stamp == known:
            return record
        same_data = stamp.size == known.size and stamp.mtime == known.mtime
        mode = self._live.true_modes.get(node, status.st_mode)
        same_rights = (mode, status.st_uid, status.st_gid) == (record.mode, record.uid, record.gid)
        relinked = same_data and status.st_nlink != record.links and not node.is_directory
        if not same_rights or (same_data and not relinked):
            record = replace(record, attribute_token=self._log.now)
        # A new ctime that nothing else explains may be a rewrite that put the mtime back.
        if not same_data or (same_rights and not relinked):
            record = replace(record, token=self._log.now)
        if not (relinked and same_rights):
            record = replace(record, outside_ctime=stamp.ctime)
            node.spoil()
            self._barriers.owe()
        return self.restamp(node, status, record)

    def restamp(self, node: Node, status: os.stat_result, record: Object) -> Object:
        """Take this version as known."""
        record = replace(
            record,
            stamp=stamp_of(status),
            mode=self._live.true_modes.get(node, status.st_mode),
            uid=status.st_uid,
            gid=status.st_gid,
            links=status.st_nlink,
        )
        self.put(node.id, record)
        return record

    def observe_name(self, directory: Node, name: bytes, found: Found | None) -> Name:
        """The name's record, whose token covers outside edits to the file that it names too."""
        child = token = 0
        if found is not None:
            node, status = found
            record = self.observe(node, status)
            child = node.id
            token = 0 if node.is_directory else max(record.token, record.attribute_token)
        known = self.name(directory.id, name)
        if known is None and found is None:
            return Name(0, self._timeline.epoch)
        known = known or Name(0, self._timeline.epoch)
        if known.child == child and token <= known.token:
            return known
        essence = self.essence(directory, name, found)
        if essence is not None and essence == known.essence:
            token = known.token
            if found is not None:
                self.put(child, replace(self.require(child), token=0, attribute_token=0))
        elif known.child != child:
            token = self._log.now
            directory.spoil()
            self._barriers.owe()
        known = replace(
            known, child=child, token=token, essence=essence, epoch=self._timeline.epoch
        )
        self.put_name(directory.id, name, known)
        return known

    def essence(self, directory: Node, name: bytes, found: Found | None) -> bytes | None:
        if name not in self._conventions.distilled_names or found is None:
            return None
        node, status = found
        if node.kind != stat.S_IFREG:
            return None
        if not self._conventions.has_essence(directory.path(name) or b""):
            return None
        content = data.read(self._live.fd(node, READ), 0, status.st_size)
        return self._conventions.essence(content)


def _describes(record: Object, node: Node) -> bool:
    return (
        record.inode == node.inode
        and record.generation == node.generation
        and stat.S_IFMT(record.mode) == node.kind
    )
