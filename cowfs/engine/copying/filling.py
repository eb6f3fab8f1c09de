"""Giving one object of the view the content and the attributes that it has in the working copy."""

import stat
import time

from msgspec.structs import replace

from cowfs.disk import data, entries
from cowfs.engine.copying import content
from cowfs.engine.copying.bases import Bases
from cowfs.engine.copying.manifest import Known, name_of, parent_of
from cowfs.engine.copying.sides import NOBODY, Inspected, Sides
from cowfs.engine.nodes import Node
from cowfs.engine.private.contents import SMALL
from cowfs.engine.private.copyup import CopyUp
from cowfs.engine.private.pinning import pin_for
from cowfs.engine.private.records import Attributes, Object
from cowfs.engine.scanning.folder import Sight, sight_of
from cowfs.store.stamps import time_of


class Filler:
    def __init__(self, sides: Sides, bases: Bases) -> None:
        self._sides = sides
        self._bases = bases
        self._parts, self._live = sides.parts, sides.parts.live
        self._conventions = sides.parts.conventions
        self._copy_up = CopyUp(sides.parts)
        self._written: dict[Node, tuple[Sight, bytes]] = {}
        """So that a file with several names is copied once."""

    def is_meant(self, path: bytes, sight: Sight | None) -> bool:
        """Whether one of git's files has changed, and was not merely refreshed."""
        known = self._sides.manifest.known.get(path)
        before = self._sides.texts.get(known.digest) if known else None
        if before is None or sight is None or sight.kind != stat.S_IFREG:
            return True
        try:
            with self._sides.opened(path, entries.READ) as fd:
                now = data.read(fd, 0, sight.stamp.size)
        except FileNotFoundError:
            return True
        if self._conventions.has_essence(path):
            return self._conventions.essence(before) != self._conventions.essence(now)
        return before != now

    def can_hold(self, node: Node, rights: Attributes) -> bool:
        return node.kind == stat.S_IFMT(rights.mode) and node.kind in (stat.S_IFREG, stat.S_IFDIR)

    def fill(
        self, node: Node, path: bytes, sight: Sight, found: Inspected, *, is_made: bool
    ) -> None:
        """With all that the copy has, whatever the view had."""
        known = Known(path, sight, found.generation, found.attributes, unsettled=sight.is_directory)
        if node.kind == stat.S_IFREG:
            known = self._write(node, known)
        if is_made or not node.is_directory:
            self._set(node, found.attributes, found.mtime, None)
        self._record(known, node)

    def update(self, known: Known, sight: Sight, found: Inspected) -> None:
        """With what has changed since `known`. The copy may never have had the rest as the view has
        it: an owner, say."""
        path = known.path
        if sight.is_directory:
            # Its attributes come last. Until then it must not pass for the one that it replaces.
            renewed = replace(known, sight=sight, generation=found.generation, unsettled=True)
            self._sides.manifest.put(renewed)
            return
        now = replace(known, sight=sight, generation=found.generation, attributes=found.attributes)
        is_touched = sight.stamp.mtime != known.sight.stamp.mtime
        is_written = sight.kind == stat.S_IFREG and self._is_written(known, sight, found)
        is_changed = is_written or is_touched or found.attributes != known.attributes
        if not is_changed and path not in self._bases.hollow:
            still = known.unsettled and self._has_writers(path)
            self._sides.manifest.put(replace(now, unsettled=still))
            return
        node = self._ready(known, found)
        was = self._live.appearance.attributes(self._parts.state, *self._enrolled(node))
        rights = _with_changes(was, known.attributes, found.attributes)
        op: str | None = _operation(known.attributes, found.attributes)
        if node.kind == stat.S_IFREG and (is_written or path in self._bases.hollow):
            now, op = self._write(node, now), None
            if self._is_stale(known, now):
                self._bases.call_stale(path)
        self._set(node, rights, found.mtime, op)
        self._record(replace(now, behind=known.behind and op is not None), node)

    def update_directory(
        self, known: Known, sight: Sight, found: Inspected, *, entered: bool
    ) -> None:
        is_touched = sight.stamp.mtime != known.sight.stamp.mtime or known.unsettled
        is_changed = found.attributes != known.attributes
        if is_changed or ((is_touched or entered) and self._bases.find(known.path)):
            node = self._bases.directory(known.path)
            was = self._live.appearance.attributes(self._parts.state, *self._enrolled(node))
            rights = _with_changes(was, known.attributes, found.attributes)
            op = _operation(known.attributes, found.attributes)
            self._set(node, rights, found.mtime, op if is_changed or not entered else None)
        now = replace(known, sight=sight, generation=found.generation, attributes=found.attributes)
        self._sides.manifest.put(replace(now, unsettled=False, busy=False, shown=None))

    def _is_written(self, known: Known, sight: Sight, found: Inspected) -> bool:
        was, now = known.sight.stamp, sight.stamp
        # The same bytes written again are no change to list, unlike a time that was set on purpose.
        is_rewritten = was.mtime != now.mtime and now.size <= SMALL and now.mtime == now.ctime
        is_replaced = (known.sight.inode, known.generation) != (sight.inode, found.generation)
        if was.size != now.size or is_rewritten or (is_replaced and was.mtime != now.mtime):
            return True
        digest = self._sides.digest_in_copy(known.path)
        if known.digest is not None:
            return digest != known.digest
        node = self._bases.find(known.path)
        origin = self._sides.origin_of(node) if node and node.kind == stat.S_IFREG else None
        if node is None or (origin and sight_of(origin)) != known.origin or known.behind:
            return True
        return digest != content.of_node(self._parts, node).digest()

    def _ready(self, known: Known, found: Inspected) -> Node:
        """The view's object for a name that is about to change."""
        path = known.path
        node, directory = self._bases.pin(path), self._bases.directory(parent_of(path))
        # The engine lets go of a refreshed git index only if it has replaced the project's.
        is_renewed = self._conventions.has_essence(path) and known.sight.kind == stat.S_IFREG
        if node is not None and (is_renewed or node.kind != known.sight.kind):
            self._bases.clear(directory, name_of(path), node)
            node = None
        if node is None:
            node = self._bases.make(path, found.attributes)
            self._bases.hollow.add(path)
        return node

    def _enrolled(self, node: Node) -> tuple[int, Object]:
        self._parts.begin()
        record = self._copy_up.enrol(node)
        return node.id, record

    def _write(self, node: Node, known: Known) -> Known:
        path, (sight, digest) = known.path, self._written.get(node, (None, b""))
        with self._sides.opened(path, entries.READ) as source:
            unsettled = data.has_writers(source)  # Writes through a mapping may leave no stamp.
            if sight != known.sight:
                whole = content.of_file(source)
                needed = sum(piece.end - piece.start for piece in whole.pieces())
                target = self._sides.engine.files.empty(node, needed, NOBODY)
                whole.copy_into(target)
                digest = self._sides.keep_text(path, target)
        if known.sight.links > 1:
            self._written[node] = known.sight, digest
        if self._conventions.has_essence(path) and node.parent is not None:
            entry = self._parts.state.entry(node.parent.id, node.name)
            tree = self._sides.engine.tree
            pin_for(self._parts, self._copy_up, tree, path, entry.base if entry else 0)
        began = known.digest if known.origin else known.began
        earlier = known.earlier if digest == known.digest else ()  # A touch is no sign of a read.
        return replace(
            known, digest=digest, origin=None, earlier=earlier, unsettled=unsettled, began=began
        )

    def _has_writers(self, path: bytes) -> bool:
        with self._sides.opened(path, entries.READ) as fd:
            return data.has_writers(fd)

    def _is_stale(self, known: Known, now: Known) -> bool:
        """Whether the new text lacks an edit of the project's that was written into the copy. An
        editor or an agent that read the file before that has then saved over it."""
        if known.behind and known.path not in self._bases.pinned:
            return True
        if now.digest == known.digest:
            return False
        texts = self._sides.texts
        ours, theirs = texts.get(now.digest), texts.get(known.digest) if known.earlier else None
        for digest in known.earlier:
            if digest == now.digest:
                return True
            if ours is None or theirs is None or (base := texts.get(digest)) is None:
                continue
            if self._conventions.lacks_edit(base, ours, theirs):
                return True
        return False

    def _set(self, node: Node, rights: Attributes, mtime: int, op: str | None) -> None:
        """With no `op`, this is part of a mutation that has been logged."""
        self._parts.begin()
        record = self._copy_up.fix_attributes(node)
        changed = replace(record, attributes=rights, mtime=time_of(mtime), ctime=time.time_ns())
        self._live.put(node, changed)
        self._parts.finish(op or "", node.path() if op else None, NOBODY)

    def _record(self, known: Known, node: Node) -> None:
        is_own = known.origin is None and not node.is_directory and not known.behind
        shown = sight_of(self._live.stat(node)) if is_own else None
        self._bases.hollow.discard(known.path)
        self._sides.manifest.put(replace(known, shown=shown))


def _with_changes(rights: Attributes, before: Attributes, after: Attributes) -> Attributes:
    changed = {
        field: getattr(after, field)
        for field in ("mode", "uid", "gid")
        if getattr(before, field) != getattr(after, field)
    }
    removed = before.xattrs.keys() - after.xattrs.keys()
    xattrs = {name: value for name, value in rights.xattrs.items() if name not in removed}
    xattrs |= {name: v for name, v in after.xattrs.items() if before.xattrs.get(name) != v}
    return replace(rights, xattrs=xattrs, **changed)


def _operation(before: Attributes, after: Attributes) -> str:
    if (before.uid, before.gid) != (after.uid, after.gid):
        return "chown"
    if before.mode != after.mode:
        return "chmod"
    if before.xattrs != after.xattrs:
        return "removexattr" if after.xattrs.items() < before.xattrs.items() else "setxattr"
    return "utime"
