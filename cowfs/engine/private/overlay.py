"""A private view as it is now. Nodes with an id are the overlay's; the others are lower's."""

import errno
import os

from msgspec.structs import replace

from cowfs.disk import attributes, entries
from cowfs.engine.caches import Caches
from cowfs.engine.descriptors import Descriptors
from cowfs.engine.live import Live
from cowfs.engine.loans import Loans
from cowfs.engine.nodes import LOCATE, WRITE, Adjusted, Node, Status, failure
from cowfs.engine.operations import Named
from cowfs.engine.private.appearance import NEW_INODES, Appearance
from cowfs.engine.private.contents import Contents
from cowfs.engine.private.lower import Lower
from cowfs.engine.private.records import ROOT_ID, Object
from cowfs.engine.private.state import State
from cowfs.engine.trees import join

LONGEST_NAME = 255
_NO_LOWER = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP, errno.ESTALE)


class Overlay(Live):
    """A directory's descriptor is that of its lower directory, so lower's nodes work as ever."""

    loans: Loans

    def __init__(
        self,
        root_fd: int,
        descriptors: Descriptors,
        caches: Caches,
        hidden: bytes | None,
        state: State,
        lower: Lower,
        contents: Contents,
    ) -> None:
        super().__init__(root_fd, -1, descriptors, caches, hidden)
        self._state = state
        self._lower = lower
        self._contents = contents
        self.appearance = Appearance(lower, contents)
        self.root.id = ROOT_ID
        self.owned = {ROOT_ID: self.root}
        self.ended: dict[Node, Object] = {}
        """Nodes still in use whose objects are in no tree any more, with their last records."""
        self.numbers: dict[Node, int] = {}
        """The inode numbers that published nodes go on showing."""
        self.borrowers: set[Node] = set()
        """Listed directories with a name for a file that lies elsewhere in the project, and that
        goes when that does."""
        self.identify, self.ease = self._identify, self._ease

    def record(self, node: Node) -> Object:
        if node.loaned and node in self.loans.drafts:
            self.loans.recall(node)
        return self.ended.get(node) or self._state.object(node.id)

    def put(self, node: Node, record: Object) -> None:
        if node in self.ended:
            self.ended[node] = record
        else:
            self._state.put_object(node.id, record)

    def own(self, node: Node, object_id: int, record: Object) -> None:
        node.id = object_id
        self.owned[object_id] = node
        # Only a file's other links may lead to it by its inode, not an outside rename.
        shared = record.base is not None and record.base.links > 1 and not record.is_directory
        if not shared and self.nodes.by_inode.get(node.inode) is node:
            del self.nodes.by_inode[node.inode]

    def end(self, node: Node, record: Object) -> None:
        """Keep a node usable for whoever has it open, apart from the overlay."""
        if self.owned.get(node.id) is node:
            del self.owned[node.id]
        if self.nodes.by_inode.get(node.inode) is node:
            del self.nodes.by_inode[node.inode]
        self.ended[node] = record
        for name in list(node.children):
            self.nodes.unplace(node, name)

    def node(self, object_id: int) -> Node:
        if object_id not in self.owned:
            record = self._state.object(object_id)
            inode = record.inode or (record.base.inode if record.base else 0)
            before = self.nodes.by_inode.get(inode)
            node = self.nodes.add(
                record.kind, inode, record.base.generation if record.base else 0, 0
            )
            self.own(node, object_id, record)
            if before is not None:
                self.nodes.by_inode[inode] = before
        return self.owned[object_id]

    def find(self, directory: Node, name: bytes) -> Named | None:
        """What the view has under a name."""
        if len(name) > LONGEST_NAME:
            raise failure(errno.ENAMETOOLONG)
        if directory in self.ended:
            return None
        entry = self._state.entry(directory.id, name) if directory.id else None
        if entry is None:
            return self._find_lower(directory, name)
        if not entry.child:
            return None
        node = self.node(entry.child)
        status = self.appear(node)
        if status is None:
            base = self.record(node).base
            linked = entry.child == entry.base and base is not None and base.links > 1
            return self._find_lower(directory, name) if linked else None
        self.place(node, directory, name)
        return node, status

    def _find_lower(self, directory: Node, name: bytes) -> Named | None:
        while self.has_lower(directory) and (found := self.lookup(directory, name)):
            node = found[0]
            status = self.appear(node) if node.id else self.shown(*found)
            if status is not None:
                return node, status
            # The record rests on another link, which the project has removed. This one lives on.
            self.nodes.unplace(directory, name)
            self._caches.stale_entry(directory, name)
            if self.nodes.by_inode.get(node.inode) is node:
                del self.nodes.by_inode[node.inode]
        return None

    def listing(self, directory: Node) -> list[bytes]:
        if directory in self.ended or (directory.parent is None and directory is not self.root):
            return []
        below = self.names(directory) if self.has_lower(directory) else []
        if not directory.id:
            return below
        decided = self._state.entries(directory.id)
        own = [name for name, entry in decided.items() if entry.child]
        arrived = (entry.child for entry in decided.values() if entry.child not in (0, entry.base))
        if directory.lookups and any(self._state.object(child).needs_lower for child in arrived):
            self.borrowers.add(directory)
        return [name for name in below if name not in decided] + own

    def may_stand_for(self, node: Node, status: os.stat_result, generation: int) -> bool:
        """False for a linked file of the project's that has another node already."""
        other = self.nodes.by_inode.get(self.inode(status), node)
        linked = status.st_nlink > 1 and not node.is_directory
        taken = other is not node and not other.id and other.generation == generation
        return not (linked and taken and other.parent is not None)

    def has_lower(self, directory: Node) -> bool:
        if directory.fd >= 0 or not directory.id:
            return True
        if self.record(directory).base is None:
            return False
        try:
            self.fd(directory)
        except OSError as error:
            if error.errno != errno.ESTALE:
                raise
            return False
        return True

    def stat(self, node: Node) -> Status:
        if not node.id:
            return self.shown(node, self.refresh(node))
        status = self.appear(node)
        if status is None:
            raise failure(errno.ESTALE)
        return status

    def appear(self, node: Node, record: Object | None = None) -> Adjusted | None:
        record = record or self.record(node)
        top = attributes.status(node.fd) if node.fd >= 0 and record.strata else None
        status = self.appearance.status(self._state, node.id, record, top)
        if status is None:
            return None
        if not record.strata and node.ctime != status.st_ctime_ns:
            if node.ctime > 0 and status.st_ctime_ns != record.ctime:
                self._caches.stale_content(node)
            node.ctime = status.st_ctime_ns
        links = 0 if node in self.ended else status.st_nlink
        if node is self.root and self.hidden and links > 2:
            links -= 1
        inode = self.numbers.get(node, node.inode)
        if record.base is not None and not record.inode and not record.needs_lower:
            below = self.appearance.beneath(self._state, node.id, record)
            if below is None or (below.st_ino != record.base.inode and not node.is_directory):
                inode = NEW_INODES + node.id  # Its number may now be another's in the project.
        return replace(status, st_ino=inode, st_nlink=links)

    def shown(self, node: Node, status: os.stat_result) -> Status:
        if node not in self.numbers:
            return super().shown(node, status)
        return replace(self.adjusted(node, status), st_ino=self.numbers[node])

    def lower_path(self, node: Node) -> bytes | None:
        """Where a node that is lower's, or has a base, lies in the project."""
        names = []
        while not node.id:
            if node.parent is None:
                return None
            names.append(node.name)
            node = node.parent
        if node in self.ended or (node.id != ROOT_ID and self.record(node).base is None):
            return None
        path = self._lower.path(self._state, node.id)
        return join(path, b"/".join(reversed(names))) if names else path

    def place(self, node: Node, directory: Node, name: bytes) -> None:
        super().place(node, directory, name)
        if node.id and not node.is_directory:
            # No report of the project's edits leads to a file that only has its content there.
            node.watched = not self.record(node).needs_lower

    def watch(self, directory: Node) -> None:
        if directory.id and directory is not self.root and self.record(directory).base is None:
            directory.watched = True
        else:
            super().watch(directory)

    def _open(self, node: Node, access: int) -> int:
        if not node.id:
            return super()._open(node, access)
        record = self.record(node)
        if record.strata:
            layer = self._contents.layer(record.strata[-1].epoch)
            flags = entries.WRITE if access == WRITE else entries.READ
            return entries.open_entry(layer, b"%d" % node.id, flags)
        path = self.lower_path(node) if node.is_directory and access == LOCATE else None
        if path is None:
            raise failure(errno.ESTALE)
        try:
            return entries.duplicate(self._lower.directory(path))
        except OSError as error:
            raise failure(errno.ESTALE) if error.errno in _NO_LOWER else error from None

    def _opens_by_itself(self, directory: Node) -> bool:
        return bool(directory.id)

    def _notice(self, node: Node, status: os.stat_result) -> None:
        if not node.id:
            super()._notice(node, status)

    def _identify(self, node: Node) -> int:
        """A fresh node for a lower file with several links may be one that the view changed."""
        object_id = self._state.by_inode(node.inode)
        if object_id and object_id not in self.owned:
            record = self._state.object(object_id)
            if record.base is not None and record.base.generation == node.generation:
                self.own(node, object_id, record)
        return node.id

    def identify_again(self) -> None:
        """Records have come back, perhaps of linked files whose nodes are lower's by now."""
        for inode in self._state.linked_inodes():
            node = self.nodes.by_inode.get(inode)
            if node is None or node.id:
                continue
            self._descriptors.close(node)
            self._caches.stale_content(node)
            if self._identify(node):
                self._caches.rewound.update([node] if node.lookups else [])
                continue
            other = self.owned.get(self._state.by_inode(inode) or 0)
            if other is not None and other.generation == node.generation:
                self.nodes.by_inode[inode] = other
                for place in node.places():
                    self.nodes.unplace(*place)
                    self._caches.stale_entry(*place)

    def _ease(self, node: Node, bits: int) -> bool:
        path = self.lower_path(node)
        if path is None or not self._lower.ease(path, bits):
            return False
        self.true_modes[node] = self._lower.true_modes[path]
        return True
