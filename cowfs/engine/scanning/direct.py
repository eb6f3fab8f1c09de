"""File operations that go straight to a plain directory, where the next scan finds them."""

import errno
import stat
from collections.abc import Iterator

from cowfs.disk import attributes, data, entries
from cowfs.disk.attributes import Moment
from cowfs.engine.engine import Engine
from cowfs.engine.live import Live
from cowfs.engine.nodes import PRIVILEGES, READ, WRITE, Caller, Node, Status, failure
from cowfs.engine.operations import LONGEST_COPY, Named
from cowfs.engine.parts import CommonParts, hidden_name
from cowfs.engine.scanning.disktree import DiskTree
from cowfs.engine.scanning.folder import Folder


def live_in(folder: Folder, parts: CommonParts) -> Live:
    """The operations are the user's own, with the user's permissions, and keep no records."""
    root, hidden = entries.reopen(folder.root, entries.LOCATE), hidden_name(folder.root)
    live = Live(root, parts.store.held, parts.descriptors, parts.caches, hidden)
    live.identify, live.ease = lambda _: 0, lambda *_: False
    return live


class DirectEngine(Engine):
    def __init__(self, parts: CommonParts, folder: Folder) -> None:
        super().__init__(parts)
        self.naming, self.files = Naming(parts.live), Files(parts.live)
        self._folder = folder

    def tree(self) -> DiskTree:
        return DiskTree(self._folder)

    def lookup(self, directory: Node, name: bytes) -> Named | None:
        found = self._live.lookup(directory, name)
        return found and (found[0], self._live.shown(*found))

    def status(self, node: Node) -> Status:
        return self._live.shown(node, self._live.refresh(node))

    def names(self, directory: Node) -> list[bytes]:
        return self._live.names(directory)

    def lend_draft(self, node: Node, status: Status, maker: int) -> None:
        """There is no adapter."""

    def flush(self) -> None:
        """There is no strict mode."""

    def _flush_verbs(self) -> None:
        """Each one that changes the directory ends with that."""

    def _sealing(self) -> Iterator[None]:
        return iter(())


class Naming:
    def __init__(self, live: Live) -> None:
        self._live = live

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
        """The caller is this process, so the kernel applies its umask too."""
        fd, mode = self._above(directory, name), self._masked(directory, mode, caller)
        if not stat.S_ISREG(mode):
            entries.make(fd, name, mode, device, target)
            return self._live.made(directory, name)
        return self._adopt(entries.create(fd, name, stat.S_IMODE(mode)), directory, name)

    def make_nameless(self, directory: Node, mode: int, caller: Caller) -> Named:
        mode = stat.S_IMODE(self._masked(directory, mode, caller))
        return self._adopt(entries.create_nameless(self._live.fd(directory), mode), directory, None)

    def _adopt(self, fd: int, directory: Node, name: bytes | None) -> Named:
        status = attributes.status(fd)
        node = self._live.fresh(status, entries.generation(fd))
        if name is not None:
            self._live.place(node, directory, name)
        self._live.adopt_descriptor(node, fd)
        return node, status

    def link(self, node: Node, directory: Node, name: bytes, pid: int) -> Named:
        entries.link(self._live.fd(node), self._above(directory, name), name)
        self._live.place(node, directory, name)
        return node, self._live.refresh(node)

    def unlink(self, directory: Node, name: bytes, pid: int) -> None:
        entries.unlink(self._above(directory, name), name)
        self._live.lookup(directory, name)

    def remove_directory(self, directory: Node, name: bytes, pid: int) -> None:
        entries.remove_directory(self._above(directory, name), name)
        self._live.lookup(directory, name)

    def rename(
        self, source: Node, name: bytes, target: Node, new_name: bytes, flags: int, pid: int
    ) -> None:
        fds = self._above(source, name), self._above(target, new_name)
        entries.rename(fds[0], name, fds[1], new_name, flags)
        self._live.lookup(target, new_name)
        self._live.lookup(source, name)

    def _above(self, directory: Node, name: bytes) -> int:
        if name == self._live.hidden and directory is self._live.root:
            raise failure(errno.EPERM)
        return self._live.fd(directory)

    def _masked(self, directory: Node, mode: int, caller: Caller) -> int:
        has_acl = attributes.has_default_acl(self._live.fd(directory))
        return mode if has_acl else mode & ~caller.umask


class Files:
    def __init__(self, live: Live) -> None:
        self._fd = live.fd

    def read(self, node: Node, offset: int, length: int) -> bytes:
        return data.read(self._fd(node, READ), offset, length)

    def read_link(self, node: Node) -> bytes:
        return entries.read_link(self._fd(node))

    def seek(self, node: Node, offset: int, whence: int) -> int:
        return data.seek(self._fd(node, READ), offset, whence)

    def descriptor_to_sync(self, node: Node) -> int:
        return entries.duplicate(self._fd(node, READ))

    def write(
        self,
        node: Node,
        offset: int,
        content: bytes | memoryview,
        pid: int,
        *,
        append: bool = False,
    ) -> int:
        fd = self._fd(node, WRITE)
        return data.append(fd, content) if append else data.write_some(fd, offset, content)

    def copy(
        self, source: Node, offset: int, node: Node, target_offset: int, length: int, pid: int
    ) -> int:
        content = self.read(source, offset, min(length, LONGEST_COPY))
        return self.write(node, target_offset, content, pid)

    def truncate(self, node: Node, size: int, pid: int) -> None:
        data.truncate(self._fd(node, WRITE), size)

    def allocate(self, node: Node, mode: int, offset: int, length: int, pid: int) -> None:
        data.allocate(self._fd(node, WRITE), mode, offset, length)

    def set_mode(self, node: Node, mode: int, pid: int) -> None:
        attributes.set_mode(self._fd(node), mode)

    def drop_privileges(self, node: Node, pid: int) -> None:
        mode = attributes.status(self._fd(node)).st_mode
        if dropped := mode & (PRIVILEGES if mode & stat.S_IXGRP else stat.S_ISUID):
            self.set_mode(node, mode & ~dropped, pid)

    def set_owner(self, node: Node, uid: int, gid: int, pid: int) -> None:
        attributes.set_owner(self._fd(node), uid, gid)

    def set_times(self, node: Node, atime: Moment, mtime: Moment, pid: int) -> None:
        attributes.set_times(self._fd(node), atime, mtime)

    def get_xattr(self, node: Node, name: bytes) -> bytes:
        return attributes.get_xattr(self._fd(node), name)

    def xattr_names(self, node: Node) -> list[bytes]:
        return attributes.xattr_names(self._fd(node))

    def set_xattr(self, node: Node, name: bytes, value: bytes, flags: int, pid: int) -> None:
        attributes.set_xattr(self._fd(node), name, value, flags)

    def remove_xattr(self, node: Node, name: bytes, pid: int) -> None:
        attributes.remove_xattr(self._fd(node), name)
