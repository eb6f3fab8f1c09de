"""What the private views of one project share: layers of file data, and the journal of publishing.

A layer holds the files that one view wrote in one epoch, and never changes once that has ended. So
a fork only has to add its name to the layer's users. The last user to leave deletes it.
"""

import contextlib
import errno
import os
import stat
from collections.abc import Iterator

from cowfs.disk import attributes, data, entries, flushing, places, removal
from cowfs.store.store import disguise

_DIRECTORY = stat.S_IFDIR | 0o700
_MOST_OPEN = 32


class Commons:
    """Only descriptors are used once it is open, so it may be mounted over."""

    def __init__(self, path: str, uid: str) -> None:
        self.path = path
        self._uid = uid.encode()
        self._open: dict[bytes, int] = {}
        self.directory = entries.open_root(path)
        try:
            for name in (b"layers", b"versions"):
                with contextlib.suppress(FileExistsError):
                    entries.make(self.directory, name, _DIRECTORY)
            disguise(self.directory)
        except OSError:
            self.close()
            raise

    @property
    def publishing(self) -> str:
        """The path of the through store that publishes go through."""
        return os.path.join(places.path_of(self.directory), "publishing")

    def make_layer(self, epoch: int) -> bytes:
        name = b"%s-%d" % (self._uid, epoch)
        self.mend_layer(name)
        return name

    def mend_layer(self, name: bytes) -> None:
        for path in (b"layers/" + name, b"layers/%s/users" % name):
            with contextlib.suppress(FileExistsError):
                entries.make(self.directory, path, _DIRECTORY)
        self.join(name, self._uid)

    def layer(self, name: bytes) -> int:
        """A descriptor that stays valid until other layers have been asked for."""
        if name not in self._open:
            if len(self._open) >= _MOST_OPEN:
                entries.close(self._open.pop(next(iter(self._open))))
            self._open[name] = entries.open_entry(self.directory, b"layers/" + name, entries.LOCATE)
        return self._open[name]

    def join(self, name: bytes, uid: bytes) -> None:
        with contextlib.suppress(FileExistsError):
            entries.close(entries.create(self.layer(name), b"users/" + uid, 0o600))

    def measuring(self, name: bytes) -> Iterator[int]:
        return removal.measuring(self.directory, b"layers/" + name)

    def leaving(self, name: bytes) -> Iterator[None]:
        """Give up this view's share of a layer. Safe to repeat."""
        if name in self._open:
            entries.close(self._open.pop(name))
        users = b"layers/%s/users" % name
        with contextlib.suppress(FileNotFoundError):
            entries.unlink(self.directory, users + b"/" + self._uid)
        try:
            entries.remove_directory(self.directory, users)
        except OSError as error:
            if error.errno == errno.ENOTEMPTY:
                return
            if error.errno != errno.ENOENT:
                raise
        with contextlib.suppress(FileNotFoundError):  # Two that leave at once may both get here.
            yield from removal.removing(self.directory, b"layers/" + name)

    def own_layers(self) -> list[bytes]:
        """Those that this view made or uses."""
        layers = entries.open_entry(self.directory, b"layers", entries.LOCATE)
        try:
            found = entries.names(layers)
        finally:
            entries.close(layers)
        return [name for name in found if name.startswith(self._uid) or self._uses(name)]

    def _uses(self, name: bytes) -> bool:
        return self._has(b"layers/%s/users/%s" % (name, self._uid))

    def _has(self, path: bytes) -> bool:
        try:
            entries.status(self.directory, path)
        except FileNotFoundError:
            return False
        return True

    def note_version(self, status: os.stat_result, note: bytes) -> bytes:
        """Say how a version of a project's file relates to the one before, for other views.
        Returns the note's path."""
        with contextlib.suppress(FileNotFoundError):  # A kill may have left it empty.
            entries.unlink(self.directory, _version(status))
        fd = entries.create(self.directory, _version(status), 0o600)
        try:
            data.write(fd, 0, note)
        finally:
            entries.close(fd)
        return _version(status)

    def version_note(self, status: os.stat_result) -> bytes | None:
        try:
            fd = entries.open_entry(self.directory, _version(status), entries.READ)
        except FileNotFoundError:
            return None
        try:
            return data.read(fd, 0, attributes.status(fd).st_size)
        finally:
            entries.close(fd)

    def announce(self, token: bytes) -> None:
        """Tell the forks that began at a state that it has been published."""
        with contextlib.suppress(FileExistsError):
            entries.close(entries.create(self.directory, b"versions/" + token, 0o600))

    def retract(self, token: bytes) -> None:
        with contextlib.suppress(FileNotFoundError):
            entries.unlink(self.directory, b"versions/" + token)
        flushing.flush_entry(self.directory, b"versions")

    def is_announced(self, token: bytes) -> bool:
        return self._has(b"versions/" + token)

    def close(self) -> None:
        for fd in (*self._open.values(), self.directory):
            entries.close(fd)
        self._open.clear()


def _version(status: os.stat_result) -> bytes:
    return b"versions/%d-%d" % (status.st_ino, status.st_ctime_ns)


def leave(commons: str, uid: str) -> None:
    """Give up a view's share of all file data. Safe to repeat."""
    with (
        contextlib.suppress(FileNotFoundError),
        contextlib.closing(Commons(commons, uid)) as shared,
    ):
        for name in shared.own_layers():
            for _ in shared.leaving(name):
                pass
