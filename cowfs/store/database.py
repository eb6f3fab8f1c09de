"""LMDB with checksummed values and a map that grows."""

import errno
import os
import zlib
from collections.abc import Iterator

import lmdb

from cowfs import host
from cowfs.disk import attributes, flushing, places
from cowfs.errors import NO_WAY_BACK, DamagedStoreError
from cowfs.store import pages

_ON_WINDOWS = host.SYSTEM == "windows"
"""There the file is as large as its map, and LMDB's errors have the system's own numbers."""
INITIAL_MAP_SIZE = 256 << 10 if _ON_WINDOWS else 16 << 20
_PAGE_OF_KEYS = 2048
_ALWAYS_WALKED = 512 << 10


class Database:
    """Every write is synced, so that a power cut can lose transactions but never corrupt."""

    def __init__(self, path: str, fd: int, least_size: int, *, suspect: bool = False) -> None:
        """A `suspect` one was not closed, perhaps because damage to it killed its last user."""
        self.path = path
        self._fd = fd
        if self.size() < least_size:  # Reading the missing pages would be a SIGBUS.
            raise self.damaged("it has been cut short")
        is_new = not self.size()
        if not is_new and (suspect or self.size() <= _ALWAYS_WALKED):
            self._walk()
        try:
            # The view's lock admits one process and the engine's one thread: LMDB needs none.
            self._env = lmdb.open(
                places.path_of(fd) if _ON_WINDOWS else path,  # That one may be of any length.
                map_size=max(INITIAL_MAP_SIZE, self.size() * (1 if _ON_WINDOWS else 2)),
                subdir=False,
                lock=False,
                mode=0o600,
                readahead=False,
                lib_version=0,
            )
        except lmdb.Error as error:
            raise self._translated(error) from error
        self._reader = self._env.begin()
        if is_new:
            try:
                flushing.flush(fd)  # LMDB has written its first pages, and not synced them.
            except OSError:
                self.close()
                raise

    def get(self, key: bytes) -> bytes | None:
        try:
            value = self._reader.get(key)
        except lmdb.Error as error:
            raise self._translated(error) from error
        return None if value is None else self._opened(key, value)

    def scan(self, start: bytes, stop: bytes) -> Iterator[tuple[bytes, bytes]]:
        """The records from `start` up to `stop`. The database may be written meanwhile."""
        while page := self._page(start, stop):
            for key, value in page:
                yield key, self._opened(key, value)
            start = page[-1][0] + b"\0"

    def _page(self, start: bytes, stop: bytes) -> list[tuple[bytes, bytes]]:
        page: list[tuple[bytes, bytes]] = []
        try:
            cursor = self._reader.cursor()
            if cursor.set_range(start):
                for key, value in cursor:
                    if key >= stop or len(page) == _PAGE_OF_KEYS:
                        break
                    page.append((key, value))
        except lmdb.Error as error:
            raise self._translated(error) from error
        return page

    def write(self, changes: dict[bytes, bytes | None]) -> None:
        """Store, or for None delete, all of these or none."""
        crc = zlib.crc32
        sealed = [
            (key, crc(value, crc(key)).to_bytes(4) + value)
            for key in sorted(changes)
            if (value := changes[key]) is not None
        ]
        deleted = [key for key, value in changes.items() if value is None]
        self._reader.abort()  # Growing the map invalidates readers.
        try:
            while not self._fits(sealed, deleted):
                self._env.set_mapsize(2 * self._env.info()["map_size"])
            if host.SYSTEM == "macos":
                flushing.flush(self._fd)  # LMDB's last page has got only to the drive's cache.
        except lmdb.Error as error:
            raise self._translated(error) from error
        finally:
            self._reader = self._env.begin()

    def _fits(self, sealed: list[tuple[bytes, bytes]], deleted: list[bytes]) -> bool:
        try:
            with self._env.begin(write=True) as transaction:
                for key in deleted:
                    transaction.delete(key)
                transaction.cursor().putmulti(sealed)
        except lmdb.MapFullError:
            return False
        return True

    def verify(self) -> None:
        """Read every record. Damage to a key or a page can hide records from an ordinary read."""
        self._walk()
        found, last = 0, b""
        try:
            for key, value in self._reader.cursor():
                self._opened(key, value)
                if key <= last or self._reader.get(key) != value:
                    raise self.damaged(f"record {key[:32].hex()} is out of place")
                found, last = found + 1, key
        except lmdb.Error as error:
            raise self._translated(error) from error
        if found != self.count():
            raise self.damaged(f"it holds {found} of {self.count()} records")

    def _walk(self) -> None:
        try:
            pages.require_well_formed(self._fd)
        except pages.MalformedError as error:
            raise self.damaged(str(error)) from None

    def size(self) -> int:
        return attributes.status(self._fd).st_size

    def count(self) -> int:
        return int(self._env.stat()["entries"])

    def close(self) -> None:
        self._env.close()

    def _opened(self, key: bytes, value: bytes) -> bytes:
        content = value[4:]
        if zlib.crc32(content, zlib.crc32(key)).to_bytes(4, "big") != value[:4]:
            raise self.damaged(f"record {key[:32].hex()} fails its checksum")
        return content

    def damaged(self, reason: str) -> DamagedStoreError:
        return DamagedStoreError(
            f"the journal is damaged: {self.path}: {reason}",
            hint=NO_WAY_BACK,
            file=self.path,
        )

    def _translated(self, error: lmdb.Error) -> Exception:
        # LMDB reports a short write, which is how a full disk first shows, as EIO.
        code = getattr(error, "code", 0)
        if _ON_WINDOWS and code > 0:
            return OSError(0, str(error), self.path, code)
        if isinstance(error, lmdb.DiskError) or code == errno.EIO:
            return OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), self.path)
        if code > 0:
            return OSError(code, os.strerror(code), self.path)
        return self.damaged(str(error))
