"""The NameOperations of a private view. Each is one transaction in the journal."""

import errno
import stat
import time
from collections.abc import Callable

from msgspec.structs import replace

from cowfs.disk import entries
from cowfs.engine.log import making
from cowfs.engine.nodes import Caller, Node, failure
from cowfs.engine.operations import Named
from cowfs.engine.private import acl
from cowfs.engine.private.appearance import NEW_INODES
from cowfs.engine.private.contents import SMALL
from cowfs.engine.private.copyup import CopyUp
from cowfs.engine.private.parts import Parts
from cowfs.engine.private.pinning import pin_for
from cowfs.engine.private.records import DISTILLED, Attributes, Entry, Object, Place, Stratum
from cowfs.engine.private.shortcuts import Shortcuts
from cowfs.engine.trees import Tree
from cowfs.store.stamps import time_of
from cowfs.store.table import two

MOST_PLACES = 16


class Naming:
    """Whatever can fail comes first: checks, then copy-up, then the records."""

    def __init__(self, parts: Parts, copy_up: CopyUp, tree: Callable[[], Tree]) -> None:
        self._parts = parts
        self._live = parts.live
        self._state = parts.state
        self._copy_up = copy_up
        self._tree = tree
        self.shortcuts: Shortcuts | None = Shortcuts(parts)

    def make(
        self,
        directory: Node,
        name: bytes,
        mode: int,
        caller: Caller,
        *,
        device: int = 0,
        target: bytes = b"",
    ) -> Named:
        if self.shortcuts and stat.S_ISREG(mode):
            path = self._path(directory, name)
            if made := self.shortcuts.create(directory, name, path, mode, caller):
                return made
        path = self._free_path(directory, name)
        entry = self._prepare(directory, name, None, filling=True)
        new = self._inherited(
            directory, Attributes(mode, caller.uid, caller.gid, {}, target, device), caller
        )
        node = self._revive(entry, new) or self._create(new, links=2 * stat.S_ISDIR(mode))
        self._bind(directory, name, entry, None, node)
        self._parts.finish(making(mode), path, caller.pid, target or None)
        return node, self._live.stat(node)

    def make_nameless(self, directory: Node, mode: int, caller: Caller) -> Named:
        self._parts.begin()
        self._copy_up.enrol(directory)
        new = Attributes(stat.S_IFREG | stat.S_IMODE(mode), caller.uid, caller.gid)
        node = self._create(self._inherited(directory, new, caller), links=0)
        self._parts.journal.write()
        return node, self._live.stat(node)

    def _inherited(self, directory: Node, new: Attributes, caller: Caller) -> Attributes:
        record = self._live.record(directory)
        parent = self._live.appearance.attributes(self._state, directory.id, record)
        if stat.S_ISDIR(new.mode):
            mode = new.mode & ~(stat.S_ISUID | stat.S_ISGID) | parent.mode & stat.S_ISGID
            new = replace(new, mode=mode)
        if parent.mode & stat.S_ISGID:
            new = replace(new, gid=parent.gid)
        return acl.inherit(new, parent, caller.umask)

    def _create(self, new: Attributes, *, links: int) -> Node:
        parts, now = self._parts, time_of(self._parts.clock.now())
        object_id, epoch = self._state.new_id(), parts.timeline.epoch
        record = Object(
            new, links, (), epoch, time.time_ns(), atime=now, inode=NEW_INODES + object_id
        )
        fd = -1
        if record.kind == stat.S_IFREG:
            fd = parts.contents.create(b"%d" % object_id)
            record = replace(record, strata=(Stratum(epoch, 0),))
        else:
            record = replace(record, mtime=now)
        self._state.put_object(object_id, record)
        node = self._live.node(object_id)
        node.watched = True
        if fd >= 0:
            self._live.adopt_descriptor(node, fd)
        return node

    def _revive(self, entry: Entry, new: Attributes) -> Node | None:
        """A directory made where the view removed one carries on as that one, whose whiteouts
        keep the bases of the files that may be made again."""
        if not entry.base or not stat.S_ISDIR(new.mode):
            return None
        record = self._state.object(entry.base)
        if not record.is_directory or record.places:
            return None
        now, inode = time_of(self._parts.clock.now()), NEW_INODES + self._state.new_id()
        record = replace(record, attributes=new, ctime=time.time_ns(), mtime=now, inode=inode)
        self._state.put_object(entry.base, record)
        return self._live.node(entry.base)

    def link(self, node: Node, directory: Node, name: bytes, pid: int) -> Named:
        path = self._free_path(directory, name)
        if node.is_directory or node in self._live.ended:
            raise failure(errno.EPERM if node.is_directory else errno.ENOENT)
        self._copy_up.enrol(node)
        entry, other = self._prepare(directory, name, None, filling=True), node.path()
        self._bind(directory, name, entry, None, node)
        self._parts.finish("link", path, pid, other)
        return node, self._live.stat(node)

    def unlink(self, directory: Node, name: bytes, pid: int) -> None:
        path, found = self._path(directory, name), self._live.find(directory, name)
        if found is None or found[0].is_directory:
            raise failure(errno.EISDIR if found else errno.ENOENT)
        if self.shortcuts and self.shortcuts.unlink(directory, name, path, found, pid):
            return
        node = found[0]
        self._bind(directory, name, self._prepare(directory, name, node), node, None)
        self._parts.finish("unlink", path, pid)

    def remove_directory(self, directory: Node, name: bytes, pid: int) -> None:
        path, node = self._path(directory, name), self._existing(directory, name)
        self._require_empty(node)
        self._bind(directory, name, self._prepare(directory, name, node), node, None)
        self._live.end(node, self._live.record(node))
        self._parts.finish("rmdir", path, pid)

    def rename(
        self, source: Node, name: bytes, target: Node, new_name: bytes, flags: int, pid: int
    ) -> None:
        path, new_path = self._path(source, name), self._path(target, new_name)
        moved, found = self._existing(source, name), self._live.find(target, new_name)
        other, exchange = found and found[0], bool(flags & entries.EXCHANGE)
        self._check_rename(moved, source, target, other, flags)
        if other is moved:
            return
        for node in (moved, other) if exchange else (moved,):
            self._carry(node)
        left = self._prepare(source, name, moved)
        entered = self._prepare(target, new_name, other, filling=True)
        behind = other if exchange else None
        if flags & entries.WHITEOUT:
            owner = self._live.record(source).attributes
            behind = self._create(Attributes(stat.S_IFCHR, owner.uid, owner.gid), links=0)
        self._bind(source, name, left, moved, behind)
        self._bind(target, new_name, entered, other, moved)
        if other is not None and other.is_directory and not exchange:
            self._live.end(other, self._live.record(other))
        self._parts.finish("exchange" if exchange else "rename", path, pid, new_path)
        if self._parts.conventions.has_essence(new_path):
            pin_for(self._parts, self._copy_up, self._tree, new_path, entered.base)

    def _check_rename(
        self, moved: Node, source: Node, target: Node, other: Node | None, flags: int
    ) -> None:
        exchange = flags & entries.EXCHANGE
        if other is None and exchange:
            raise failure(errno.ENOENT)
        if other is not None and flags & entries.NOREPLACE:
            raise failure(errno.EEXIST)
        if moved in target.lineage():
            raise failure(errno.EINVAL)
        if other is None or other is moved:
            return
        if other in source.lineage():
            raise failure(errno.EINVAL if exchange else errno.ENOTEMPTY)
        if not exchange and moved.is_directory:
            self._require_empty(other)
        elif not exchange and other.is_directory:
            raise failure(errno.EISDIR)

    def _carry(self, node: Node | None) -> None:
        """A small file that is renamed is copied up, so that it outlives its former name."""
        if node is None:
            return
        record = self._copy_up.enrol(node)
        if record.needs_lower and not record.strata and self._live.stat(node).st_size <= SMALL:
            try:
                self._copy_up.writable(node)
            except PermissionError:
                pass  # Somebody else's unreadable file may still be renamed.

    def _prepare(
        self, directory: Node, name: bytes, present: Node | None, *, filling: bool = False
    ) -> Entry:
        """The name's entry before a change, with its base made ready."""
        self._copy_up.enrol(directory)
        if present is not None:
            self._copy_up.fix_base(present, save=filling)
        entry = self._state.entry(directory.id, name)
        if entry is None:
            entry = Entry(present.id, present.id) if present else Entry(0, 0)
        if filling and entry.base and not entry.child:
            self._copy_up.save_late(entry.base)
        return self.with_basis(directory, name, entry)

    def with_basis(self, directory: Node, name: bytes, entry: Entry) -> Entry:
        conventions, path = self._parts.conventions, directory.path(name)
        if entry.basis is None and path is not None and conventions.needs_basis(path):
            if conventions.has_essence(path):
                key = two(self._state.generation, directory.id) + name
                self._parts.journal.put(DISTILLED, key, True)
            return replace(entry, basis=conventions.basis(self._tree(), path))
        return entry

    def _bind(
        self,
        directory: Node,
        name: bytes,
        entry: Entry,
        old: Node | None,
        new: Node | None,
    ) -> None:
        """Make a name refer to `new` instead of `old`."""
        mtime = time_of(self._parts.clock.now())
        live, now, place = self._live, time.time_ns(), Place(directory.id, name)
        subdirectories = 0
        for node, step in ((old, -1), (new, 1)):
            if node is not None:
                record = live.record(node)
                places = [each for each in record.places[-MOST_PLACES:] if each != place]
                if step > 0:
                    places = [place] if node.is_directory else [*places, place]
                links = record.links + (0 if node.is_directory else step)
                live.put(node, replace(record, places=tuple(places), links=links, ctime=now))
                subdirectories += step * node.is_directory
        child = new.id if new else 0
        # What a fork inherited may reach the project yet, and must then stay hidden.
        hides = entry.base or (old is not None and live.record(old).born < self._parts.forked_at())
        decided = Entry(child, entry.base, entry.basis) if child or hides else None
        self._state.put_entry(directory.id, name, decided)
        record = live.record(directory)
        links = record.links + subdirectories
        live.put(directory, replace(record, links=links, ctime=now, mtime=mtime))
        live.nodes.unplace(directory, name)
        if new is not None:
            live.place(new, directory, name)
        elif decided is None and record.base is not None and live.find(directory, name):
            self._parts.caches.stale_entry(directory, name)  # The project has since added it too.

    def _require_empty(self, node: Node) -> None:
        if not node.is_directory:
            raise failure(errno.ENOTDIR)
        if any(self._live.find(node, name) for name in self._live.listing(node)):
            raise failure(errno.ENOTEMPTY)

    def _existing(self, directory: Node, name: bytes) -> Node:
        found = self._live.find(directory, name)
        if found is None:
            raise failure(errno.ENOENT)
        return found[0]

    def _path(self, directory: Node, name: bytes) -> bytes:
        self._parts.begin()
        if name == self._live.hidden and directory is self._live.root:
            raise failure(errno.EPERM)
        path = directory.path(name)
        if path is None:
            raise failure(errno.ENOENT)  # A process is still inside a directory that is gone.
        return path

    def _free_path(self, directory: Node, name: bytes) -> bytes:
        path = self._path(directory, name)
        if self._live.find(directory, name) is not None:
            self._parts.caches.stale_entry(directory, name)
            raise failure(errno.EEXIST)
        return path
