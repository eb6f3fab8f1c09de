"""Changes to `.git` and to ignored paths, counted by directory instead of shown."""

import os
from collections import Counter, defaultdict

from cowfs.results import Fold
from cowfs.review.changes import Difference, Placed
from cowfs.review.layout import Layout

_NAMED = 3


class Folding:
    def __init__(self, old: Layout, new: Layout) -> None:
        self._old, self._new = old, new
        self._counts: dict[tuple[bytes, bool], Counter[str]] = defaultdict(Counter)
        self._names: dict[tuple[bytes, bool], list[str]] = defaultdict(list)
        self._by_new_rule: set[tuple[bytes, bool]] = set()

    def is_ignored(self, each: Difference) -> bool:
        """Only if so on both sides, so that a new rule cannot hide a change to an old file."""
        if not (_ignored(self._old, each.old) and _ignored(self._new, each.new)):
            return False
        paths = {side.path for side in (each.old, each.new) if side}
        return not any(self._old.is_tracked(path) or self._new.is_tracked(path) for path in paths)

    def add(self, each: Difference) -> None:
        path, is_directory = each.latest.path, each.latest.item.is_directory
        directory = path if is_directory else path.rpartition(b"/")[0]
        top = (self._new if each.new else self._old).ignored_top(directory)
        kind = each.kind if each.kind in ("added", "deleted") else "modified"
        key = top or directory, top is not None
        self._counts[key]["directory" if is_directory else kind] += 1
        if top is None and not is_directory and len(self._names[key]) < _NAMED:
            self._names[key].append(os.fsdecode(path.rpartition(b"/")[2]))
        if key not in self._by_new_rule and not _ignored(self._old, each.latest):
            self._by_new_rule.add(key)

    def folds(self) -> list[Fold]:
        return [
            Fold(
                os.fsdecode(directory or b"."),
                whole,
                counts["added"],
                counts["modified"],
                counts["deleted"],
                counts["directory"],
                self._names[directory, whole],
                (directory, whole) in self._by_new_rule,
            )
            for (directory, whole), counts in sorted(self._counts.items())
        ]


def _ignored(layout: Layout, side: Placed | None) -> bool:
    if side is None:
        return True
    is_directory = side.item.is_directory
    return layout.rules.ignored(side.path, is_directory) or (
        is_directory and layout.ignored_top(side.path) == side.path
    )
