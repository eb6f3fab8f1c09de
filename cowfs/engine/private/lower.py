"""The project under the overlay, by path. What it opens lasts until the operation ends."""

import errno
import hashlib
import os
import stat
from collections.abc import Collection

from cowfs import host
from cowfs.disk import attributes, entries, flushing, limits
from cowfs.engine.barriers import Barriers
from cowfs.engine.private.records import EASED, ROOT_ID, Eased, Object, Place
from cowfs.engine.private.state import Records
from cowfs.engine.spelling import Spelling
from cowfs.engine.trees import join
from cowfs.store.journal import Journal

_ABSENT = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP)
_MOST_OPEN = 32
MOST_FLUSHED = limits.MOST_FLUSHED_SINGLY


def digest(path: bytes) -> bytes:
    """A key for a path, which may be longer than a key can be."""
    return hashlib.blake2b(path, digest_size=16).digest()


class Lower:
    """To read what its owner has closed, it eases the mode, as through mode does."""

    spelling: Spelling | None = None

    def __init__(
        self, root_fd: int, journal: Journal, barriers: Barriers, hidden: bytes | None
    ) -> None:
        self._barriers = barriers
        self._root = root_fd
        self._journal = journal
        self._hidden = hidden
        self._user = host.user()
        self._open: dict[tuple[bytes, int], int] = {}
        self._paths: dict[int, bytes] = {}
        self.true_modes = {eased.path: eased.mode for _, eased in journal.scan(EASED)}

    def path(self, records: Records, object_id: int) -> bytes:
        """Where an object with a base lies in the project."""
        if object_id == ROOT_ID or object_id in self._paths:
            return self._paths.get(object_id, b"")
        chain: list[tuple[int, Object]] = []
        current = object_id
        while current != ROOT_ID and current not in self._paths:
            record = records.object(current)
            assert record.base is not None
            chain.append((current, record))
            current = record.base.origin.directory
        for current, record in reversed(chain):
            assert record.base is not None
            origin = record.base.origin
            path = self._paths[current] = join(self._paths.get(origin.directory, b""), origin.name)
            if record.places and origin not in record.places and self.status(path) is None:
                self._paths[current] = self._moved_alike(records, record) or path
        return self._paths.get(object_id, b"")

    def _moved_alike(self, records: Records, record: Object) -> bytes | None:
        """The project has had the same rename, as when a fork's source has published it."""
        names = []
        place: Place = record.places[0]
        while place.directory != ROOT_ID:
            names.append(place.name)
            above = records.object(place.directory).places
            if not above:
                return None
            place = above[0]
        path = b"/".join([place.name, *reversed(names)])
        status = self.status(path)
        return path if record.base and status and status.st_ino == record.base.inode else None

    def status(self, path: bytes) -> os.stat_result | None:
        if not path:
            return attributes.status(self._root)
        if path == self._hidden:
            return None
        directory, _, name = path.rpartition(b"/")
        try:
            try:
                return self._status_in(self.directory(directory), name)
            except PermissionError:
                if not self.ease(directory, stat.S_IXUSR):
                    raise
                return self._status_in(self.directory(directory), name)
        except OSError as error:
            if error.errno not in _ABSENT:
                raise
            return None

    def _status_in(self, directory: int, name: bytes) -> os.stat_result:
        status = entries.status(directory, name)
        if self.spelling:
            self.spelling.require(directory, name)
        return status

    def names(self, path: bytes) -> list[bytes]:
        try:
            self.ease(path, stat.S_IRUSR)
            names = entries.names(self.directory(path))
        except OSError as error:
            if error.errno not in _ABSENT:
                raise
            return []
        return names if path else [name for name in names if name != self._hidden]

    def xattrs(self, path: bytes) -> dict[bytes, bytes]:
        try:
            return attributes.xattrs(self.open(path, entries.LOCATE))
        except PermissionError:
            if not self.ease(path, stat.S_IRUSR):
                raise
            return attributes.xattrs(self.open(path, entries.LOCATE))

    def directory(self, path: bytes) -> int:
        flags = entries.LOCATE | entries.DIRECTORY
        missing = []
        while path and (path, flags) not in self._open:
            missing.append(path)
            path = path.rpartition(b"/")[0]
        fd = self._open[path, flags] if path else self._root
        for path in reversed(missing):
            fd = self._open_in(fd, path, flags)
        return fd

    def open(self, path: bytes, flags: int) -> int:
        """A descriptor that stays valid until a few dozen others have been opened."""
        if not path:
            return self._root
        if (path, flags) in self._open:
            return self._open[path, flags]
        return self._open_in(self.directory(path.rpartition(b"/")[0]), path, flags)

    def _open_in(self, parent: int, path: bytes, flags: int) -> int:
        directory, _, name = path.rpartition(b"/")
        try:
            if self.spelling:
                self._status_in(parent, name)
            fd = entries.open_entry(parent, name, flags)
        except PermissionError:
            readable = not flags & entries.LOCATE and self.ease(path, stat.S_IRUSR)
            if not self.ease(directory, stat.S_IXUSR) and not readable:
                raise
            fd = entries.open_entry(self.directory(directory), name, flags)
        if len(self._open) >= _MOST_OPEN:
            entries.close(self._open.pop(next(iter(self._open))))
        self._open[path, flags] = fd
        return fd

    def ease(self, path: bytes, bits: int) -> bool:
        if not self._user:
            return False
        fd = self.open(path, entries.LOCATE)
        status = attributes.status(fd)
        if status.st_uid != self._user or status.st_mode & bits == bits:
            return False
        mode = self.true_modes.setdefault(path, status.st_mode)
        self._journal.put(EASED, digest(path), Eased(path, mode))
        self._journal.write()
        self._barriers.pay_if_strict()
        attributes.set_mode(fd, status.st_mode | bits)
        return True

    def flush(self, paths: Collection[bytes]) -> None:
        """Get these files onto the disk; past MOST_FLUSHED, their whole filesystem."""
        try:
            for path in paths if len(paths) <= MOST_FLUSHED else ():
                status = self.status(path)
                if status and stat.S_IFMT(status.st_mode) in (stat.S_IFREG, stat.S_IFDIR):
                    flushing.flush(self.open(path, entries.LOCATE))
            if len(paths) <= MOST_FLUSHED:
                return
        except PermissionError:
            pass
        flushing.flush_filesystem(self._root)

    def _flush(self, fd: int) -> None:
        """The true mode has to be on the disk before the record of it is dropped."""
        if self._barriers.strict:
            try:
                flushing.flush(fd)
            except PermissionError:
                flushing.flush_filesystem(self._root)

    def release(self) -> None:
        """Put back the eased modes, the deepest first, and close everything."""
        while self.true_modes:
            path = max(self.true_modes, key=len)
            try:
                fd, mode = self.open(path, entries.LOCATE), self.true_modes[path]
                if attributes.status(fd).st_mode | stat.S_IRWXU == mode | stat.S_IRWXU:
                    attributes.set_mode(fd, mode)
                    self._flush(fd)
            except OSError as error:
                if error.errno not in _ABSENT:
                    continue  # Its record stays, so the next start tries again.
            finally:
                del self.true_modes[path]
            self._journal.put(EASED, digest(path), None)
            self._journal.write()
        while self._open:
            entries.close(self._open.popitem()[1])
        self._paths.clear()
