"""Read-only trees: the view as it is, or as it was at a checkpoint."""

import stat
from collections.abc import Mapping, Set
from dataclasses import dataclass
from typing import Protocol

from msgspec import Struct


class Item(Struct, frozen=True):
    """An object in a tree. The same object has the same `key` in every tree of one view."""

    key: int
    mode: int
    uid: int
    gid: int
    size: int
    mtime: int

    @property
    def is_directory(self) -> bool:
        return stat.S_ISDIR(self.mode)


class Tree(Protocol):
    """Valid for as long as the engine's lock is held and nothing is changed."""

    directories: dict[bytes, Item]
    """Starts empty. `find` keeps here what it has walked through."""

    @property
    def root(self) -> Item: ...

    def child(self, directory: Item, name: bytes) -> Item | None: ...

    def names(self, directory: Item) -> list[bytes]: ...

    def read(self, item: Item, offset: int, length: int) -> bytes:
        """A file's bytes or a symlink's target. Raises OutsideEditError if they are lost."""

    def xattrs(self, item: Item) -> Mapping[bytes, bytes]: ...

    def changed_outside(self, item: Item) -> int:
        """When something other than the view last changed this object, in nanoseconds."""


@dataclass(frozen=True)
class Comparison:
    """Two trees, and where to look for their differences, so that nothing else is walked."""

    old: Tree
    new: Tree
    touched: Mapping[int, Set[bytes]]
    """For a directory's key, the names that may differ or lead to a difference."""
    moved: Set[int]
    """Keys of the objects that may have left a name."""
    changed: Set[int]
    """Keys of the objects that may differ from themselves between the trees."""
    written: Mapping[int, list[range]]
    """For a file's key, the only ranges in which its bytes may differ."""


def find(tree: Tree, path: bytes) -> Item | None:
    """The item at a path, following no symlink."""
    names = []
    while path and path not in tree.directories:
        path, _, name = path.rpartition(b"/")
        names.append(name)
    item = tree.directories.get(path) or tree.root
    for name in filter(None, reversed(names)):
        child = tree.child(item, name) if item.is_directory and name not in (b".", b"..") else None
        if child is None:
            return None
        item, path = child, path + b"/" + name if path else name
        if item.is_directory:
            tree.directories[path] = item
    return item


def read_file(tree: Tree, path: bytes) -> bytes | None:
    """The whole of a regular file, or None if there is none."""
    item = find(tree, path)
    if item is None or not stat.S_ISREG(item.mode):
        return None
    return tree.read(item, 0, item.size)


def within(path: bytes, prefix: bytes) -> bool:
    return not prefix or path == prefix or path.startswith(prefix + b"/")
