"""The whole project at one moment, and making one such snapshot out of two."""

import stat
from collections.abc import Collection, Iterable
from functools import cached_property

from msgspec import Struct
from msgspec.structs import replace

from cowfs.engine.selection import lies_under
from cowfs.store.stamps import Time, time_of

PIECE = 8 << 20
"""Files are cut at multiples of this, so that a small edit to a large one saves little."""


class Piece(Struct, frozen=True, array_like=True, gc=False):
    offset: int
    length: int
    blob: bytes


class Entry(Struct, frozen=True, array_like=True, gc=False):
    mode: int
    uid: int
    gid: int
    mtime: Time
    xattrs: tuple[tuple[bytes, bytes], ...]
    size: int
    device: int
    pieces: tuple[Piece, ...] | None
    """A file's bytes, with holes between them, or a symlink's target. None for what was not read:
    a file or directory that is closed to this user, or another filesystem."""
    links: int
    inode: int
    generation: int
    ctime: int
    """0 if the object may change again without getting a new one."""

    @property
    def is_directory(self) -> bool:
        return stat.S_ISDIR(self.mode)

    @property
    def content(self) -> object:
        return stat.S_IFMT(self.mode), self.size, self.device, self.pieces

    @property
    def attributes(self) -> object:
        return self.mode, self.uid, self.gid, self.mtime, self.xattrs

    @property
    def identity(self) -> tuple[int, int]:
        return self.inode, self.generation


class Snapshot:
    """`entries` are by path, the project's own being empty. They are never changed."""

    def __init__(self, entries: dict[bytes, Entry]) -> None:
        self.entries = entries
        self.get = entries.get

    @cached_property
    def names(self) -> dict[bytes, list[bytes]]:
        """By the directory's path."""
        found: dict[bytes, list[bytes]] = {
            path: [] for path, entry in self.entries.items() if entry.is_directory
        }
        for path in filter(None, self.entries):
            above, _, name = path.rpartition(b"/")
            found[above].append(name)
        return found

    @cached_property
    def groups(self) -> dict[bytes, tuple[bytes, ...]]:
        """For each path of a file that has several here, all of them."""
        by_file: dict[object, list[bytes]] = {}
        for path, entry in self.entries.items():
            if entry.links > 1:
                # Where snapshots were mixed, one inode may appear in two versions.
                key = entry.identity, entry.content, entry.attributes
                by_file.setdefault(key, []).append(path)
        groups = [tuple(sorted(paths)) for paths in by_file.values() if len(paths) > 1]
        return {path: group for group in groups for path in group}

    def group(self, path: bytes) -> tuple[bytes, ...]:
        return self.groups.get(path, (path,))

    def has_directory(self, path: bytes) -> bool:
        entry = self.get(path)
        return entry is not None and entry.is_directory


def parent(path: bytes) -> bytes:
    return path.rpartition(b"/")[0]


def with_ancestors(paths: Iterable[bytes]) -> set[bytes]:
    found: set[bytes] = set()
    for each in paths:
        path = each
        while path not in found:
            found.add(path)
            path = parent(path)
    return found


def differing(a: Snapshot, b: Snapshot) -> set[bytes]:
    """The paths that differ in anything that a restore brings back."""
    found = b.entries.keys() - a.entries.keys()
    for path, one in a.entries.items():
        other = b.get(path)
        if other is None or not (
            one == other or (one.content, one.attributes) == (other.content, other.attributes)
        ):
            found.add(path)
    found.update(p for p in a.groups.keys() | b.groups.keys() if a.group(p) != b.group(p))
    return found


def unread(paths: Collection[bytes], *snapshots: Snapshot) -> set[bytes]:
    """Those of the paths at or below something that one of the snapshots could not read."""
    tops = {path for each in snapshots for path, e in each.entries.items() if e.pieces is None}
    return {path for path in paths if lies_under(path, tops)} if tops else set()


def mix(base: Snapshot, donor: Snapshot, paths: Collection[bytes]) -> Snapshot:
    """`base` with these paths as `donor` has them, as far as that leaves all other paths alone."""
    entries, taken = dict(base.entries), set(paths)
    doomed = {path for path in taken if base.has_directory(path) and not donor.has_directory(path)}
    if doomed:
        needed = with_ancestors(p for p in entries if p not in taken and parent(p) in doomed)
        taken -= doomed & needed
    for path in taken - donor.entries.keys():
        entries.pop(path, None)
    for path in sorted(with_ancestors(taken & donor.entries.keys())):
        above = entries.get(parent(path))
        if (path in taken or path not in entries) and above is not None and above.is_directory:
            entries[path] = donor.entries[path]
    return Snapshot(entries)


def touched(target: Snapshot, source: Snapshot, now: int) -> Snapshot:
    """`target` with a new mtime for what a restore from `source` would fill or bring back."""
    renewed = set()
    for path in differing(source, target):
        before, after = source.get(path), target.get(path)
        if before is None or after is None:
            renewed.add(parent(path))
        if after is not None and (before is None or before.content != after.content):
            renewed.update(target.group(path))
    entries = dict(target.entries)
    for path in renewed & entries.keys():
        entries[path] = replace(entries[path], mtime=time_of(now), ctime=0)
    return Snapshot(entries)
