"""The project and its snapshots as Trees, and the Comparison of two."""

import errno
from collections import defaultdict
from collections.abc import Iterator, Mapping

from cowfs.engine.git.contents import Contents
from cowfs.engine.git.project import REPOSITORY
from cowfs.engine.git.snapshots import Entry, Snapshot, differing, with_ancestors
from cowfs.engine.nodes import failure
from cowfs.engine.scanning.disktree import DiskTree
from cowfs.engine.trees import Comparison, Item, join


class _Keys:
    """An object is what a path has, or the two ends of a file's rename. As in git, a directory is
    never renamed, but only the files in it, so that any path can be settled by itself."""

    def __init__(self, renames: dict[bytes, bytes]) -> None:
        self._origins = {new: old for old, new in renames.items()}
        self._renames = renames
        self._known: dict[tuple[bytes, bool], int] = {}
        self.paths: list[tuple[bytes, bytes]] = []
        """By key: in the old tree, and in the new."""

    def of(self, path: bytes, entry: Entry) -> int:
        is_directory = entry.is_directory
        old = path if is_directory else self._origins.get(path, path)
        key = self._known.setdefault((old, is_directory), len(self.paths))
        if key == len(self.paths):
            self.paths.append((old, old if is_directory else self._renames.get(old, old)))
        return key


class SnapshotTree:
    """It shows the user's `.git` as that is now, which git's ignore rules and an export need.

    Without `contents`, the snapshot was not saved, and its files are read from the project.
    """

    def __init__(
        self, snapshot: Snapshot, keys: _Keys, side: int, disk: DiskTree, contents: Contents | None
    ) -> None:
        self.found: dict[bytes, Item | None] = {}
        self.snapshot = snapshot
        self._keys = keys
        self._side = side
        self._disk = disk
        self._contents = contents
        self.root = self._item(b"", snapshot.entries[b""])

    def _item(self, path: bytes, entry: Entry) -> Item:
        key = self._keys.of(path, entry)
        return Item(key, entry.mode, entry.uid, entry.gid, entry.size, entry.mtime.ns)

    def _path(self, item: Item) -> bytes:
        return self._keys.paths[item.key][self._side]

    def child(self, directory: Item, name: bytes) -> Item | None:
        if directory.key < 0:
            return self._disk.child(directory, name)
        path = join(self._path(directory), name)
        if path == REPOSITORY:
            return self._disk.at(path)
        entry = self.snapshot.get(path)
        return None if entry is None else self._item(path, entry)

    def names(self, directory: Item) -> list[bytes]:
        if directory.key < 0:
            return self._disk.names(directory)
        return list(self.snapshot.names[self._path(directory)])

    def read(self, item: Item, offset: int, length: int) -> bytes:
        if item.key < 0:
            return self._disk.read(item, offset, length)
        path = self._path(item)
        entry = self.snapshot.entries[path]
        if entry.pieces is None:
            raise failure(errno.EACCES)
        if self._contents is None:
            return self._disk.read_at(path, item, offset, length)
        return self._contents.read(entry, offset, length)

    def xattrs(self, item: Item) -> Mapping[bytes, bytes]:
        if item.key < 0:
            return self._disk.xattrs(item)
        return dict(self.snapshot.entries[self._path(item)].xattrs)

    def changed_outside(self, item: Item) -> int:
        return 0


def compare(
    old: Snapshot, new: Snapshot, disk: DiskTree, contents: Contents, *, is_saved: bool
) -> Comparison:
    """`is_saved` concerns the new one."""
    paths = differing(old, new)
    renames = _renames(old, new, paths)
    keys, names = _Keys(renames), defaultdict[bytes, list[bytes]](list)
    for path in filter(None, with_ancestors(paths)):
        above, _, name = path.rpartition(b"/")
        names[above].append(name)

    def written(key: int) -> list[range]:
        """Never None: a scan cannot tell a new mtime from the same bytes written again."""
        before, after = old.entries[keys.paths[key][0]], new.entries[keys.paths[key][1]]
        if before.pieces is None or after.pieces is None:
            is_same = (before.content, before.mtime) == (after.content, after.mtime)
            return [] if is_same else [range(max(1, before.size))]
        other = set(before.pieces).symmetric_difference(after.pieces)
        return list({range(piece.offset, piece.offset + piece.length) for piece in other})

    return Comparison(
        SnapshotTree(old, keys, 0, disk, contents),
        SnapshotTree(new, keys, 1, disk, contents if is_saved else None),
        touched=lambda key: names.get(keys.paths[key][0], ()) if key >= 0 else (),
        moved=lambda key: keys.paths[key][0] in renames,
        changed=lambda key: keys.paths[key][1] in paths,
        written=written,
    )


def _renames(old: Snapshot, new: Snapshot, paths: set[bytes]) -> dict[bytes, bytes]:
    """By the inode; or by content and mtime, since a restored file has a new one."""

    def only_in(one: Snapshot, other: Snapshot) -> Iterator[tuple[bytes, Entry]]:
        for path in sorted(paths):
            if (entry := one.get(path)) and not entry.is_directory and path not in other.entries:
                yield path, entry

    def marks(entry: Entry) -> list[object]:
        by_inode = [entry.identity] if entry.generation else []
        return [*by_inode, (entry.content, entry.mtime, 0 if entry.size else entry.inode)]

    left: dict[object, list[bytes]] = defaultdict(list)
    for path, entry in only_in(old, new):
        for mark in marks(entry):
            left[mark].append(path)
    found: dict[bytes, bytes] = {}
    for path, entry in only_in(new, old):
        for waiting in filter(None, map(left.get, marks(entry))):
            while waiting and waiting[-1] in found:
                waiting.pop()
            if waiting:
                found[waiting.pop()] = path
                break
    return found
