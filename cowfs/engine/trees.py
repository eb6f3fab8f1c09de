"""Read-only trees: the view as it is, or as it was at a checkpoint."""

import stat
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Protocol

from msgspec import Struct


class Item(Struct, frozen=True, gc=False):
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

    found: dict[bytes, Item | None]
    """Starts empty. What is known to be at some paths, for `find`."""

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
    touched: Callable[[int], Iterable[bytes]]
    """For a directory's key, the names that may differ or lead to a difference."""
    moved: Callable[[int], bool]
    """Whether an object may have left a name."""
    changed: Callable[[int], bool]
    """Whether an object may differ from itself between the trees."""
    written: Callable[[int], list[range] | None]
    """The only ranges in which a file's bytes may differ; None if it was not written."""
    relabelled: Callable[[int], bool] = lambda _: True
    """Whether an object's xattrs may differ."""


def find(tree: Tree, path: bytes) -> Item | None:
    """The item at a path, following no symlink."""
    found, names = tree.found, []
    while path and path not in found:
        path, _, name = path.rpartition(b"/")
        names.append(name)
    if path not in found:
        found[path] = tree.root
    item = found[path]
    for name in filter(None, reversed(names)):
        if item is None or not item.is_directory or name in (b".", b".."):
            return None
        path = join(path, name)
        item = found[path] = tree.child(item, name)
    return item


def read_file(tree: Tree, path: bytes) -> bytes | None:
    """The whole of a regular file, or None if there is none."""
    item = find(tree, path)
    if item is None or not stat.S_ISREG(item.mode):
        return None
    return tree.read(item, 0, item.size)


def join(directory: bytes, name: bytes) -> bytes:
    return directory + b"/" + name if directory else name


def within(path: bytes, prefix: bytes) -> bool:
    return not prefix or path == prefix or path.startswith(prefix + b"/")
