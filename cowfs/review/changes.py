"""The net differences between two trees, found without walking what was not touched."""

import stat
from collections.abc import Iterator

from msgspec import Struct

from cowfs.engine.conventions import Conventions
from cowfs.engine.trees import Comparison, Item, Tree, join
from cowfs.errors import DamagedStoreError, OutsideEditError
from cowfs.results import ChangeKind, FileType

UNREADABLE = (OutsideEditError, DamagedStoreError, PermissionError)
"""Why a version may not be there to show. It is then listed as changed, without its content."""

MOST_COMPARED = 64 << 20
"""A file of which more was written or replaced counts as modified, and is not read."""

_CHUNK = 1 << 20
_TYPES: dict[int, FileType] = {
    stat.S_IFREG: "file",
    stat.S_IFDIR: "directory",
    stat.S_IFLNK: "symlink",
    stat.S_IFIFO: "fifo",
    stat.S_IFSOCK: "socket",
}


class Placed(Struct, frozen=True, gc=False):
    path: bytes
    item: Item


class Difference(Struct, frozen=True, gc=False):
    kind: ChangeKind
    old: Placed | None
    new: Placed | None
    same_content: bool = False

    @property
    def latest(self) -> Placed:
        side = self.new or self.old
        assert side is not None
        return side

    @property
    def type(self) -> FileType:
        return _TYPES.get(stat.S_IFMT(self.latest.item.mode), "device")


def differences(
    comparison: Comparison,
    conventions: Conventions,
    *,
    open_new: bool = True,
    open_renamed: bool = False,
) -> list[Difference]:
    """Sorted by path. Without `open_new`, a new directory stands for all in it; with
    `open_renamed`, each file in a renamed directory is a rename of its own."""
    search = _Search(comparison, conventions, open_new, open_renamed)
    return sorted(search.run(), key=lambda found: (found.latest.path, found.new is not None))


