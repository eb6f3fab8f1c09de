"""A file's bytes and holes, wherever they lie: copying them, and telling them apart."""

import errno
import hashlib
from collections.abc import Callable, Iterator

from msgspec import Struct

from cowfs.disk import attributes, data
from cowfs.engine.nodes import READ, Node
from cowfs.engine.private.contents import CHUNK
from cowfs.engine.private.parts import Parts

_CANNOT_SHARE = (errno.EXDEV, errno.EINVAL, errno.ENOSYS, errno.ENOTSUP, errno.EPERM)


class Piece(Struct, frozen=True, gc=False):
    """A run of data, at the same offsets in `fd`. That is valid until the next piece is taken."""

    fd: int
    start: int
    end: int


class Content(Struct, frozen=True):
    size: int
    pieces: Callable[[], Iterator[Piece]]
    fd: int = -1
    """Of the one file that has all of it, if there is one."""

    def digest(self) -> bytes:
        hashed, edges = hashlib.sha256(), [0]
        for piece in self.pieces():
            for start in range(piece.start, piece.end, CHUNK):
                hashed.update(data.read(piece.fd, start, min(CHUNK, piece.end - start)))
            edges += [] if edges[-1] == piece.start else [piece.start, 0]
            edges[-1] = piece.end
        hashed.update(b"%r %d" % (edges, self.size))
        return hashed.digest()[:20]

    def copy_into(self, target: int) -> None:
        """Fill an empty file, by reflink where the filesystem has that."""
        for piece in self.pieces():
            start = piece.start
            while start < piece.end and (count := _copy(piece.fd, target, start, piece.end)):
                start += count
        data.truncate(target, self.size)


def _copy(source: int, target: int, start: int, end: int) -> int:
    try:
        if count := data.copy(source, start, target, start, min(end - start, 1 << 30)):
            return count
    except OSError as error:
        if error.errno not in _CANNOT_SHARE:
            raise
    chunk = data.read(source, start, min(CHUNK, end - start))
    data.write(target, start, chunk)
    return len(chunk)


def of_file(fd: int) -> Content:
    size = attributes.status(fd).st_size

    def pieces() -> Iterator[Piece]:
        for start, end, is_data in data.segments(fd, 0, size):
            if is_data:
                yield Piece(fd, start, end)

    return Content(size, pieces, fd)


def of_node(parts: Parts, node: Node) -> Content:
    record = parts.live.record(node) if node.id else None
    if record is None or record.is_whole:
        return of_file(parts.live.fd(node, READ))
    size, contents = parts.live.stat(node).st_size, parts.contents

    def pieces() -> Iterator[Piece]:
        for run, is_data in contents.segments(parts.state, node.id, record, 0, size):
            if is_data:
                fd = contents.source(parts.state, node.id, record, run.epoch)
                yield Piece(fd, run.start, run.end)

    return Content(size, pieces)
