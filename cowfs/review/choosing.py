"""From the paths that a user names to the part of the pending changes that a verb settles."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

from cowfs.engine.conventions import Conventions
from cowfs.engine.selection import Outline, Selection, lies_under, select
from cowfs.engine.trees import Comparison, find, join, within
from cowfs.errors import RefusedError, UsageError
from cowfs.review.changes import Difference, differences
from cowfs.review.severing import backups

_SEPARABLE = {b"hooks", b"config", b"info"}
"""The parts of a git directory that no other part refers to."""


@dataclass(frozen=True)
class Choice:
    trees: Comparison
    selection: Selection
    found: list[Difference]
    completed: list[str]
    """The paths that come along, though nobody named them."""
    is_everything: bool
    backups: list[bytes]
    """These must be severed, and the choice made anew, before it can be carried out."""


def choose(
    trees: Comparison,
    conventions: Conventions,
    paths: Sequence[bytes],
    winner: int,
    *,
    severs: bool,
) -> Choice:
    if unknown := [p for p in paths if not find(trees.old, p) and not find(trees.new, p)]:
        raise UsageError(
            "no such path in the view, before or after its changes:",
            paths=map(os.fsdecode, unknown),
            hint="`cowfs diff --stat` lists the changed paths",
        )
    tops = {top for path in paths for top in _inseparable(path, conventions)}
    outline, everything = Outline(trees), differences(trees, conventions)
    displaced = _displaced(outline, everything)
    whole: set[bytes] = set()
    while more := {
        path
        for ends in displaced.values()
        if any(lies_under(end, tops) for end in ends)
        for path in ends - whole
    }:
        whole |= more
        tops |= more
    apart = backups(outline, tops) if severs else {}
    selection = select(outline, tops, winner, apart)

    def is_chosen(each: Difference) -> bool:
        keys = [side.item.key for side in (each.old, each.new) if side]
        if any(key in apart for key in keys):
            return lies_under(each.latest.path, tops)
        return any(key in selection.objects for key in keys)

    found = [each for each in everything if is_chosen(each) or lies_under(each.latest.path, whole)]
    missed = [
        side.path
        for each in everything
        for side in (each.old, each.new)
        if side and lies_under(side.path, tops) and not is_chosen(each)
    ]
    swallowed = selection.swallowed.union(
        *(
            ends - whole
            for key, ends in displaced.items()
            if key in selection.objects or any(lies_under(path, ends) for path in missed)
        )
    )
    if swallowed:
        raise RefusedError(
            "these directories were replaced as a whole, so a part of them cannot be settled:",
            paths=sorted(map(os.fsdecode, swallowed)),
            hint="name the directories too",
        )
    named = set(paths)
    completed = {
        _repository_of(side.path)
        for each in found
        for side in (each.old, each.new)
        if side and not lies_under(side.path, named)
        if each.kind == "renamed" or not any(within(path, side.path) for path in named)
    }
    return Choice(
        trees,
        selection,
        found,
        sorted(map(os.fsdecode, completed)),
        len(found) == len(everything),
        list(apart.values()),
    )


def _displaced(outline: Outline, everything: list[Difference]) -> dict[int, set[bytes]]:
    """Both paths of each directory that moved to or from the place of another. A diff shows that
    as changes to all that is in them, which no one of them can be settled without."""
    renamed = {each.latest.item.key for each in everything if each.kind == "renamed"}
    before, after = outline.homes
    return {
        key: {side[key][0] for side in outline.directories}
        for key in before.keys() & after.keys() - renamed
        if before[key] != after[key]
    }


def _inseparable(path: bytes, conventions: Conventions) -> list[bytes]:
    """A part of a repository, or a database without its log, would be a corrupt one."""
    directory, _, name = path.rpartition(b"/")
    companions = [join(directory, other) for other in conventions.companions(name)]
    return [_repository_of(path), *companions]


def _repository_of(path: bytes) -> bytes:
    names = path.split(b"/")
    depth = names.index(b".git") + 1 if b".git" in names else len(names)
    return path if _SEPARABLE.intersection(names[depth : depth + 1]) else b"/".join(names[:depth])