class _Search:
    """A rename is an object that left a path which is now absent, for one that was absent."""

    def __init__(
        self, comparison: Comparison, conventions: Conventions, open_new: bool, open_renamed: bool
    ) -> None:
        self._trees = comparison
        self._conventions = conventions
        self._open_new = open_new
        self._open_renamed = open_renamed
        self._found: list[Difference] = []
        self._pairs: list[tuple[Placed, Placed, bool]] = []
        self._added: list[Placed] = []
        self._removed: list[Placed] = []
        self._arrived: dict[int, list[Placed]] = {}  # Added, and perhaps one end of a rename.
        self._left: list[Placed] = []  # Removed files, likewise.

    def run(self) -> list[Difference]:
        self._pairs.append(
            (Placed(b"", self._trees.old.root), Placed(b"", self._trees.new.root), False)
        )
        while True:
            if self._pairs:
                self._compare(*self._pairs.pop())
            elif self._added:
                self._take_added(self._added.pop())
            elif self._removed:
                self._take_removed(self._removed.pop())
            elif not self._open_arrived() and not self._pair_files():
                break
        self._found += [Difference("deleted", placed, None) for placed in self._left]
        unpaired = (placed for group in self._arrived.values() for placed in group)
        return self._found + [Difference("added", None, placed) for placed in unpaired]

    def _take_added(self, new: Placed) -> None:
        if self._trees.moved(new.item.key):
            self._arrived.setdefault(new.item.key, []).append(new)
        else:
            self._add(new)

    def _add(self, new: Placed) -> None:
        self._found.append(Difference("added", None, new))
        if new.item.is_directory and self._open_new:
            self._added += children(self._trees.new, new)

    def _take_removed(self, old: Placed) -> None:
        if not old.item.is_directory:
            self._left.append(old)
        elif self._arrived.get(old.item.key):
            self._pairs.append((old, self._arrived[old.item.key].pop(), True))
        else:
            self._found.append(Difference("deleted", old, None))
            self._removed += children(self._trees.old, old)

    def _open_arrived(self) -> bool:
        """Directories that no removed one matched are simply new here."""
        keys = [key for key, group in self._arrived.items() if group and group[0].item.is_directory]
        for key in keys:
            for new in self._arrived.pop(key):
                self._add(new)
        return bool(keys)

    def _pair_files(self) -> bool:
        left, self._left = self._left, []
        for old in left:
            if self._arrived.get(old.item.key):
                self._pairs.append((old, self._arrived[old.item.key].pop(), True))
            else:
                self._left.append(old)
        return bool(self._pairs)

    def _compare(self, old: Placed, new: Placed, renamed: bool) -> None:
        renamed = renamed or (self._open_renamed and old.path != new.path)
        if old.item.is_directory != new.item.is_directory:
            self._removed.append(old)
            self._added.append(new)
            return
        same = old.item.is_directory or self._same_content(old, new)
        if renamed or not same:
            self._found.append(Difference("renamed" if renamed else "modified", old, new, same))
        elif self._other_attributes(old.item, new.item):
            self._found.append(Difference("metadata", old, new, same))
        if old.item.is_directory:
            self._descend(
                old,
                new,
                everything=old.item.key != new.item.key or (renamed and self._open_renamed),
            )

    def _descend(self, old: Placed, new: Placed, *, everything: bool) -> None:
        trees = self._trees
        # Ignore rules and git's files are about to be looked for in the same directories.
        trees.old.found[old.path], trees.new.found[new.path] = old.item, new.item
        names = trees.touched(old.item.key)
        if everything:
            names = {*trees.old.names(old.item), *trees.new.names(new.item)}
        for name in names:
            before, after = trees.old.child(old.item, name), trees.new.child(new.item, name)
            if before is not None and after is not None:
                pair = Placed(join(old.path, name), before), Placed(join(new.path, name), after)
                self._pairs.append((*pair, False))
            elif before is not None:
                self._removed.append(Placed(join(old.path, name), before))
            elif after is not None:
                self._added.append(Placed(join(new.path, name), after))

    def _same_content(self, old: Placed, new: Placed) -> bool:
        a, b, trees = old.item, new.item, self._trees
        if stat.S_IFMT(a.mode) != stat.S_IFMT(b.mode):
            return False
        if not (stat.S_ISREG(a.mode) or stat.S_ISLNK(a.mode)):
            return True
        spans = trees.written(a.key) if a.key == b.key else [range(a.size)]
        if spans is None:
            return True
        by_essence = self._conventions.has_essence(new.path)
        if a.size != b.size and not by_essence:
            return False
        if (max(a.size, b.size) if by_essence else sum(map(len, spans))) > MOST_COMPARED:
            return False
        try:
            if by_essence:
                essence = self._conventions.essence
                return essence(trees.old.read(a, 0, a.size)) == essence(
                    trees.new.read(b, 0, b.size)
                )
            return all(
                trees.old.read(a, start, min(_CHUNK, span.stop - start))
                == trees.new.read(b, start, min(_CHUNK, span.stop - start))
                for span in spans
                for start in span[::_CHUNK]
            )
        except UNREADABLE:
            return False

    def _other_attributes(self, a: Item, b: Item) -> bool:
        trees = self._trees
        if a.key == b.key and not trees.changed(a.key):
            return False
        if (a.mode, a.uid, a.gid) != (b.mode, b.uid, b.gid):
            return True
        # A new mtime counts where it was set on purpose, not where the same bytes were written.
        touched = a.key == b.key and not a.is_directory and trees.written(a.key) is None
        if touched and a.mtime != b.mtime:
            return True
        if a.key == b.key and not trees.relabelled(a.key):
            return False
        return trees.old.xattrs(a) != trees.new.xattrs(b)


def children(tree: Tree, directory: Placed) -> Iterator[Placed]:
    for name in tree.names(directory.item):
        if item := tree.child(directory.item, name):
            yield Placed(join(directory.path, name), item)
