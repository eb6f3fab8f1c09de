"""A plain directory as a Tree."""

import contextlib
import errno
import os
import stat
from collections.abc import Iterator, Mapping

from cowfs.disk import attributes, data, entries
from cowfs.engine.nodes import failure
from cowfs.engine.parts import hidden_name
from cowfs.engine.scanning.folder import GONE, Folder
from cowfs.engine.trees import Item, join
from cowfs.errors import OutsideEditError


class DiskTree:
    """The directory as it is, read when asked. Its keys are negative, unlike a snapshot's."""

    def __init__(self, folder: Folder) -> None:
        self.found: dict[bytes, Item | None] = {}
        self._folder = folder
        self._hidden = hidden_name(folder.root)
        self._keys: dict[bytes, int] = {}
        self._paths: dict[int, bytes] = {}

    @property
    def root(self) -> Item:
        root = self.at(b"")
        assert root is not None
        return root

    def at(self, path: bytes) -> Item | None:
        sight = None if path == self._hidden else self._folder.sight(path)
        if sight is None:
            return None
        key = self._keys.setdefault(path, -1 - len(self._keys))
        self._paths[key] = path
        return Item(key, sight.mode, sight.uid, sight.gid, sight.stamp.size, sight.stamp.mtime)

    def child(self, directory: Item, name: bytes) -> Item | None:
        return self.at(join(self._paths[directory.key], name))

    def names(self, directory: Item) -> list[bytes]:
        path = self._paths[directory.key]
        return [name for name in self._folder.names(path) if path or name != self._hidden]

    def read(self, item: Item, offset: int, length: int) -> bytes:
        return self.read_at(self._paths[item.key], item, offset, length)

    def read_at(self, path: bytes, item: Item, offset: int, length: int) -> bytes:
        if stat.S_ISLNK(item.mode):
            with self._opened(path, item, entries.LOCATE) as fd:
                return entries.read_link(fd)[offset : offset + length]
        with self._opened(path, item, entries.READ) as fd:
            return data.read(fd, offset, max(0, min(length, item.size - offset)))

    def xattrs(self, item: Item) -> Mapping[bytes, bytes]:
        with self._opened(self._paths[item.key], item, entries.LOCATE) as fd:
            return attributes.xattrs(fd)

    def changed_outside(self, item: Item) -> int:
        """Any change may have been somebody else's."""
        sight = self._folder.sight(self._paths[item.key])
        return sight.stamp.ctime if sight else 0

    @contextlib.contextmanager
    def _opened(self, path: bytes, item: Item, access: int) -> Iterator[int]:
        try:
            with self._folder.opened(path, access) as fd:
                if stat.S_IFMT(attributes.status(fd).st_mode) != stat.S_IFMT(item.mode):
                    raise failure(errno.ENOENT)
                yield fd
        except OSError as error:
            if error.errno not in GONE:
                raise
            raise OutsideEditError("this has just gone:", paths=[os.fsdecode(path)]) from error
