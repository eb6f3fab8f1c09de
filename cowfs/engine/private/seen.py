"""Which version of each of the project's files the view last read.

An edit that began from another version came from a stale read, and must not be merged.
"""

import os
import stat
import zlib

from cowfs.engine.private.lower import Lower, digest
from cowfs.engine.private.records import SEEN, SEEN_AT, Base, Seen
from cowfs.store.journal import Journal
from cowfs.store.stamps import Stamp, stamp_of
from cowfs.store.table import one

_MOST_ABSENCES = 16384
_NO_VERSION = Seen(0, Stamp(0, 0, 0))


class Sightings:
    """Keyed by directory and name, which outlast both an editor's save and a directory's rename;
    failing that by path; and a file with several links by its inode too."""

    def __init__(self, journal: Journal, lower: Lower) -> None:
        self._journal = journal
        self._lower = lower
        self._absent: dict[tuple[int, bytes], None] = {}

    def note_absence(self, directory: int, name: bytes) -> None:
        """Such looks are too many to journal, until the project gives one of the names a file."""
        self._absent[directory, name] = None
        if len(self._absent) > _MOST_ABSENCES:
            self._absent = dict.fromkeys(list(self._absent)[_MOST_ABSENCES // 2 :])

    def was_absent(self, directory: int, name: bytes) -> bool:
        return self._absent.pop((directory, name), True) is None

    def _key(self, path: bytes) -> bytes:
        directory, _, name = path.rpartition(b"/")
        status = self._lower.status(directory)
        return one(status.st_ino if status else 0) + name

    def note(self, directory: int, path: bytes, status: os.stat_result, read: bytes | None) -> None:
        """The view has read this version. With all of it in `read`, a mere touch can be told."""
        checksum = zlib.crc32(read) if read is not None and len(read) == status.st_size else None
        seen = Seen(status.st_ino, stamp_of(status), checksum)
        self._put(one(directory) + path.rpartition(b"/")[2], path, seen)
        if status.st_nlink > 1:
            self._journal.put(SEEN, one(status.st_ino), seen)

    def note_path(self, path: bytes, read: bytes | None = None) -> None:
        """The view knows what the project now has here."""
        key, status = self._key(path), self._lower.status(path)
        if status is not None and stat.S_ISREG(status.st_mode):
            self.note(int.from_bytes(key[:8]), path, status, read)
        else:
            self._put(key, path, None)

    def carry(self, path: bytes, before: os.stat_result) -> None:
        """The view's own change of attributes does not outdate what it knew of the content."""
        version = before.st_ino, before.st_size, stamp_of(before).mtime
        linked = self._journal.get(SEEN, one(before.st_ino)) if before.st_nlink > 1 else None
        for seen in (self._last(path), linked):
            # A checksum outlasts any stamp, so a sighting that has one needs no help.
            if seen is None or seen.checksum is not None:
                continue
            if (seen.inode, seen.stamp.size, seen.stamp.mtime) == version:
                self.note_path(path)

    def doubt(self, path: bytes) -> None:
        """The view has yet to read what a commit left here."""
        status = self._lower.status(path)
        regular = status is not None and stat.S_ISREG(status.st_mode)
        self._put(self._key(path), path, _NO_VERSION if regular else None)

    def _put(self, key: bytes, path: bytes, seen: Seen | None) -> None:
        self._journal.put(SEEN, key, seen)
        self._journal.put(SEEN_AT, digest(path), seen)

    def _last(self, path: bytes, directory: int = 0) -> Seen | None:
        key = one(directory) + path.rpartition(b"/")[2] if directory else self._key(path)
        seen: Seen | None = self._journal.get(SEEN, key)
        return seen or self._journal.get(SEEN_AT, digest(path))

    def others(self, path: bytes, base: Base, directory: int = 0) -> list[Seen]:
        """What the view last read here, unless it has read this very version. The inode number of
        its `directory` saves a look."""
        seen = self._last(path, directory)
        linked = self._journal.get(SEEN, one(base.inode)) if seen and base.links > 1 else None
        found = [each for each in (seen, linked) if each is not None]
        return [] if any((e.inode, e.stamp) == (base.inode, base.stamp) for e in found) else found


def is_same(seen: Seen, base: Base, content: bytes | None) -> bool:
    """Whether the bytes are those that were read, though the stamp is not."""
    if seen.checksum is not None and content is not None:
        return seen.checksum == zlib.crc32(content)
    was, now = seen.stamp, base.stamp
    return (seen.inode, was.size, was.mtime) == (base.inode, now.size, now.mtime)
