"""Checksums of the files that the store keeps as they are: held inodes, and the files of layers.

Taking one means reading the file, which no mutation should wait for. So they are taken later, once
nothing can write the file any more.
"""

import zlib

from msgspec import Struct

from cowfs.disk import attributes, data
from cowfs.store.table import Table

LARGEST = 64 << 20
"""Of a file with more data than this, only the size is noted."""

_PIECE = 64 << 10


class Seal(Struct, frozen=True, array_like=True, gc=False):
    size: int
    checksum: int | None

    def fits(self, fd: int) -> bool:
        if attributes.status(fd).st_size != self.size:
            return False
        return self.checksum is None or self.checksum == _checksum(fd, self.size)


SEALS = Table(b"z", Seal)  # epoch, the file's name in the store


def seal_of(fd: int) -> Seal:
    status = attributes.status(fd)
    small = status.st_blocks * 512 <= LARGEST
    return Seal(status.st_size, _checksum(fd, status.st_size) if small else None)


def _checksum(fd: int, size: int) -> int:
    """Zeros are left out, since the filesystem may call them a hole today and data tomorrow."""
    runs = [(0, size, True)] if size <= _PIECE else data.segments(fd, 0, size)
    starts = {
        start
        for low, high, is_data in runs
        for start in (range(low - low % _PIECE, high, _PIECE) if is_data else ())
    }
    checksum = 0
    for start in sorted(starts):
        if piece := data.read(fd, start, _PIECE).rstrip(b"\0"):
            checksum = zlib.crc32(piece, zlib.crc32(b"%d:" % start, checksum))
    return checksum
