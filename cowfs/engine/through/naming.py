"""Mutations of names: create, link, unlink and rename."""

import errno
import os
import stat

from msgspec.structs import replace

from cowfs.disk import attributes, entries
from cowfs.disk.limits import DESCRIPTORS_HINDER
from cowfs.engine.live import Found
from cowfs.engine.log import making
from cowfs.engine.nodes import WRITE, Caller, Node, failure
from cowfs.engine.operations import Named
from cowfs.engine.through.images import SMALL
from cowfs.engine.through.mutation import REWIND, Mutation
from cowfs.engine.through.parts import Parts
from cowfs.engine.through.shortcuts import Shortcuts


class Naming:
    """The NameOperations of a through view, and the moves in and out of the store."""

    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._live = parts.live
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
        object_id: int = 0,
    ) -> Named:
        """Create an object of the type in `mode`. A rewind passes the id that it had before."""
        pid, mode = caller.pid, self._masked(directory, mode, caller)
        if self.shortcuts and stat.S_ISREG(mode) and pid != REWIND and not self._is_other(caller):
            path = self._path(directory, name, pid)
            if path and (made := self.shortcuts.create(directory, name, path, mode, pid)):
                return made[0], self._live.shown(*made)
        path = self._free_path(directory, name, pid)
        fd = -1
        try:
            with Mutation(self._parts, caller.pid) as mutation:
                object_id = object_id or self._parts.ledger.new_id()
                mutation.bind(directory, name, None, object_id, made=True)
                mutation.start(making(mode), path, target or None)
                if stat.S_ISREG(mode):
                    fd = entries.create(self._live.fd(directory), name, stat.S_IMODE(mode))
                else:
                    entries.make(self._live.fd(directory), name, mode, device, target)
                self._hand_over(directory, name, caller)
        except BaseException:
            if fd >= 0:
                entries.close(fd)
            raise
        node = mutation.made
        assert node is not None
        if fd >= 0:
            self._live.adopt_descriptor(node, fd)
        return node, self._live.shown(node, mutation.statuses[node])

    def make_nameless(self, directory: Node, mode: int, caller: Caller) -> Named:
        """O_TMPFILE. Nothing is logged until the file is linked."""
        parts = self._parts
        if not parts.descriptors.may_pin(spare=True):
            raise failure(errno.EMFILE)
        mode = stat.S_IMODE(self._masked(directory, mode, caller))
        fd = entries.create_nameless(self._live.fd(directory), mode)
        try:
            if self._is_other(caller):
                self._set_owner(fd, directory, caller)
            status = attributes.status(fd)
        except OSError:
            entries.close(fd)
            raise
        node = self._live.fresh(status, entries.generation(fd))
        node.watched = True
        parts.descriptors.pin(node)
        parts.descriptors.give(node, fd, WRITE)
        parts.ledger.enter(node, status, parts.ledger.new_id(), parts.timeline.epoch)
        return node, status

    def link(self, node: Node, directory: Node, name: bytes, pid: int) -> Named:
        path = self._free_path(directory, name, pid)
        status = self._live.confirm(node)
        if status is None or (pid != REWIND and _is_only_in_store(node, status)):
            raise failure(errno.ESTALE)
        with Mutation(self._parts, pid) as mutation:
            record = mutation.involve(node, status)
            if not status.st_nlink:  # An O_TMPFILE, which no earlier tree had.
                self._parts.ledger.put(node.id, replace(record, born=self._parts.timeline.epoch))
            mutation.bind(directory, name, None, node.id)
            mutation.start("link", path, node.path())
            entries.link(self._live.fd(node), self._live.fd(directory), name)
        return node, self._live.shown(node, mutation.statuses[node])

    def unlink(self, directory: Node, name: bytes, pid: int, *, hold: bool = True) -> None:
        found = self._existing(directory, name)
        if found[0].is_directory:
            raise failure(errno.EISDIR)
        try:
            path = self._path(directory, name, pid) if hold and pid != REWIND else None
            if path and self.shortcuts and self.shortcuts.unlink(directory, name, path, found, pid):
                return
            self._unlink(directory, name, found, pid, hold, copy=False)
        except OSError as error:
            if error.errno != errno.EXDEV:
                raise
            self._unlink(directory, name, found, pid, hold, copy=True)

    def _unlink(
        self, directory: Node, name: bytes, found: Found, pid: int, hold: bool, *, copy: bool
    ) -> None:
        node = found[0]
        path = self._path(directory, name, pid)
        with Mutation(self._parts, pid) as mutation:
            mutation.bind(directory, name, found, 0)
            into_store = hold and self._preserve(mutation, node, copy=copy)
            self._live.fd(node)  # To stamp it afterwards: it may have other names.
            mutation.start("unlink", path)
            if into_store:
                self._into_store(directory, name, node)
            else:
                entries.unlink(self._live.fd(directory), name)
        self._keep_reachable(node)

    def remove_directory(self, directory: Node, name: bytes, pid: int) -> None:
        found = self._existing(directory, name)
        node, status = found
        if not node.is_directory:
            raise failure(errno.ENOTDIR)
        path = self._path(directory, name, pid)
        if self._parts.barriers.strict and self._is_known_to_have_entries(node):
            raise failure(errno.ENOTEMPTY)  # Tools try this all the time, so spare them a barrier.
        with Mutation(self._parts, pid) as mutation:
            mutation.bind(directory, name, found, 0)
            mutation.change(node, status)
            self._live.fd(node)
            mutation.start("rmdir", path)
            entries.remove_directory(self._live.fd(directory), name)
        self._keep_reachable(node)

    def _is_known_to_have_entries(self, directory: Node) -> bool:
        try:
            return bool(entries.names(self._live.fd(directory)))
        except PermissionError:
            return False

    def rename(
        self, source: Node, name: bytes, target: Node, new_name: bytes, flags: int, pid: int
    ) -> None:
        try:
            self._rename(source, name, target, new_name, flags, pid, copy=False)
        except OSError as error:
            if error.errno != errno.EXDEV:
                raise
            self._rename(source, name, target, new_name, flags, pid, copy=True)

    def _rename(
        self,
        source: Node,
        name: bytes,
        target: Node,
        new_name: bytes,
        flags: int,
        pid: int,
        *,
        copy: bool,
    ) -> None:
        path, new_path = self._path(source, name, pid), self._path(target, new_name, pid)
        moved, other = self._existing(source, name), self._live.lookup(target, new_name)
        exchange = bool(flags & entries.EXCHANGE)
        if other is None and exchange:
            raise failure(errno.ENOENT)
        if other is not None and flags & entries.NOREPLACE:
            raise failure(errno.EEXIST)
        if other is not None and other[0] is moved[0]:
            return
        if other is None and self._live.spelling and self._is_taken(target, new_name):
            fold = self._live.spelling.fold
            if source is not target or fold(name) != fold(new_name):
                raise failure(errno.EEXIST)  # The filesystem would replace an entry unsaved.
            self._respell(source, name, new_name, pid)
            return
        with Mutation(self._parts, pid) as mutation:
            self._carry(mutation, moved, pid)
            into_store = False
            if flags & entries.WHITEOUT:
                mutation.bind(source, name, moved, self._parts.ledger.new_id(), made=True)
            elif other is not None and exchange:
                self._carry(mutation, other, pid)
                mutation.bind(source, name, moved, other[0].id)
            else:
                mutation.bind(source, name, moved, 0)
            mutation.bind(target, new_name, other, moved[0].id)
            if other is not None and not exchange:
                if other[0].is_directory:
                    mutation.change(*other)
                    self._live.fd(other[0])
                else:
                    into_store = self._preserve(mutation, other[0], copy=copy)
            mutation.start("exchange" if exchange else "rename", path, new_path)
            if other is not None and into_store:
                self._replace_held(source, name, target, new_name, flags, other[0])
            else:
                entries.rename(self._live.fd(source), name, self._live.fd(target), new_name, flags)
        if other is not None:
            self._keep_reachable(other[0])

    def _is_taken(self, directory: Node, name: bytes) -> bool:
        return not entries.lacks(self._live.fd(directory), name)

    def _respell(self, directory: Node, name: bytes, new_name: bytes, pid: int) -> None:
        """By way of a third name, since some filesystems would do nothing and report success."""
        aside = b".cowfs-respelling-%d" % self._parts.log.now
        self.rename(directory, name, directory, aside, entries.NOREPLACE, pid)
        try:
            self.rename(directory, aside, directory, new_name, entries.NOREPLACE, pid)
        except OSError:
            self.rename(directory, aside, directory, name, entries.NOREPLACE, pid)
            raise

    def _replace_held(
        self, source: Node, name: bytes, target: Node, new_name: bytes, flags: int, other: Node
    ) -> None:
        """Rename over `other`, once the store has it."""
        held, held_name = self._parts.store.held, b"%d" % other.id
        linked = True
        try:
            entries.link(self._live.fd(other), held, held_name)
            other.held = True
        except OSError as error:
            if error.errno not in (errno.EPERM, errno.EMLINK):
                raise
            # Somebody else's file may be renamed but not linked. The name is absent for a moment.
            self._into_store(target, new_name, other)
            linked = False
        try:
            entries.rename(self._live.fd(source), name, self._live.fd(target), new_name, flags)
        except OSError:
            if linked:
                entries.unlink(held, held_name)
            else:
                entries.rename(held, held_name, self._live.fd(target), new_name)
            other.held = False
            raise

    def displace(self, directory: Node, name: bytes) -> None:
        """Move a directory into the store with all that it holds. EXDEV if it cannot go there."""
        found = self._existing(directory, name)
        with Mutation(self._parts, REWIND) as mutation:
            mutation.bind(directory, name, found, 0)
            mutation.hold(*found)
            mutation.start(None, None)
            self._into_store(directory, name, found[0])

    def retrieve(self, node: Node, directory: Node, name: bytes) -> None:
        """Move a held object out of the store."""
        self._free_path(directory, name, REWIND)
        with Mutation(self._parts, REWIND) as mutation:
            mutation.involve(node)
            mutation.bind(directory, name, None, node.id)
            mutation.start(None, None)
            held, fd = self._parts.store.held, self._live.fd(directory)
            entries.rename(held, b"%d" % node.id, fd, name, entries.NOREPLACE)
            node.held = False

    def release(self, node: Node) -> None:
        """Drop the store's link to a file that has a name in the project."""
        with Mutation(self._parts, REWIND) as mutation:
            mutation.involve(node)
            mutation.start(None, None)
            if DESCRIPTORS_HINDER:
                self._parts.descriptors.close(node)  # It may be open by that name.
            entries.unlink(self._parts.store.held, b"%d" % node.id)
            node.held = False

    def _into_store(self, directory: Node, name: bytes, node: Node) -> None:
        entries.rename(self._live.fd(directory), name, self._parts.store.held, b"%d" % node.id)
        node.held = True

    def _carry(self, mutation: Mutation, found: Found, pid: int) -> None:
        """Prepare an object for a rename. An editor's save over its new name would be the end
        of it, so a small file is saved now."""
        node, status = found
        record = mutation.change(node, status, attributes=not node.is_directory)
        if node.kind == stat.S_IFREG and status.st_size <= SMALL and pid != REWIND:
            try:
                self._parts.images.save_content(node, status, record, [])
            except PermissionError:
                pass  # Somebody else's unreadable file may still be renamed.

    def _preserve(self, mutation: Mutation, node: Node, *, copy: bool) -> bool:
        """Prepare a file to lose a name. True if it is to go into the store."""
        parts = self._parts
        status = attributes.status(self._live.fd(node))
        record = parts.ledger.require(node.id)
        if record.born and record.token and status.st_nlink - node.held == 1:
            record = replace(record, born=0)  # It holds somebody else's work now.
            parts.ledger.put(node.id, record)
        wanted = record.born != parts.timeline.epoch or record.token
        if not wanted and (not node.lookups or parts.descriptors.may_pin()):
            return False
        if node.held or (not copy and status.st_dev == parts.store_device):
            mutation.hold(node, status)
            return not node.held
        mutation.change(node, status)
        if node.kind == stat.S_IFREG:
            parts.images.save_content(node, status, record, [range(status.st_size)])
        record = replace(parts.ledger.require(node.id), links_left=status.st_nlink > 1)
        parts.ledger.put(node.id, record)
        return False

    def _keep_reachable(self, node: Node) -> None:
        """No release message comes, so an object without a name stays open until its forget."""
        descriptors = self._parts.descriptors
        if node.parent is None and not node.held and node.fd >= 0:
            if node.lookups and descriptors.may_pin(spare=True):
                descriptors.pin(node)
            else:
                descriptors.close(node)

    def _existing(self, directory: Node, name: bytes) -> Found:
        found = self._live.lookup(directory, name)
        if found is None:
            raise failure(errno.ENOENT)
        if found[0].loaned:
            self._parts.loans.recall(found[0])
            return self._existing(directory, name)
        return found

    def _path(self, directory: Node, name: bytes, pid: int) -> bytes | None:
        if name == self._live.hidden and directory is self._live.root:
            raise failure(errno.EPERM)
        path = directory.path(name)
        if path is None and pid != REWIND:
            raise failure(errno.ENOENT)  # A process is still inside a directory that is gone.
        return path

    def _free_path(self, directory: Node, name: bytes, pid: int) -> bytes | None:
        path = self._path(directory, name, pid)
        if self._live.lookup(directory, name) is not None:
            self._parts.caches.stale_entry(directory, name)
            raise failure(errno.EEXIST)
        return path

    def _masked(self, directory: Node, mode: int, caller: Caller) -> int:
        if mode & caller.umask and not attributes.has_default_acl(self._live.fd(directory)):
            return mode & ~caller.umask
        return mode

    def _is_other(self, caller: Caller) -> bool:
        return not self._parts.user and (caller.uid != 0 or caller.gid != self._parts.group)

    def _hand_over(self, directory: Node, name: bytes, caller: Caller) -> None:
        """Root's daemon creates on behalf of other users too."""
        if not self._is_other(caller):
            return
        parent = self._live.fd(directory)
        fd = entries.open_entry(parent, name, entries.LOCATE)
        try:
            self._set_owner(fd, directory, caller)
        except OSError:
            is_directory = stat.S_ISDIR(attributes.status(fd).st_mode)
            (entries.remove_directory if is_directory else entries.unlink)(parent, name)
            raise
        finally:
            entries.close(fd)

    def _set_owner(self, fd: int, directory: Node, caller: Caller) -> None:
        mode = attributes.status(fd).st_mode
        inherits_group = self._live.status(directory).st_mode & stat.S_ISGID
        attributes.set_owner(fd, caller.uid, -1 if inherits_group else caller.gid)
        if mode & (stat.S_ISUID | stat.S_ISGID):
            attributes.set_mode(fd, mode)  # chown cleared them.


def _is_only_in_store(node: Node, status: os.stat_result) -> bool:
    """Until the invalidations after a rewind, the kernel takes such a file for one with a name."""
    places = node.places()
    if not places:
        return node.held and status.st_nlink == 1
    return all(directory.path() is None for directory, _ in places)
