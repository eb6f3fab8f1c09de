"""A plain directory tree, reached by paths of any length without following a symlink."""

import errno
import os
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from msgspec import Struct
from msgspec.structs import replace

from cowfs.disk import attributes, entries
from cowfs.engine.nodes import Status
from cowfs.store.stamps import Stamp, stamp_of

GONE = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP)
_MOST_OPEN = 32


class Sight(Struct, frozen=True, array_like=True, gc=False):
    """One version of an object, as far as its status tells."""

    mode: int
    inode: int
    links: int
    uid: int
    gid: int
    stamp: Stamp

    @property
    def kind(self) -> int:
        return stat.S_IFMT(self.mode)

    @property
    def is_directory(self) -> bool:
        return stat.S_ISDIR(self.mode)


def sight_of(status: Status) -> Sight:
    owner = status.st_uid, status.st_gid
    return Sight(status.st_mode, status.st_ino, status.st_nlink, *owner, stamp_of(status))


class Folder:
    """To get into what its owner has closed, it eases the mode until `release`.

    `remember` gets the true modes before each easing, and none after the release. Whoever keeps
    them can hand them to the next Folder as `eased`, after a kill.
    """

    def __init__(
        self,
        root_fd: int,
        eased: dict[bytes, int] | None = None,
        remember: Callable[[dict[bytes, int]], None] = lambda _: None,
    ) -> None:
        self.root = root_fd
        self._eased = dict(eased or {})
        self._remember = remember
        self._open: dict[bytes, int] = {}

    def directory(self, path: bytes) -> int:
        """A descriptor that stays valid until a few dozen others have been opened."""
        missing = []
        while path and path not in self._open:
            missing.append(path)
            path = path.rpartition(b"/")[0]
        fd = self._open[path] if path else self.root
        for path in reversed(missing):
            fd = self._open_in(fd, path, entries.LOCATE)
            if not stat.S_ISDIR(attributes.status(fd).st_mode):
                entries.close(fd)
                raise OSError(errno.ENOTDIR, os.strerror(errno.ENOTDIR))
            if len(self._open) >= _MOST_OPEN:
                entries.close(self._open.pop(next(iter(self._open))))
            self._open[path] = fd
        return fd

    def open(self, path: bytes, access: int) -> int:
        """A descriptor of the caller's own."""
        if not path:
            return entries.reopen(self.root, access)
        return self._open_in(self.directory(path.rpartition(b"/")[0]), path, access)

    @contextmanager
    def opened(self, path: bytes, access: int) -> Iterator[int]:
        fd = self.open(path, access)
        try:
            yield fd
        finally:
            entries.close(fd)

    def _open_in(self, parent: int, path: bytes, access: int) -> int:
        directory, _, name = path.rpartition(b"/")
        try:
            return entries.open_entry(parent, name, access)
        except PermissionError:
            entered = self._ease(parent, directory, stat.S_IXUSR)
            if not (access != entries.LOCATE and self.ease(path, stat.S_IRUSR)) and not entered:
                raise
        return entries.open_entry(parent, name, access)

    def sight(self, path: bytes) -> Sight | None:
        directory, _, name = path.rpartition(b"/")
        try:
            fd = self.directory(directory)
            try:
                status = entries.status(fd, name) if path else attributes.status(fd)
            except PermissionError:
                if not self._ease(fd, directory, stat.S_IXUSR):
                    raise
                status = entries.status(fd, name)
        except OSError as error:
            if error.errno not in GONE:
                raise
            return None
        found = sight_of(status)
        return replace(found, mode=self._eased[path]) if path in self._eased else found

    def names(self, path: bytes) -> list[bytes]:
        try:
            fd = self.directory(path)
            try:
                return entries.names(fd)
            except PermissionError:
                if not self._ease(fd, path, stat.S_IRUSR | stat.S_IXUSR):
                    raise
                return entries.names(fd)
        except OSError as error:
            if error.errno not in GONE:
                raise
            return []

    def ease(self, path: bytes, bits: int) -> bool:
        """Grant the owner these bits. False if that changes nothing."""
        fd = self.open(path, entries.LOCATE)
        try:
            return self._ease(fd, path, bits)
        finally:
            entries.close(fd)

    def _ease(self, fd: int, path: bytes, bits: int) -> bool:
        status = attributes.status(fd)
        if status.st_mode & bits == bits or stat.S_ISLNK(status.st_mode):
            return False
        self._eased.setdefault(path, status.st_mode)
        self._remember(dict(self._eased))
        try:
            attributes.set_mode(fd, status.st_mode | bits)
        except PermissionError:
            del self._eased[path]  # It is somebody else's.
            return False
        return True

    def forget(self, path: bytes) -> None:
        """The directory at `path` has been removed."""
        self._eased.pop(path, None)
        if path in self._open:
            entries.close(self._open.pop(path))

    def release(self) -> None:
        """Put back the eased modes, the deepest first, and close everything but the root."""
        had_eased = bool(self._eased)
        try:
            while self._eased:
                self._restore(path := max(self._eased, key=len))
                del self._eased[path]
        finally:
            while self._open:
                entries.close(self._open.popitem()[1])
        if had_eased:
            self._remember({})

    def _restore(self, path: bytes) -> None:
        try:
            fd = self.open(path, entries.LOCATE)
        except OSError as error:
            if error.errno not in GONE:
                raise
            return
        try:
            mode, now = self._eased[path], attributes.status(fd).st_mode
            if now != mode and now | stat.S_IRWXU == mode | stat.S_IRWXU:
                attributes.set_mode(fd, mode)
        finally:
            entries.close(fd)
