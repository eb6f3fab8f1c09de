"""From differences to what a user sees: change records, and a patch."""

import io
import os
import stat
from collections.abc import Iterator, Sequence
from functools import partial
from typing import BinaryIO

from cowfs.engine.trees import Comparison, Tree, read_file, within
from cowfs.results import Change
from cowfs.review.changes import UNREADABLE, Difference, Placed
from cowfs.review.ignore import IgnoreRules
from cowfs.review.patch import write_marker, write_patch
from cowfs.review.versions import Version


class Rendering:
    def __init__(self, trees: Comparison, paths: Sequence[bytes] = ()) -> None:
        self._trees = trees
        self._paths = paths
        self._old_rules = IgnoreRules(partial(_read_rules, trees.old))
        self._new_rules = IgnoreRules(partial(_read_rules, trees.new))

    def changes(self, found: list[Difference]) -> list[Change]:
        return [
            Change(
                os.fsdecode(each.latest.path or b"."),
                each.kind,
                each.type,
                os.fsdecode(each.old.path) if each.old and each.kind == "renamed" else None,
                self._is_ignored(each),
            )
            for each in self._selected(found)
        ]

    def patch(self, out: BinaryIO, found: list[Difference], *, everything: bool) -> None:
        for each in self._selected(found):
            if everything or not self._is_ignored(each):
                self._write(out, each)

    def _write(self, out: BinaryIO, each: Difference) -> None:
        old, new = _version(self._trees.old, each.old), _version(self._trees.new, each.new)
        if old and new and each.same_content:
            new = Version(new.path, new.mode, new.size, old.read)
        piece = io.BytesIO()
        try:
            write_patch(piece, old, new)
        except UNREADABLE:
            write_marker(out, old, new)
        else:
            out.write(piece.getbuffer())

    def _selected(self, found: list[Difference]) -> Iterator[Difference]:
        for each in found:
            sides = [side.path for side in (each.old, each.new) if side is not None]
            # A renamed directory also concerns the paths within it.
            carries = each.kind == "renamed" and each.latest.item.is_directory
            if not self._paths or any(
                within(side, wanted) or (carries and within(wanted, side))
                for side in sides
                for wanted in self._paths
            ):
                yield each

    def _is_ignored(self, each: Difference) -> bool:
        """Only if so on both sides, so that a new rule cannot hide a change to an old file."""
        sides = ((each.old, self._old_rules), (each.new, self._new_rules))
        return all(
            side.path and rules.ignored(side.path, side.item.is_directory)
            for side, rules in sides
            if side is not None
        )


def _read_rules(tree: Tree, path: bytes) -> bytes | None:
    try:
        return read_file(tree, path)
    except UNREADABLE:
        return None


def _version(tree: Tree, side: Placed | None) -> Version | None:
    """None for what a patch cannot hold, such as a directory or a FIFO."""
    if side is None or not (stat.S_ISREG(side.item.mode) or stat.S_ISLNK(side.item.mode)):
        return None
    return Version(side.path, side.item.mode, side.item.size, partial(tree.read, side.item))
