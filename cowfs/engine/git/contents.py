"""Between a file's bytes and its pieces."""

import bisect
import errno
from collections.abc import Callable, Iterator

from cowfs.disk import attributes, data
from cowfs.engine.git.snapshots import PIECE, Entry, Piece
from cowfs.store.packs import object_id
from cowfs.store.shadow import Shadow

Keep = Callable[[bytes], bytes]
"""Takes a blob, and returns its id."""


def name_only(blob: bytes) -> bytes:
    return object_id("blob", blob)


def cut(fd: int, size: int, keep: Keep) -> tuple[Piece, ...]:
    """An empty file gets a piece too, so that git's trees show it."""
    pieces = [Piece(offset, len(blob), keep(blob)) for offset, blob in _data(fd, 0, size)]
    return tuple(pieces) or (Piece(0, 0, keep(b"")),)


def _data(fd: int, start: int, end: int) -> Iterator[tuple[int, bytes]]:
    try:
        for first, stop, is_data in data.segments(fd, start, end):
            for edge in range(first - first % PIECE, stop, PIECE) if is_data else ():
                offset = max(first, edge)
                if blob := data.read(fd, offset, min(stop, edge + PIECE) - offset):
                    yield offset, blob
    except OSError as error:
        if error.errno != errno.ENXIO:  # It has just been truncated.
            raise


def _holes(entry: Entry) -> Iterator[tuple[int, int]]:
    end = 0
    for piece in (*(entry.pieces or ()), Piece(entry.size, 0, b"")):
        if end < piece.offset:
            yield end, piece.offset
        end = piece.offset + piece.length


def holds(fd: int, entry: Entry) -> bool:
    """Whether the file has exactly the entry's bytes."""
    return (
        all(name_only(data.read(fd, p.offset, p.length)) == p.blob for p in entry.pieces or ())
        and not any(blob.strip(b"\0") for hole in _holes(entry) for _, blob in _data(fd, *hole))
        and attributes.status(fd).st_size == entry.size
    )


class Contents:
    """Of saved entries."""

    def __init__(self, shadow: Shadow) -> None:
        self._shadow = shadow
        self._last = b"", b""

    def read(self, entry: Entry, offset: int, length: int) -> bytes:
        pieces, end = entry.pieces or (), min(entry.size, offset + length)
        found = bytearray(max(0, end - offset))
        first = bisect.bisect_right(pieces, offset, key=lambda piece: piece.offset + piece.length)
        for piece in pieces[first : bisect.bisect_left(pieces, end, key=lambda p: p.offset)]:
            start, stop = max(offset, piece.offset), min(end, piece.offset + piece.length)
            blob = self._blob(piece.blob)
            found[start - offset : stop - offset] = blob[start - piece.offset : stop - piece.offset]
        return bytes(found)

    def _blob(self, identity: bytes) -> bytes:
        if self._last[0] != identity:
            self._last = identity, self._shadow.read(identity)
        return self._last[1]

    def fill(self, fd: int, entry: Entry, present: Entry | None = None) -> None:
        """Give the entry's bytes to a file that is empty, or has those of `present`."""
        kept, size = (set(present.pieces or ()), present.size) if present else (set(), 0)
        for piece in entry.pieces or ():
            if piece.length and piece not in kept:
                data.write(fd, piece.offset, self._blob(piece.blob))
        data.truncate(fd, entry.size)
        for start, end in _holes(entry):
            if start < size:
                data.clear(fd, start, end - start)

    def is_between(self, fd: int, one: Entry, other: Entry) -> bool:
        """Whether the file is what an interrupted `fill` from one to the other can leave."""
        size = attributes.status(fd).st_size
        if not min(one.size, other.size) <= size <= max(one.size, other.size):
            return False
        for offset in range(0, size, PIECE):
            found = data.read(fd, offset, PIECE)
            a, b = (self.read(e, offset, len(found)).ljust(len(found), b"\0") for e in (one, other))
            if found not in (a, b) and any(
                byte not in (x, y) for byte, x, y in zip(found, a, b, strict=True)
            ):
                return False
        return True
