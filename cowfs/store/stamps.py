"""Stamps of the files that the request loop writes by itself, in a mapping that survives a kill.

`native/loans.h` declares the same slot.
"""

import os
import struct

from msgspec import Struct

from cowfs.disk import data

SLOTS = 512
_SLOT = struct.Struct("=7Q8x")
_WORD = (1 << 64) - 1


class Stamp(Struct, frozen=True, array_like=True, gc=False):
    """One version of an inode. Times wrap at 64 bits: they are only compared."""

    size: int
    mtime: int
    ctime: int


class Time(Struct, frozen=True, array_like=True, gc=False):
    """In two parts, because a file's times can overflow 64 bits of nanoseconds."""

    seconds: int
    nanoseconds: int

    @property
    def ns(self) -> int:
        return self.seconds * 1_000_000_000 + self.nanoseconds


def time_of(ns: int) -> Time:
    return Time(*divmod(ns, 1_000_000_000))


def stamp_of(status: os.stat_result) -> Stamp:
    return Stamp(status.st_size, status.st_mtime_ns & _WORD, status.st_ctime_ns & _WORD)


class Slot(Struct, frozen=True):
    object: int
    stamp: Stamp
    foreign: bool
    """The file changed between two of the loop's writes."""
    began: int
    """When the write in flight began, or 0."""
    size_after: int
    """The size that the write in flight gives the file."""


class Stamps:
    def __init__(self, fd: int) -> None:
        self.map = data.share(fd, SLOTS * _SLOT.size)

    def fill(self, index: int, object_id: int, stamp: Stamp) -> None:
        # The id goes in last, so that a slot with an id is whole.
        offset = index * _SLOT.size
        _SLOT.pack_into(self.map, offset, 0, stamp.size, stamp.mtime, stamp.ctime, 0, 0, 0)
        struct.pack_into("=Q", self.map, offset, object_id)

    def read(self, index: int) -> Slot | None:
        fields = _SLOT.unpack_from(self.map, index * _SLOT.size)
        object_id, size, mtime, ctime, foreign, began, size_after = fields
        if not object_id:
            return None
        return Slot(object_id, Stamp(size, mtime, ctime), bool(foreign), began, size_after)

    def clear(self, index: int) -> None:
        struct.pack_into("=Q", self.map, index * _SLOT.size, 0)

    def close(self) -> None:
        self.map.close()
