"""Saved file contents: one append-only pack for each epoch."""

import contextlib
import zlib
from collections.abc import Iterator

from msgspec import Struct

from cowfs.disk import attributes, data, entries, flushing
from cowfs.errors import DamagedStoreError

PIECE = 1 << 20
BY_NAME = "`cowfs check` lists what depends on it; `cowfs abort PATH...` rewinds other paths"


class Extent(Struct, frozen=True, array_like=True, gc=False):
    """Bytes `start` to `end` of a file, lying at `position` in the pack. A hole has no position."""

    start: int
    end: int
    epoch: int
    position: int | None = None
    checksum: int = 0


class Saved:
    def __init__(self, directory: int, path: str) -> None:
        self.directory = directory
        self._path = path
        self._epoch = -1
        self._fd = -1
        self._end = 0
        self._unflushed: set[int] = set()
        self._made = False

    def path(self, epoch: int) -> str:
        return f"{self._path}/{epoch}"

    def save(self, epoch: int, source: int, start: int, end: int) -> list[Extent]:
        """Copy a range of a file into the epoch's pack. A failure leaves the pack as it was."""
        self._open(epoch)
        self._unflushed.add(epoch)
        end_before = self._end
        try:
            return list(self._copy(source, start, end))
        except OSError:
            self._end = end_before
            data.truncate(self._fd, end_before)
            raise

    def _copy(self, source: int, start: int, end: int) -> Iterator[Extent]:
        for low, high, is_data in data.segments(source, start, end):
            if not is_data:
                yield Extent(low, high, self._epoch)
                continue
            for offset in range(low, high, PIECE):
                length = min(PIECE, high - offset)
                piece = data.read(source, offset, length).ljust(length, b"\0")
                data.write(self._fd, self._end, piece)
                yield Extent(offset, offset + length, self._epoch, self._end, zlib.crc32(piece))
                self._end += length

    def _open(self, epoch: int) -> None:
        if epoch == self._epoch:
            return
        self.close()
        try:
            self._fd = entries.create(self.directory, b"%d" % epoch, 0o600)
            self._made = True
        except FileExistsError:
            self._fd = entries.open_entry(self.directory, b"%d" % epoch, entries.WRITE)
        self._epoch = epoch
        self._end = attributes.status(self._fd).st_size

    def read(self, extent: Extent) -> bytes:
        """The bytes of an extent that is not a hole, verified."""
        piece = b""
        with contextlib.suppress(FileNotFoundError), self._reading(extent.epoch) as fd:
            piece = data.read(fd, extent.position or 0, extent.end - extent.start)
        if len(piece) != extent.end - extent.start or zlib.crc32(piece) != extent.checksum:
            raise DamagedStoreError(
                f"saved content is damaged: {self.path(extent.epoch)}, byte {extent.position}",
                hint=BY_NAME,
                file=self.path(extent.epoch),
            )
        return piece

    def size(self, epoch: int) -> int:
        try:
            return entries.status(self.directory, b"%d" % epoch).st_size
        except FileNotFoundError:
            return 0

    def has(self, epoch: int) -> bool:
        try:
            entries.status(self.directory, b"%d" % epoch)
        except FileNotFoundError:
            return False
        return True

    def epochs(self) -> list[int]:
        return [int(name) for name in entries.names(self.directory) if name.isdigit()]

    def sync(self, epoch: int) -> None:
        with contextlib.suppress(FileNotFoundError), self._reading(epoch) as fd:
            data.sync(fd)

    def doubt(self, epoch: int) -> None:
        """Have the next flush include this pack."""
        self._unflushed.add(epoch)

    def flush(self) -> None:
        """Get onto the disk all that has been saved since the last call."""
        for epoch in self._unflushed:
            self.sync(epoch)
        if self._made:
            flushing.flush(self.directory)
        self._unflushed, self._made = set(), False

    def remove(self, epoch: int) -> None:
        if epoch == self._epoch:
            self.close()
        with contextlib.suppress(FileNotFoundError):
            entries.unlink(self.directory, b"%d" % epoch)

    @contextlib.contextmanager
    def _reading(self, epoch: int) -> Iterator[int]:
        fd = entries.open_entry(self.directory, b"%d" % epoch, entries.READ)
        try:
            yield fd
        finally:
            entries.close(fd)

    def close(self) -> None:
        if self._fd >= 0:
            entries.close(self._fd)
        self._epoch = self._fd = -1
