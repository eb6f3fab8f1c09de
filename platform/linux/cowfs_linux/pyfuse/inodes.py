"""The nodes that the kernel holds, under the ids that pyfuse3 lets us give them.

In an entry, pyfuse3 sends one number as both the node id and the inode number. Tools must see the
project's inode numbers, so those are the ids. Where one is taken, as by a file that was deleted
outside and is still open here, a spare id goes out with attributes that expire at once: the answer
to the `getattr` that follows may name any inode number.
"""

import itertools
from collections.abc import Iterable

import pyfuse3
from msgspec import Struct

from cowfs.engine.nodes import ROOT, Node, Status
from cowfs_linux.handlers import Entry

_NOBODY = (1 << 63) - 1
"""An id that the kernel never holds. The spare ones count down from it."""


class Inode(Struct, eq=False, gc=False):
    id: int
    number: int
    """The engine's."""
    size: int = 0
    """The latest that the kernel was told."""
    least_size: int = 0
    """The smallest that it may believe, since it discards an answer that crosses a write."""
    lookups: int = 0

    def reach(self, end: int) -> None:
        self.size, self.least_size = max(self.size, end), max(self.least_size, end)


class Inodes:
    """Changed by the loop's thread alone."""

    def __init__(self) -> None:
        root = Inode(pyfuse3.ROOT_INODE, ROOT)
        self.by_id = {root.id: root}
        self._by_number = {ROOT: root}
        self._spare = itertools.count(_NOBODY - 1, -1)

    def id_of(self, node: Node) -> int:
        inode = self._by_number.get(node.number)
        return _NOBODY if inode is None else inode.id

    def hand_out(self, entry: Entry) -> pyfuse3.EntryAttributes:
        """Counts as a lookup, unless the name is absent."""
        number, status, lifetime_ms = entry
        if status is None:
            reply = pyfuse3.EntryAttributes()
        else:
            inode = self._by_number.get(number) or self._admit(number, status)
            inode.lookups += 1
            reply = show(inode, status, lifetime_ms if inode.id == status.st_ino else 0)
            reply.st_ino = inode.id
        reply.entry_timeout = lifetime_ms / 1000
        return reply

    def listed(self, entry: Entry) -> pyfuse3.EntryAttributes:
        number, status, _ = entry
        if number:
            return self.hand_out(entry)
        # The kernel keeps neither `.` and `..`, nor what has no type. Readers would skip a zero.
        reply = pyfuse3.EntryAttributes()
        reply.st_ino, reply.st_mode = (status.st_ino, status.st_mode) if status else (_NOBODY, 0)
        return reply

    def forget(self, counts: Iterable[tuple[int, int]]) -> list[tuple[int, int]]:
        """From counts by id to counts by the engine's number."""
        forgotten = []
        for node_id, count in counts:
            if node_id not in (_NOBODY, pyfuse3.ROOT_INODE):
                inode = self.by_id[node_id]
                forgotten.append((inode.number, count))
                inode.lookups -= count
                if inode.lookups <= 0:
                    del self.by_id[node_id], self._by_number[inode.number]
        return forgotten

    def _admit(self, number: int, status: Status) -> Inode:
        node_id = status.st_ino
        while node_id in self.by_id or node_id in (0, _NOBODY):
            node_id = next(self._spare)
        inode = Inode(node_id, number, status.st_size, status.st_size)
        self.by_id[node_id] = self._by_number[number] = inode
        return inode


def show(inode: Inode, status: Status, lifetime_ms: int) -> pyfuse3.EntryAttributes:
    inode.size, inode.least_size = status.st_size, min(inode.least_size, status.st_size)
    reply = pyfuse3.EntryAttributes()
    reply.attr_timeout = lifetime_ms / 1000
    reply.st_ino = status.st_ino
    reply.st_mode = status.st_mode
    reply.st_nlink = status.st_nlink
    reply.st_uid = status.st_uid
    reply.st_gid = status.st_gid
    reply.st_rdev = status.st_rdev
    reply.st_size = status.st_size
    reply.st_blocks = status.st_blocks
    reply.st_atime_ns = status.st_atime_ns
    reply.st_mtime_ns = status.st_mtime_ns
    reply.st_ctime_ns = status.st_ctime_ns
    return reply
