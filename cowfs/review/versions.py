"""One side of a changed path, as the patch writer sees it."""

import stat
from collections.abc import Callable
from functools import partial

from msgspec import Struct

from cowfs.engine.trees import Comparison, Tree
from cowfs.review.changes import Difference, Placed


class Version(Struct, frozen=True):
    """A regular file or a symlink, whose content is its target."""

    path: bytes
    mode: int
    size: int
    read: Callable[[int, int], bytes]
    """Takes an offset and a length, and returns less only at the end."""


def versions(trees: Comparison, each: Difference) -> tuple[Version | None, Version | None]:
    """None for what a patch cannot hold, such as a directory or a FIFO."""
    old, new = _version(trees.old, each.old), _version(trees.new, each.new)
    if old and new and each.same_content:
        new = Version(new.path, new.mode, new.size, old.read)
    return old, new


def _version(tree: Tree, side: Placed | None) -> Version | None:
    if side is None or not (stat.S_ISREG(side.item.mode) or stat.S_ISLNK(side.item.mode)):
        return None
    return Version(side.path, side.item.mode, side.item.size, partial(tree.read, side.item))
