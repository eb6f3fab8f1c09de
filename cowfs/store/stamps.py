"""Stamps of the files that the request loop writes by itself, in a mapping that survives a kill.

`native/loans.h` declares the same slots.
"""

import functools
import struct
from typing import Protocol

from msgspec import Struct
from msgspec.structs import astuple

from cowfs.disk import data

SLOTS = 512
_SLOT = struct.Struct("=7Q8x")
_DRAFT = struct.Struct("=Q4I3Q16x")
_ID = struct.Struct("=Q")
_DRAFTS = SLOTS * _SLOT.size
_WORD = (1 << 64) - 1

STEPS = ("write", "chmod", "chown", "utime")
"""What a draft's maker can do to it without the engine, once each."""
_STEP_BITS = 4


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


class Stamped(Protocol):
    @property
    def st_size(self) -> int: ...
    @property
    def st_mtime_ns(self) -> int: ...
    @property
    def st_ctime_ns(self) -> int: ...


def stamp_of(status: Stamped) -> Stamp:
    return Stamp(status.st_size, status.st_mtime_ns & _WORD, status.st_ctime_ns & _WORD)


class Draft(Struct, frozen=True, gc=False):
    """A new file's attributes, and the steps that led to them."""

    entry: int
    """The sequence number of its creation in the log."""
    uid: int
    gid: int
    steps: int
    mode: int
    atime: int
    mtime: int
    ctime: int


@functools.cache
def steps_of(packed: int) -> tuple[str, ...]:
    """In the order in which they were taken."""
    codes = (packed >> _STEP_BITS * place & 15 for place in reversed(range(len(STEPS))))
    return tuple(STEPS[code - 1] for code in codes if 0 < code <= len(STEPS))


class Slot(Struct, frozen=True, gc=False):
    object: int
    stamp: Stamp
    foreign: bool
    """The file changed between two of the loop's writes."""
    began: int
    """When the write in flight began, or 0."""
    size_after: int
    """The size that the write in flight gives the file."""
    draft: Draft | None = None


class Stamps:
    def __init__(self, fd: int) -> None:
        self.map = data.share(fd, _DRAFTS + SLOTS * _DRAFT.size)

    def fill(self, index: int, object_id: int, stamp: Stamp) -> None:
        # The id goes in last, so that a slot with an id is whole.
        offset = index * _SLOT.size
        _ID.pack_into(self.map, _DRAFTS + offset, 0)
        _SLOT.pack_into(self.map, offset, 0, stamp.size, stamp.mtime, stamp.ctime, 0, 0, 0)
        _ID.pack_into(self.map, offset, object_id)

    def fill_draft(self, index: int, object_id: int, stamp: Stamp, draft: Draft) -> None:
        offset = index * _SLOT.size
        _DRAFT.pack_into(self.map, _DRAFTS + offset, *astuple(draft))
        _SLOT.pack_into(self.map, offset, 0, stamp.size, stamp.mtime, stamp.ctime, 0, 0, 0)
        _ID.pack_into(self.map, offset, object_id)

    def read(self, index: int) -> Slot | None:
        offset = index * _SLOT.size
        object_id, size, mtime, ctime, foreign, began, after = _SLOT.unpack_from(self.map, offset)
        if not object_id:
            return None
        fields = _DRAFT.unpack_from(self.map, _DRAFTS + offset)
        draft = Draft(*fields) if fields[0] else None
        return Slot(object_id, Stamp(size, mtime, ctime), bool(foreign), began, after, draft)

    def clear(self, index: int) -> None:
        _ID.pack_into(self.map, index * _SLOT.size, 0)

    def close(self) -> None:
        self.map.close()
