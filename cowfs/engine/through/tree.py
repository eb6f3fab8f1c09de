"""A through view's trees: the live project, seen through the before-images of a checkpoint."""

import bisect
import os
import stat
from collections import defaultdict
from collections.abc import Mapping

from cowfs.disk import data, entries
from cowfs.engine.nodes import READ, Node
from cowfs.engine.through.parts import Parts
from cowfs.engine.through.past import Former, Past
from cowfs.engine.through.records import NAMES, ROOT_ID
from cowfs.engine.through.resolver import Resolver
from cowfs.engine.timeline import Point
from cowfs.engine.trees import Comparison, Item
from cowfs.errors import OutsideEditError
from cowfs.store.table import one


class ThroughTree:
    """Without a past, it is the view as it is now."""

    def __init__(self, parts: Parts, resolver: Resolver, past: Past | None = None) -> None:
        self._parts = parts
        self._live = parts.live
        self._resolver = resolver
        self._past = past
        self.found: dict[bytes, Item | None] = {}
        self._listed: tuple[int, dict[bytes, int]] = 0, {}
        self._shortcuts: dict[int, tuple[Node, bytes]] = {}
        self._names = past.names if past else {}
        self._objects: Mapping[int, Former] = past.objects if past else {}

    @property
    def root(self) -> Item:
        return self._item(ROOT_ID)

    def child(self, directory: Item, name: bytes) -> Item | None:
        image = self._names.get(directory.key, {}).get(name)
        if image is not None:
            return self._item(image.child) if image.child else None
        node = self._resolver.node(directory.key)
        if node and directory.key == self._listed[0] and (item := self._new_file(node, name)):
            return item
        try:
            found = node and self._live.lookup(node, name)
        except PermissionError:
            return None  # Somebody else's closed directory, which the view cannot have changed.
        return self._item(self._resolver.key(found[0]), found[1]) if found else None

    def _new_file(self, directory: Node, name: bytes) -> Item | None:
        """The files of a new directory can be very many. One that is still as the ledger has it
        needs no node."""
        key = self._listed[1].get(name)
        record = self._parts.ledger.get(key) if key and key not in self._objects else None
        if key is None or record is None or not stat.S_ISREG(record.mode):
            return None
        try:
            now = entries.status(self._live.fd(directory), name)
        except OSError:
            return None
        if (now.st_ino, now.st_ctime_ns, now.st_nlink) != (record.inode, record.stamp.ctime, 1):
            return None
        self._shortcuts[key] = directory, name
        return Item(key, record.mode, now.st_uid, now.st_gid, now.st_size, now.st_mtime_ns)

    def names(self, directory: Item) -> list[bytes]:
        node = self._resolver.node(directory.key)
        images = self._names.get(directory.key, {})
        try:
            present = [] if node is None else self._live.names(node)
        except PermissionError:
            present = []
        record = self._parts.ledger.get(directory.key) if directory.key > 0 else None
        if record is not None and record.born:
            known = self._parts.journal.scan(NAMES, one(directory.key), one(directory.key + 1))
            self._listed = directory.key, {key[8:]: each.child for key, each in known}
        saved = [name for name, image in images.items() if image.child]
        return [name for name in present if name not in images] + saved

    def _item(self, key: int, status: os.stat_result | None = None) -> Item:
        node = self._resolver.node(key)
        if node is not None:
            now = self._live.shown(node, status or self._live.status(node))
            mode, uid, gid = now.st_mode, now.st_uid, now.st_gid
            size, mtime = now.st_size, now.st_mtime_ns
        else:
            record = self._parts.ledger.require(key)
            mode, uid, gid = record.mode, record.uid, record.gid
            size, mtime = record.stamp.size, record.stamp.mtime
        if former := self._objects.get(key):
            mtime = former.image.mtime.ns
            if former.attributes:
                mode, uid, gid = (
                    former.attributes.mode,
                    former.attributes.uid,
                    former.attributes.gid,
                )
            if former.content:
                size = former.content.size
        return Item(key, mode, uid, gid, size, mtime)

    def read(self, item: Item, offset: int, length: int) -> bytes:
        end = min(offset + length, item.size)
        if place := self._shortcuts.get(item.key):
            try:
                fd = self._live.fd(place[0])
                return data.read_entry(fd, place[1], offset, max(0, end - offset))
            except OSError:
                pass  # The long way can ease its mode, and tell what became of it.
        former, node = self._objects.get(item.key), self._resolver.node(item.key)
        if stat.S_ISLNK(item.mode) and former and former.attributes:
            return former.attributes.target[offset:end]
        if stat.S_ISLNK(item.mode):
            return entries.read_link(self._live.fd(self._existing(node, item)))[offset:end]
        if self._past is None or former is None or not former.contents:
            return self._read_now(node, item, offset, end)
        if self._past.is_broken(item.key):
            raise self._lost(item)
        pieces = self._past.pieces(item.key)
        parts = []
        for index in range(bisect.bisect_right(pieces, offset, key=lambda p: p.end), len(pieces)):
            piece = pieces[index]
            if piece.start >= end:
                break
            parts.append(self._read_now(node, item, offset, piece.start))
            low, offset = max(offset, piece.start), min(end, piece.end)
            saved = self._past.bytes_of(piece)
            if saved is None:
                parts.append(bytes(offset - low))
            else:
                parts.append(saved[low - piece.start : offset - piece.start])
        parts.append(self._read_now(node, item, offset, end))
        return b"".join(parts)

    def _read_now(self, node: Node | None, item: Item, start: int, end: int) -> bytes:
        if start >= end:
            return b""
        return data.read(self._live.fd(self._existing(node, item), READ), start, end - start)

    def _existing(self, node: Node | None, item: Item) -> Node:
        if node is None:
            raise self._lost(item)
        return node

    def _lost(self, item: Item) -> OutsideEditError:
        path = self._past.path(item.key) if self._past else None
        return OutsideEditError(
            "an outside edit replaced content that the view had not saved",
            paths=[os.fsdecode(path)] if path else [],
        )

    def xattrs(self, item: Item) -> Mapping[bytes, bytes]:
        former, node = self._objects.get(item.key), self._resolver.node(item.key)
        if former and former.attributes:
            return former.attributes.xattrs
        return {} if node is None else self._parts.images.xattrs(node)

    def changed_outside(self, item: Item) -> int:
        node = self._resolver.node(item.key)
        if node is None:
            return self._parts.ledger.require(item.key).outside_ctime
        if item.key < 0:
            return self._live.status(node).st_ctime_ns
        return self._parts.ledger.observe(node).outside_ctime


