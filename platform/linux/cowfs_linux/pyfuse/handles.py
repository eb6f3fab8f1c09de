"""Open files. pyfuse3 tells nothing about a write but its handle, so the rest is inferred."""

import itertools
import mmap
import os

from msgspec import Struct

from cowfs_linux.pyfuse.inodes import Inode


class Handle(Struct, frozen=True, eq=False, gc=False):
    """The flags and the caller are those of the `open`."""

    inode: Inode
    flags: int
    pid: int
    uid: int

    @property
    def can_map(self) -> bool:
        """For writing, and shared."""
        return self.flags & os.O_ACCMODE == os.O_RDWR

    def may_write_back(self, offset: int) -> bool:
        return self.can_map and not offset % mmap.PAGESIZE

    def appends(self, offset: int) -> bool:
        """An append comes at the size that the kernel knows. Any other write through such a handle
        is from a mapping, or follows an `fcntl` that has cleared the flag."""
        if not self.flags & os.O_APPEND:
            return False
        return offset >= (self.inode.size if self.may_write_back(offset) else self.inode.least_size)


class Handles:
    """Changed by the loop's thread alone."""

    def __init__(self) -> None:
        self.by_id: dict[int, Handle] = {}
        self._ids = itertools.count(1)

    def add(self, handle: Handle) -> int:
        handle_id = next(self._ids)
        self.by_id[handle_id] = handle
        return handle_id

    def mappable(self) -> set[int]:
        """The numbers of the nodes that may have dirty pages. A mapping keeps its handle open."""
        return {handle.inode.number for handle in self.by_id.copy().values() if handle.can_map}
