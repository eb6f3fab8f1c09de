"""Parts of two trees, for a client that works on them without holding up the view."""

import os
import stat
from collections.abc import Iterable, Iterator, Sequence
from typing import BinaryIO

from cowfs.engine.trees import Comparison, Item, Tree, find
from cowfs.errors import BusyError
from cowfs.results import Change
from cowfs.review import paths
from cowfs.review.changes import UNREADABLE, Difference, Placed
from cowfs.review.inventory import Entry, Facts, Piece
from cowfs.review.layout import Layout, layouts

_CHUNK = 1 << 20


def entries(trees: Comparison, found: list[Difference], changes: list[Change]) -> list[Entry]:
    """`changes` describe `found`, one for one."""
    both = layouts(trees)
    return [
        Entry(change, _facts(each.old), _facts(each.new), _fold(both, each, change))
        for each, change in zip(found, changes, strict=True)
    ]


def contents(
    trees: Comparison, out: BinaryIO, wanted: Sequence[str], *, old: bool, limit: int | None
) -> list[Piece | None]:
    """Write files and symlinks' targets one after another. None stands for any other path."""
    tree = trees.old if old else trees.new
    both = layouts(trees)
    rules = both[0 if old else 1].rules
    pieces: list[Piece | None] = []
    for path in map(paths.encode, wanted):
        item = find(tree, path)
        if item is None or not has_content(item):
            pieces.append(None)
            continue
        offset = None
        if limit is None or item.size <= limit:
            offset = out.tell()
            try:
                write_all(out, chunks(tree, Placed(path, item)))
            except UNREADABLE:
                offset = None
        ignored = rules.ignored(path, False) and not any(each.is_tracked(path) for each in both)
        pieces.append(Piece(item.mode, item.size, offset, ignored))
    return pieces


def has_content(item: Item) -> bool:
    return stat.S_ISREG(item.mode) or stat.S_ISLNK(item.mode)


def chunks(tree: Tree, placed: Placed) -> Iterator[bytes]:
    size = placed.item.size
    for start in range(0, size, _CHUNK):
        chunk = tree.read(placed.item, start, _CHUNK)
        if len(chunk) != min(_CHUNK, size - start):
            raise changing(placed.path)
        yield chunk


def write_all(out: BinaryIO, pieces: Iterable[bytes]) -> None:
    """A spooled file's `writelines` moves to the disk only when it has all of them in memory."""
    for piece in pieces:  # noqa: FURB122
        out.write(piece)


def changing(path: bytes) -> BusyError:
    return BusyError(
        "a file changed while it was being read",
        paths=[os.fsdecode(path)],
        hint="try again when nothing writes to it",
    )


def _fold(both: tuple[Layout, Layout], each: Difference, change: Change) -> str | None:
    if change.sensitive or not change.ignored:
        return None
    tops = {
        layout.ignored_top(side.path if side.item.is_directory else os.path.dirname(side.path))
        for layout, side in zip(both, (each.old, each.new), strict=True)
        if side is not None
    }
    top = tops.pop()
    return os.fsdecode(top) if top and not tops else None


def _facts(side: Placed | None) -> Facts | None:
    if side is None:
        return None
    item = side.item
    if item.is_directory:
        return Facts(item.mode, item.uid, item.gid)
    return Facts(item.mode, item.uid, item.gid, item.size, item.mtime)
