"""Snapshots as commits of the shadow repository.

A commit's `files` tree is the project as far as git can hold it. Each directory there also has a
manifest, which has all the rest and is what cowfs reads. Unchanged directories are shared.
"""

import re
import stat
import time
from collections.abc import Iterable, Iterator

import msgspec
from msgspec import Struct

from cowfs.engine.git.snapshots import Entry, Snapshot
from cowfs.engine.trees import join
from cowfs.errors import NO_WAY_BACK, DamagedStoreError
from cowfs.store.shadow import Shadow

_MANIFEST = b"%manifest"
_TREE, _FILE = b"40000", b"100644"
_AWKWARD = re.compile(rb"[%\\~]|\.(?=[\x80-\xff]*g[\x80-\xff]*i[\x80-\xff]*t)", re.IGNORECASE)
"""What could make a name pass for `.git` or `.gitmodules` on some filesystem, and the escape."""
_MOST_REMEMBERED = 4


class Saved(Struct, frozen=True, array_like=True):
    """A snapshot's objects: its commit, that commit's tree, and the manifest with the root."""

    commit: bytes
    tree: bytes
    manifest: bytes


class _Row(Struct, frozen=True, array_like=True, gc=False):
    name: bytes
    entry: Entry
    manifest: bytes | None = None
    tree: bytes | None = None


_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(list[_Row]).decode


class Archive:
    def __init__(self, shadow: Shadow) -> None:
        self._shadow = shadow
        self._rows: dict[bytes, list[_Row]] = {}
        self._trees: dict[bytes, bytes] = {}  # by manifest
        self._recent: dict[bytes, Snapshot] = {}

    def save(self, snapshot: Snapshot, latest: Saved | None) -> Saved:
        """Within `Shadow.writing`. The files' blobs must be there already."""
        add, below = self._shadow.add, dict[bytes, _Row]()
        for path in sorted(snapshot.names, reverse=True):
            children = [(name, join(path, name)) for name in sorted(snapshot.names[path])]
            rows = [
                below.pop(child) if child in below else _Row(name, snapshot.entries[child])
                for name, child in children
            ]
            manifest = add(_encode(rows))
            tree = self._trees.get(manifest)
            if tree is None or tree not in self._shadow.known:
                tree = add(_tree(manifest, rows), "tree")
            below[path] = _Row(
                path.rpartition(b"/")[2] or b"files", snapshot.entries[path], manifest, tree
            )
        manifest = add(_encode([below[b""]]))
        if manifest not in self._recent:
            self._remember(manifest, snapshot)
        if latest is not None and latest.manifest == manifest:
            return latest
        tree = add(_tree(manifest, [below[b""]]), "tree")
        who = b"cowfs <> %d +0000" % time.time()
        text = b"tree %s\nauthor %s\ncommitter %s\n\nsnapshot\n" % (tree.hex().encode(), who, who)
        return Saved(add(text, "commit"), tree, manifest)

    def load(self, saved: Saved) -> Snapshot:
        snapshot = self._recent.pop(saved.manifest, None)
        if snapshot is None:
            (root,) = self._read(saved.manifest)
            entries, waiting = {}, [(b"", root)]
            while waiting:
                path, row = waiting.pop()
                entries[path] = row.entry
                if row.manifest is not None:
                    waiting += [(join(path, each.name), each) for each in self._read(row.manifest)]
            snapshot = Snapshot(entries)
        self._remember(saved.manifest, snapshot)
        return snapshot

    def objects(self, snapshots: Iterable[Saved]) -> set[bytes]:
        """All that these consist of."""
        found, waiting, listed = set[bytes](), [], set[bytes]()
        for saved in snapshots:
            found |= {saved.commit, saved.tree, saved.manifest}
            waiting.append(saved.manifest)
        while waiting:
            manifest = waiting.pop()
            if manifest not in listed:
                listed.add(manifest)
                rows = self._read(manifest)
                found.update(_objects(rows))
                waiting += [row.manifest for row in rows if row.manifest is not None]
        return found

    def forget(self) -> None:
        """The repository may no longer have what was read."""
        self._rows, self._trees, self._recent = {}, {}, {}

    def _remember(self, manifest: bytes, snapshot: Snapshot) -> None:
        self._recent[manifest] = snapshot
        if len(self._recent) > _MOST_REMEMBERED:
            del self._recent[next(iter(self._recent))]

    def _read(self, manifest: bytes) -> list[_Row]:
        if manifest not in self._rows:
            try:
                rows = self._rows[manifest] = _decode(self._shadow.read(manifest))
            except DamagedStoreError as error:
                error.hint = NO_WAY_BACK
                raise
            self._shadow.known.update([manifest], _objects(rows))
            self._trees.update((r.manifest, r.tree) for r in rows if r.manifest and r.tree)
        return self._rows[manifest]


def _objects(rows: list[_Row]) -> Iterator[bytes]:
    for row in rows:
        yield from filter(None, (row.manifest, row.tree))
        yield from (piece.blob for piece in row.entry.pieces or ())


def _tree(manifest: bytes, rows: list[_Row]) -> bytes:
    """A file with holes or of several pieces has a blob for each, named by its offset."""
    items = [(_MANIFEST, _FILE, manifest)]
    for row in rows:
        name, entry = _AWKWARD.sub(lambda found: b"%%%02X" % found[0][0], row.name), row.entry
        mode = b"120000" if stat.S_ISLNK(entry.mode) else b"100755" if entry.mode & 0o100 else _FILE
        if row.tree is not None:
            items.append((name + b"/", _TREE, row.tree))  # Git sorts it as if it had the slash.
        for piece in entry.pieces or ():
            suffix = b"" if piece.length == entry.size else b"%%at-%015d" % piece.offset
            items.append((name + suffix, mode, piece.blob))
    return b"".join(
        b"%s %s\0%s" % (mode, name.removesuffix(b"/"), identity)
        for name, mode, identity in sorted(items)
    )
