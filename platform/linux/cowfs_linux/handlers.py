"""The requests that a provider's loop hands over, translated into calls on the engine."""

import errno
import os
import stat
import struct
import threading
from collections.abc import Iterable

from cowfs.disk.attributes import NOW, Moment
from cowfs.engine.barriers import DeferredError
from cowfs.engine.engine import Engine
from cowfs.engine.nodes import Caller, Node, Status, failure
from cowfs_linux import protocol
from cowfs_linux.invalidation import Invalidator
from cowfs_linux.listings import Listings
from cowfs_linux.nudging import NUDGE_MTIME
from cowfs_linux.protocol import Capability

LONG_MS = 365 * 24 * 3600 * 1000
SHORT_MS = 50
"""How long the kernel may trust what no watcher covers."""

Entry = tuple[int, Status | None, int]
"""Node number, status and timeout, as the loop takes them. Number 0 is a name that is absent."""
Listed = tuple[bytes, int, int, Status | None, int]
"""Name and offset, then an Entry."""
Time = tuple[int, int]

_FORGET = struct.Struct("=QQ")
_NUDGE = divmod(NUDGE_MTIME, 1_000_000_000)


class Handlers:
    """Node numbers come from the kernel, which never names one that it has forgotten."""

    def __init__(self, engine: Engine, invalidator: Invalidator) -> None:
        self._engine = engine
        self._nodes = engine.nodes.by_number
        self._naming = engine.permitted.naming
        self._files = engine.permitted.files
        self._invalidator = invalidator
        self._listings = Listings(engine)
        self.negotiated = threading.Event()

    def negotiate(self, minor: int, offered: int) -> int:
        self._invalidator.adapt(minor, bool(offered & Capability.HAS_EXPIRE_ONLY))
        self.negotiated.set()
        if self._engine.root.watched:
            return protocol.WANTED
        return (protocol.WANTED | Capability.AUTO_INVAL_DATA) & ~Capability.NO_OPENDIR_SUPPORT

    def defer_barriers(self) -> None:
        self._engine.barriers.patient_thread = threading.get_ident()

    def pay_barrier(self) -> None:
        with self._engine:
            self._engine.barriers.patient_thread = None
            self._engine.barriers.pay_if_strict()

    def forget(self, packed: bytes) -> None:
        self.forget_all(_FORGET.iter_unpack(packed))

    def forget_all(self, counts: Iterable[tuple[int, int]]) -> None:
        with self._engine:
            for number, count in counts:
                self._engine.nodes.forget(self._nodes[number], count)

    def _entry(self, node: Node, status: Status) -> Entry:
        node.lookups += 1
        watched = node.watched and node.parent is not None and node.parent.watched
        return node.number, status, LONG_MS if watched else SHORT_MS

    def lookup(self, parent: int, name: bytes) -> Entry:
        with self._engine:
            directory = self._nodes[parent]
            found = self._engine.lookup(directory, name)
            self._invalidator.note_lookup(directory, name)
            if found is not None:
                return self._entry(*found)
            trusted = directory.watched and self._invalidator.drops_absent(directory, name)
            return 0, None, LONG_MS if trusted else SHORT_MS

    def readdir(self, number: int, offset: int, room: int, plus: bool) -> list[Listed]:
        listed: list[Listed] = []
        lead = protocol.DIRENT_SIZE + (protocol.ENTRY_SIZE if plus else 0)
        with self._engine:
            directory = self._nodes[number]
            self._invalidator.root_is_known = True
            for name, position in self._listings.after(directory, offset):
                size = (lead + len(name) + 7) & ~7
                if size > room:
                    break
                if entry := self._listed(directory, name, plus):
                    listed.append((name, position, *entry))
                    room -= size
        return listed

    def _listed(self, directory: Node, name: bytes, plus: bool) -> Entry | None:
        try:
            if name in (b".", b".."):
                node = directory if name == b"." else directory.parent or directory
                return 0, self._engine.status(node), 0
            found = self._engine.lookup(directory, name)
        except OSError:
            return 0, None, 0  # The name is there; a lookup of it will say what is wrong.
        if found is None:
            return None
        return self._entry(*found) if plus else (0, found[1], 0)

    def create(self, parent: int, name: bytes, mode: int, exclusive: bool, *caller: int) -> Entry:
        who = Caller(*caller)
        try:
            with self._engine:
                node, status = self._naming.make(self._nodes[parent], name, mode, who)
                if who.pid:
                    self._engine.lend_draft(node, status, who.pid)
                return self._entry(node, status)
        except FileExistsError:
            if exclusive:
                raise
            # It was made outside an instant ago. This makes the kernel look again and open it.
            raise failure(errno.ESTALE) from None

    def make(
        self, parent: int, name: bytes, mode: int, device: int, target: bytes, *caller: int
    ) -> Entry:
        with self._engine:
            directory = self._nodes[parent]
            made = self._naming.make(
                directory, name, mode, Caller(*caller), device=device, target=target
            )
            return self._entry(*made)

    def tmpfile(self, parent: int, mode: int, *caller: int) -> Entry:
        with self._engine:
            return self._entry(
                *self._naming.make_nameless(self._nodes[parent], mode, Caller(*caller))
            )

    def link(self, parent: int, name: bytes, number: int, pid: int) -> Entry:
        with self._engine:
            return self._entry(
                *self._naming.link(self._nodes[number], self._nodes[parent], name, pid)
            )

    def unlink(self, parent: int, name: bytes, pid: int) -> None:
        with self._engine:
            self._naming.unlink(self._nodes[parent], name, pid)

    def rmdir(self, parent: int, name: bytes, pid: int) -> None:
        with self._engine:
            self._invalidator.insist_on_fresh(self._nodes[parent], name)
            self._naming.remove_directory(self._nodes[parent], name, pid)

    def rename(
        self, parent: int, name: bytes, new_parent: int, new_name: bytes, flags: int, pid: int
    ) -> None:
        with self._engine:
            source, target = self._nodes[parent], self._nodes[new_parent]
            self._invalidator.insist_on_fresh(target, new_name)
            self._naming.rename(source, name, target, new_name, flags, pid)
            self._invalidator.follow_rename((source, name), (target, new_name))

    def getattr(self, number: int) -> tuple[Status, int]:
        with self._engine:
            return self._attributes(self._nodes[number])

    def _attributes(self, node: Node) -> tuple[Status, int]:
        if node is self._engine.root and not self._invalidator.root_is_known:
            return self._engine.status(node), 0
        return self._engine.status(node), LONG_MS if node.watched else SHORT_MS

    def setattr(
        self,
        number: int,
        valid: int,
        mode: int,
        uid: int,
        gid: int,
        size: int,
        atime: Time,
        mtime: Time,
        pid: int,
        caller_uid: int,
    ) -> tuple[Status, int]:
        with self._engine:
            node = self._nodes[number]
            if mtime == _NUDGE and valid & protocol.SET_ANYTHING == protocol.SET_MTIME:
                return self._attributes(node)
            # An empty request comes before a write to a setuid file, and lets us correct the
            # kernel's copy of the mode in time.
            empty = caller_uid and not valid & protocol.SET_ANYTHING
            if empty or (valid & protocol.SET_DROPS_PRIVILEGES and valid & protocol.SET_SIZE):
                self._files.drop_privileges(node, pid)
            if valid & (protocol.SET_UID | protocol.SET_GID):
                uid = uid if valid & protocol.SET_UID else -1
                self._files.set_owner(node, uid, gid if valid & protocol.SET_GID else -1, pid)
            if valid & protocol.SET_SIZE:
                self._files.truncate(node, size, pid)
            if valid & protocol.SET_MODE:
                self._files.set_mode(node, stat.S_IMODE(mode), pid)
            accessed = _moment(valid, protocol.SET_ATIME, protocol.SET_ATIME_NOW, atime)
            modified = _moment(valid, protocol.SET_MTIME, protocol.SET_MTIME_NOW, mtime)
            if valid & protocol.SET_SIZE and modified == NOW:
                modified = None  # The truncation has done it.
            if accessed is not None or modified is not None:
                self._files.set_times(node, accessed, modified, pid)
            return self._attributes(node)

    def readlink(self, number: int) -> bytes:
        with self._engine:
            return self._files.read_link(self._nodes[number])

    def statfs(self, number: int) -> os.statvfs_result:
        with self._engine:
            return self._engine.space()

    def getxattr(self, number: int, name: bytes) -> bytes:
        with self._engine:
            return self._files.get_xattr(self._nodes[number], name)

    def listxattr(self, number: int, caller_uid: int) -> bytes:
        with self._engine:
            names = self._files.xattr_names(self._nodes[number])
        hidden = (b"trusted.",) if caller_uid else ()
        return b"".join(name + b"\0" for name in names if not name.startswith(hidden))

    def setxattr(self, number: int, name: bytes, value: bytes, flags: int, pid: int) -> None:
        with self._engine:
            self._files.set_xattr(self._nodes[number], name, value, flags, pid)

    def removexattr(self, number: int, name: bytes, pid: int) -> None:
        with self._engine:
            self._files.remove_xattr(self._nodes[number], name, pid)

    def read(self, number: int, offset: int, length: int) -> bytes:
        with self._engine:
            return self._files.read(self._nodes[number], offset, length)

    def write(
        self,
        number: int,
        offset: int,
        content: memoryview,
        append: bool,
        write_back: bool,
        drops_privileges: bool,
        pid: int,
    ) -> int:
        with self._engine:
            node = self._nodes[number]
            if write_back and node in self._engine.caches.rewound:
                return len(content)
            done = 0
            try:
                if drops_privileges:
                    self._files.drop_privileges(node, pid)
                done = self._files.write(node, offset, content, pid, append=append)
                # The kernel ignores a write-back's count: it must be whole, or fail.
                while write_back and done < len(content):
                    done += self._files.write(node, offset + done, content[done:], pid)
            except DeferredError:
                raise
            except OSError:
                self._engine.caches.stale_content(node)
                raise
            if done < len(content):
                self._engine.caches.stale_content(node)
            return done

    def rejected(self, number: int) -> None:
        """The kernel caches a write's bytes before it asks, and keeps them if they are refused."""
        with self._engine:
            self._engine.caches.stale_content(self._nodes[number])

    def release(self, number: int) -> None:
        """Comes only for a file that the same call created, which may be a program about to run."""
        with self._engine:
            node, descriptors = self._nodes[number], self._engine.descriptors
            if node in descriptors.writable and self._engine.status(node).st_mode & 0o111:
                descriptors.close(node)

    def fallocate(self, number: int, mode: int, offset: int, length: int, pid: int) -> None:
        with self._engine:
            self._files.allocate(self._nodes[number], mode, offset, length, pid)

    def copy(
        self, number: int, offset: int, target: int, target_offset: int, length: int, pid: int
    ) -> int:
        with self._engine:
            source, node = self._nodes[number], self._nodes[target]
            return self._files.copy(source, offset, node, target_offset, length, pid)

    def lseek(self, number: int, offset: int, whence: int) -> int:
        with self._engine:
            return self._files.seek(self._nodes[number], offset, whence)

    def descriptor_to_sync(self, number: int) -> int:
        with self._engine:
            return self._files.descriptor_to_sync(self._nodes[number])


def _moment(valid: int, given: int, now: int, time: Time) -> Moment:
    if not valid & given:
        return None
    return NOW if valid & now else time[0] * 1_000_000_000 + time[1]
