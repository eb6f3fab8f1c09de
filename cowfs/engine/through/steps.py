"""Carrying out a plan's steps. Each is safe to repeat, and yields to a newer outside edit."""

import contextlib
import errno
import stat

from msgspec.structs import replace

from cowfs import host
from cowfs.disk import clock, data, entries
from cowfs.engine.nodes import READ, Caller, Node
from cowfs.engine.through.files import Files
from cowfs.engine.through.images import BLOCK
from cowfs.engine.through.mutation import REWIND
from cowfs.engine.through.naming import Naming
from cowfs.engine.through.parts import Parts
from cowfs.engine.through.past import Past
from cowfs.engine.through.records import (
    Attach,
    Clear,
    Content,
    Move,
    Release,
    Remove,
    Restore,
    Rewind,
    Step,
    Touch,
)

_ENTER = stat.S_IWUSR | stat.S_IXUSR


class Steps:
    def __init__(self, parts: Parts, past: Past, rewind: Rewind, *, resumed: bool) -> None:
        self._parts = parts
        self._live = parts.live
        self._ledger = parts.ledger
        self._caches = parts.caches
        self._naming = Naming(parts)
        self._files = Files(parts)
        self._past = past
        self._resolver = past.resolver
        self._rewind = rewind
        self._resumed = resumed

    def apply(self, step: Step) -> None:
        match step:
            case Move():
                self._move(step)
            case Attach():
                self._attach(step)
            case Remove():
                self._remove(step)
            case Restore():
                self._restore(step)
            case Release():
                self._release(self._resolver.node(step.object))
            case Touch():
                self._touch(self._resolver.node(step.object))
            case Clear(place, token):
                known = self._ledger.name(place.directory, place.name)
                if known is not None and not self._is_newer(known.token):
                    self._ledger.put_name(place.directory, place.name, replace(known, token=token))

    def _is_newer(self, token: int) -> bool:
        """Whether an outside edit came after the plan, so that nobody agreed to lose it."""
        return token > self._rewind.start.seq

    def _directory(self, object_id: int, name: bytes) -> Node | None:
        """A directory, ready for a change to `name`."""
        directory = self._resolver.node(object_id)
        if directory is not None:
            self._live.ease(directory, _ENTER)
            self._caches.stale_entry(directory, name)
        return directory

    def _move(self, step: Move) -> None:
        node = self._resolver.node(step.object)
        source = self._directory(step.source.directory, step.source.name)
        target = self._directory(step.target.directory, step.target.name)
        if node is None or source is None or target is None:
            return
        if self._resolver.holds(step.source, step.object) and not self._resolver.at(step.target):
            self._rename(node, source, step.source.name, target, step.target.name)

    def _rename(self, node: Node, source: Node, name: bytes, target: Node, new: bytes) -> None:
        if node.is_directory and source is not target:
            self._live.ease(node, stat.S_IWUSR)  # Its `..` changes.
            self._caches.stale_content(node)
        self._caches.stale_attributes(node)
        self._naming.rename(source, name, target, new, entries.NOREPLACE, REWIND)

    def _attach(self, step: Attach) -> None:
        name = step.target.name
        directory = self._directory(step.target.directory, name)
        if directory is None or self._resolver.at(step.target):
            return
        node = self._resolver.node(step.object)
        if node is None and self._ledger.require(step.object).links_left:
            node = self._resolver.search(step.object)
        if node is None:
            self._remake(step.object, directory, name)
            return
        self._caches.stale_attributes(node)
        if node.held and (node.is_directory or not self._is_still_needed(node)):
            self._live.ease(node, stat.S_IWUSR if node.is_directory else 0)
            self._naming.retrieve(node, directory, name)
        elif node.is_directory and node.parent is not None:
            self._live.ease(node.parent, _ENTER)
            self._caches.stale_entry(node.parent, node.name)
            self._rename(node, node.parent, node.name, directory, name)
        else:
            self._link(node, directory, name)

    def _link(self, node: Node, directory: Node, name: bytes) -> None:
        try:
            self._naming.link(node, directory, name, REWIND)
        except OSError as error:
            if error.errno not in (errno.EPERM, errno.EMLINK) or not node.held:
                raise
            self._naming.retrieve(node, directory, name)

    def _is_still_needed(self, node: Node) -> bool:
        """Whether an earlier checkpoint counts on the store's link."""
        epochs = self._ledger.require(node.id).needed_by
        before = self._rewind.target.epoch
        return any(epoch < before and self._parts.timeline.is_live(epoch) for epoch in epochs)

    def _release(self, node: Node | None) -> None:
        if node and node.held and node.parent is not None and not self._is_still_needed(node):
            self._naming.release(node)

    def _touch(self, node: Node | None) -> None:
        if node is not None and node.parent is not None:
            self._caches.stale_attributes(node)
            with contextlib.suppress(PermissionError):  # Only an owner may set times.
                self._files.set_times(node, None, clock.now(), REWIND)

    def _remake(self, object_id: int, directory: Node, name: bytes) -> None:
        former = self._past.objects.get(object_id)
        saved = former.attributes if former else None
        kind = stat.S_IFMT(self._ledger.require(object_id).mode)
        if kind != stat.S_IFDIR and (not former or (kind == stat.S_IFREG and not former.whole)):
            return  # It was lost outside after the plan was made.
        mode = self._ledger.require(object_id).mode if saved is None else kind | 0o700
        node, _ = self._naming.make(
            directory,
            name,
            mode,
            Caller(REWIND, host.user(), host.group(), 0),
            device=saved.device if saved else 0,
            target=saved.target if saved else b"",
            object_id=object_id,
        )
        node.pristine = False
        self._resolver.remade(object_id, node)

    def _remove(self, step: Remove) -> None:
        name = step.source.name
        directory = self._directory(step.source.directory, name)
        found = self._resolver.at(step.source)
        if directory is None or found is None or self._ledger.identify(found[0]) != step.object:
            return
        node = found[0]
        self._caches.stale_attributes(node)
        if not node.is_directory:
            if not self._is_newer(self._ledger.observe(*found).token):
                hold = step.hold and self._rewind.retaining
                self._unlink(directory, name, node, hold=hold)
        elif not self._resumed or not self._was_entered(node):
            self._live.ease(node, stat.S_IWUSR)
            try:
                self._naming.displace(directory, name)
                self._disown(node)
            except OSError as error:
                if error.errno != errno.EXDEV:
                    raise
                self._dismantle(node)

    def _below(self, top: Node) -> list[tuple[Node, bytes, Node]]:
        """Every name from a directory down, parents first."""
        assert top.parent is not None
        found = [(top.parent, top.name, top)]
        for _, _, node in found:
            for name in self._live.names(node) if node.is_directory else ():
                if child := self._live.lookup(node, name):
                    found.append((node, name, child[0]))
        return found

    def _was_entered(self, top: Node) -> bool:
        began = self._rewind.start.time
        return any(self._ledger.observe(n).outside_ctime > began for _, _, n in self._below(top))

    def _dismantle(self, top: Node) -> None:
        """The store is on another filesystem, so it gets copies."""
        for directory, name, node in reversed(self._below(top)):
            self._live.ease(directory, _ENTER)
            self._caches.stale_entry(directory, name)
            if node.is_directory:
                self._naming.remove_directory(directory, name, REWIND)
                self._disown(node)
            else:
                self._unlink(directory, name, node, hold=self._rewind.retaining)

    def _unlink(self, directory: Node, name: bytes, node: Node, *, hold: bool) -> None:
        self._naming.unlink(directory, name, REWIND, hold=hold)
        self._resolver.forget(node.id)
        self._disown(node)

    def _disown(self, node: Node) -> None:
        """Whoever has it open may go on changing it, but it was not the view that deleted it."""
        self._ledger.put(node.id, replace(self._ledger.require(node.id), left_at=0))

    def _restore(self, step: Restore) -> None:
        node, former = self._resolver.node(step.object), self._past.objects[step.object]
        if node is None:
            return
        record = self._ledger.observe(node)
        if self._is_newer(record.token) and not node.is_directory:
            return
        self._caches.stale_attributes(node)
        if step.content and former.content:
            self._restore_content(node, former.content)
        if step.attributes and former.attributes and not self._is_newer(record.attribute_token):
            saved = former.attributes
            self._files.dress(node, saved.mode, (saved.uid, saved.gid), saved.xattrs, REWIND)
            self._ledger.put(node.id, replace(self._ledger.require(node.id), attribute_token=0))
        if step.times and not self._is_newer(record.token):
            if self._live.status(node).st_mtime_ns != former.image.mtime.ns:
                with contextlib.suppress(PermissionError):  # Only an owner may set times.
                    self._files.set_times(
                        node, former.image.atime.ns, former.image.mtime.ns, REWIND
                    )
            record = self._ledger.require(node.id)
            if not self._is_newer(record.token):
                self._ledger.put(node.id, replace(record, token=former.image.token))

    def _restore_content(self, node: Node, content: Content) -> None:
        """In place, so that hard links and open descriptors stay with the file."""
        self._caches.stale_content(node)
        if node.lookups:
            self._caches.rewound.add(node)
        status = self._live.status(node)
        reshaped = (status.st_size, status.st_blocks) != (content.size, content.blocks)
        if reshaped:
            self._files.truncate(node, content.size, REWIND)
        for piece in self._past.pieces(node.id):
            saved = self._past.bytes_of(piece)
            fd = self._live.fd(node, READ)
            runs = {is_data for _, _, is_data in data.segments(fd, piece.start, piece.end)}
            if saved is None and (reshaped or True in runs):
                end = piece.end + (-piece.end % BLOCK if piece.end == content.size else 0)
                mode = data.PUNCH_HOLE | data.KEEP_SIZE
                self._files.allocate(node, mode, piece.start, end - piece.start, REWIND)
            elif saved and (False in runs or data.read(fd, piece.start, len(saved)) != saved):
                done = 0
                while done < len(saved):
                    done += self._files.write(node, piece.start + done, saved[done:], REWIND)
