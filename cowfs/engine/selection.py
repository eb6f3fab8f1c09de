"""Choosing a part of the difference between two trees that makes sense by itself.

It goes by names and objects rather than paths, so that either tree can take over the part from the
other and still be a tree: no object loses its last name, and none gains a second.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from cowfs.engine.trees import Comparison, Item, join, within

OLD, NEW = 0, 1
Name = tuple[int, bytes]
"""A directory's key, and a name in it."""


class Outline:
    """The names at which two trees may differ, with what each tree has there."""

    def __init__(self, trees: Comparison) -> None:
        self._trees = trees
        self.directories: tuple[dict[int, tuple[bytes, Item]], ...] = ({}, {})
        self.items: tuple[dict[Name, Item | None], ...] = ({}, {})
        self.homes: tuple[dict[int, Name], ...] = ({}, {})
        """Where each directory is."""
        for side, tree in enumerate((trees.old, trees.new)):
            self.directories[side][tree.root.key] = b"", tree.root
        waiting, listed = [trees.old.root.key], set[int]()
        while waiting:
            while waiting:
                key = waiting.pop()
                waiting += self._look(key, list(trees.touched(key)))
            # What only the new tree has may have no records of its names.
            for key in self.directories[NEW].keys() - self.directories[OLD].keys() - listed:
                listed.add(key)
                waiting += self._look(key, trees.new.names(self.directories[NEW][key][1]))

    def _look(self, key: int, names: list[bytes]) -> Iterator[int]:
        for side, tree in enumerate((self._trees.old, self._trees.new)):
            path, directory = self.directories[side].get(key, (b"", None))
            for name in names if directory else ():
                if directory is None or (key, name) in self.items[side]:
                    continue
                item = self.items[side][key, name] = tree.child(directory, name)
                if item and item.is_directory and item.key not in self.directories[side]:
                    self.directories[side][item.key] = join(path, name), item
                    self.homes[side][item.key] = key, name
                    yield item.key

    def names(self) -> set[Name]:
        return self.items[OLD].keys() | self.items[NEW].keys()

    def key(self, side: int, name: Name) -> int | None:
        item = self.items[side].get(name)
        return item.key if item else None

    def is_changed(self, name: Name) -> bool:
        return self.key(OLD, name) != self.key(NEW, name)

    def path(self, side: int, name: Name) -> bytes:
        return join(self.directories[side][name[0]][0], name[1])

    def paths(self, name: Name) -> set[bytes]:
        """A renamed directory gives the names in it two."""
        return {join(side[name[0]][0], name[1]) for side in self.directories if name[0] in side}


@dataclass
class Selection:
    outline: Outline
    tops: Collection[bytes]
    """The paths that were asked for."""
    names: set[Name] = field(default_factory=set)
    objects: set[int] = field(default_factory=set)
    swallowed: set[bytes] = field(default_factory=set)
    """Directories that would have to go with more in them than was asked for."""


def lies_under(path: bytes, tops: Collection[bytes]) -> bool:
    while path and path not in tops:
        path = path.rpartition(b"/")[0]
    return path in tops


def select(
    outline: Outline, tops: Collection[bytes], winner: int, apart: Collection[int] = ()
) -> Selection:
    """All at or below `tops`, and what else it takes for the other tree to become as `winner`.

    The objects in `apart` tie no names together.
    """
    chosen, loser = Selection(outline, tops), 1 - winner
    names_of: dict[int | None, list[Name]] = defaultdict(list)
    inside: dict[int, list[Name]] = defaultdict(list)
    for name in outline.names():
        inside[name[0]].append(name)
        for key in {outline.key(OLD, name), outline.key(NEW, name)}:
            names_of[key].append(name)
    asked = {n for n in outline.names() if any(lies_under(p, tops) for p in outline.paths(n))}
    waiting = list(asked)
    for key, home in outline.homes[NEW].items() if winner == NEW else ():
        # An unchanged file is committed under its new path by its directory's rename.
        moved = key in outline.directories[OLD] and outline.is_changed(home)
        if moved and any(within(top, outline.path(NEW, home)) for top in tops):
            waiting.append(home)
    while waiting:
        name = waiting.pop()
        if name in chosen.names:
            continue
        chosen.names.add(name)
        waiting += _needed_above(outline, name, winner)
        for key in (outline.key(OLD, name), outline.key(NEW, name)):
            if key is None or key in chosen.objects or key in apart:
                continue
            chosen.objects.add(key)
            waiting += names_of[key]
            if key in outline.directories[loser] and key not in outline.directories[winner]:
                waiting += inside[key]
                if any(each not in asked and outline.key(loser, each) for each in inside[key]):
                    chosen.swallowed.add(outline.directories[loser][key][0])
    return chosen


def _needed_above(outline: Outline, name: Name, winner: int) -> Iterator[Name]:
    """A commit keeps a file under the path that it has now. An abort puts it back into its
    directory wherever that is, and moves directories only for another directory's sake."""
    directory, item = name[0], outline.items[winner].get(name)
    if winner == NEW:
        while directory not in outline.directories[NEW]:
            directory = outline.homes[OLD][directory][0]
    elif item is None or not outline.is_changed(name):
        return
    if winner == OLD and item and not item.is_directory and directory in outline.directories[NEW]:
        return
    while home := outline.homes[winner].get(directory):
        if outline.is_changed(home):
            yield home
            return  # That one's turn takes care of the rest.
        directory = home[0]