def compare(parts: Parts, past: Past, end: Point | None) -> Comparison:
    """The trees at a past and at `end`, or the present. Either may be the earlier."""
    resolver = past.resolver
    other = None if end is None else Past(parts, resolver, end)
    pasts = [past] if other is None else [past, other]
    touched: dict[int, set[bytes]] = defaultdict(set)
    written: dict[int, list[range]] = defaultdict(list)
    leading: list[int] = []
    for each in pasts:
        for directory, names in each.names.items():
            touched[directory].update(names)
        leading += [*each.names, *each.objects]
        for key, former in each.objects.items():
            for place in parts.ledger.require(key).places:
                resolver.at(place)  # So that its node has all the links that the journal knows.
            if former.contents:
                written[key] += [range(piece.start, piece.end) for piece in each.pieces(key)]
    waiting = [node for key in leading if (node := resolver.node(key)) is not None]
    seen = set(waiting)
    while waiting:
        for parent, name in waiting.pop().places():
            touched[resolver.key(parent)].add(name)
            if parent not in seen:
                seen.add(parent)
                waiting.append(parent)
    return Comparison(
        ThroughTree(parts, resolver, past),
        ThroughTree(parts, resolver, other),
        touched.__getitem__,
        {key for each in pasts for key in each.homes}.__contains__,
        {key for each in pasts for key in each.objects}.__contains__,
        written.get,
        {key for each in pasts for key, was in each.objects.items() if was.attributes}.__contains__,
    )
