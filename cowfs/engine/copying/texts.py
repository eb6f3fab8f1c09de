"""The texts that the working copy's files began from, kept by digest for merging."""

import os
import zlib
from contextlib import ExitStack, suppress

from cowfs.disk import entries
from cowfs.errors import DamagedStoreError
from cowfs.store.database import Database
from cowfs.store.store import Store

_FILE = b"texts"
_BATCH = 16 << 20


class Texts:
    """A text that is lost turns a merge into a conflict and no worse, so nothing here fails."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._opened = ExitStack()
        self._database: Database | None = None
        self._waiting: dict[bytes, bytes | None] = {}
        self._size = 0

    def keep(self, digest: bytes, text: bytes) -> None:
        if digest not in self._waiting:
            packed = self._waiting[digest] = zlib.compress(text, 1)
            self._size += len(packed)
        if self._size > _BATCH:
            self.save(set())

    def get(self, digest: bytes | None) -> bytes | None:
        with suppress(OSError, DamagedStoreError):
            if digest and (packed := self._waiting.get(digest) or self._open().get(digest)):
                return zlib.decompress(packed)
        return None

    def save(self, unused: set[bytes]) -> None:
        changes, self._waiting, self._size = self._waiting | dict.fromkeys(unused), {}, 0
        if changes:
            with suppress(OSError, DamagedStoreError):
                self._open().write(changes)

    def close(self) -> None:
        self._opened.close()
        self._database = None

    def _open(self) -> Database:
        if self._database is None:
            directory = self._store.directory
            try:
                fd = entries.open_entry(directory, _FILE, entries.READ)
            except FileNotFoundError:
                fd = entries.create(directory, _FILE, 0o600)
            self._opened.callback(entries.close, fd)
            path = os.path.join(self._store.path, os.fsdecode(_FILE))
            try:
                self._database = Database(path, fd, 0, suspect=self._store.was_open)
            except DamagedStoreError:
                self.close()
                entries.unlink(directory, _FILE)
                raise
            self._opened.callback(self._database.close)
        return self._database
