"""Which version of each of the project's files the view last read.

An edit that began from another version came from a stale read, and must not be merged.
"""

import os
import stat
import zlib

from cowfs.engine.private.lower import Lower
from cowfs.engine.private.records import SEEN, Base, Seen
from cowfs.store.journal import Journal
from cowfs.store.stamps import Stamp, stamp_of
from cowfs.store.table import one

_NO_VERSION = Seen(0, Stamp(0, 0, 0))


class Sightings:
    """Keyed by directory and name, which outlast both an editor's save and a directory's rename;
    and a file with several links by its inode too."""

    def __init__(self, journal: Journal, lower: Lower) -> None:
        self._journal = journal
        self._lower = lower

    def _key(self, path: bytes) -> bytes:
        directory, _, name = path.rpartition(b"/")
        status = self._lower.status(directory)
        return one(status.st_ino if status else 0) + name

    def note(self, directory: int, name: bytes, status: os.stat_result, read: bytes | None) -> None:
        """The view has read this version. With all of it in `read`, a mere touch can be told."""
        checksum = zlib.crc32(read) if read is not None and len(read) == status.st_size else None
        seen = Seen(status.st_ino, stamp_of(status), checksum)
        self._journal.put(SEEN, one(directory) + name, seen)
        if status.st_nlink > 1:
            self._journal.put(SEEN, one(status.st_ino), seen)

    def note_path(self, path: bytes, read: bytes | None = None) -> None:
        """The view knows what the project now has here."""
        key, status = self._key(path), self._lower.status(path)
        if status is not None and stat.S_ISREG(status.st_mode):
            self.note(int.from_bytes(key[:8]), key[8:], status, read)
        else:
            self._journal.put(SEEN, key, None)

    def doubt(self, path: bytes) -> None:
        """The view has yet to read what a commit left here."""
        status = self._lower.status(path)
        regular = status is not None and stat.S_ISREG(status.st_mode)
        self._journal.put(SEEN, self._key(path), _NO_VERSION if regular else None)

    def others(self, path: bytes, base: Base) -> list[Seen]:
        """What the view last read here, unless it has read this very version."""
        seen = self._journal.get(SEEN, self._key(path))
        linked = self._journal.get(SEEN, one(base.inode)) if seen and base.links > 1 else None
        found = [each for each in (seen, linked) if each is not None]
        return [] if any((e.inode, e.stamp) == (base.inode, base.stamp) for e in found) else found


def is_same(seen: Seen, base: Base, content: bytes | None) -> bool:
    """Whether the bytes are those that were read, though the stamp is not."""
    if seen.checksum is not None and content is not None:
        return seen.checksum == zlib.crc32(content)
    was, now = seen.stamp, base.stamp
    return (seen.inode, was.size, was.mtime) == (base.inode, now.size, now.mtime)
