"""pyfuse3's requests, put into the terms of the handlers that the native loop calls."""

import os
import stat
from collections.abc import Sequence

import pyfuse3
import trio
from pyfuse3 import EntryAttributes, FileInfo, RequestContext

from cowfs.engine.engine import Engine
from cowfs_linux import protocol
from cowfs_linux.handlers import Handlers, Time
from cowfs_linux.invalidation import FIRST_SUSPECT_MINOR
from cowfs_linux.pyfuse.answering import Answering, refusal, request
from cowfs_linux.pyfuse.handles import Handle, Handles
from cowfs_linux.pyfuse.inodes import Inode, Inodes, show

_LISTING_ROOM = 4096
"""pyfuse3 does not say how much the kernel asked for, which is never less than this."""
_SPACE = ("bsize", "frsize", "blocks", "bfree", "bavail", "files", "ffree", "favail", "namemax")
_TIMES = protocol.SET_ATIME | protocol.SET_MTIME
_TIMES_NOW = protocol.SET_ATIME_NOW | protocol.SET_MTIME_NOW


class Operations(Answering):
    supports_dot_lookup = False
    enable_acl = True

    def __init__(self, engine: Engine, handlers: Handlers) -> None:
        super().__init__(handlers, engine.terms.group_commit_ms)
        self._engine = engine
        self.inodes, self.handles = Inodes(), Handles()
        self._inodes = self.inodes.by_id
        self.discarded: set[int] = set()
        """Nodes whose cache may hold a write that was taken for write-back from before a rewind."""

    def init(self) -> None:
        # The kernel's version is not told. One that cannot expire an entry ignores the flag.
        self._handlers.negotiate(FIRST_SUSPECT_MINOR, protocol.Capability.HAS_EXPIRE_ONLY)

    def _number(self, node_id: int) -> int:
        return self._inodes[node_id].number

    @request("LOOKUP")
    def lookup(self, parent: int, name: bytes, _: RequestContext) -> EntryAttributes:
        return self.inodes.hand_out(self._handlers.lookup(self._number(parent), name))

    async def forget(self, inode_list: Sequence[tuple[int, int]]) -> None:
        self.counts["FORGET"] += 1
        try:
            self._handlers.forget_all(self.inodes.forget(inode_list))
        except Exception as error:
            refusal(error)  # There is no reply to carry it.

    @request("OPENDIR")
    def opendir(self, node_id: int, _: RequestContext) -> int:
        return self._number(node_id)

    @request("READDIRPLUS")
    def readdir(self, number: int, offset: int, token: pyfuse3.ReaddirToken) -> None:
        for listed in self._handlers.readdir(number, offset, _LISTING_ROOM, True):
            pyfuse3.readdir_reply(token, listed[0], self.inodes.listed(listed[2:]), listed[1])

    @request("RELEASEDIR")
    def releasedir(self, number: int) -> None:
        pass

    @request("CREATE")
    def create(
        self, parent: int, name: bytes, mode: int, flags: int, caller: RequestContext
    ) -> tuple[FileInfo, EntryAttributes]:
        exclusive = bool(flags & os.O_EXCL)
        entry = self._handlers.create(self._number(parent), name, mode, exclusive, *_who(caller))
        reply = self.inodes.hand_out(entry)
        return self._opened(self._inodes[reply.st_ino], flags, caller), reply

    @request("MKNOD")
    def mknod(
        self, parent: int, name: bytes, mode: int, device: int, caller: RequestContext
    ) -> EntryAttributes:
        return self._make(parent, name, mode, caller, device=device)

    @request("MKDIR")
    def mkdir(self, parent: int, name: bytes, mode: int, caller: RequestContext) -> EntryAttributes:
        return self._make(parent, name, mode, caller)

    @request("SYMLINK")
    def symlink(
        self, parent: int, name: bytes, target: bytes, caller: RequestContext
    ) -> EntryAttributes:
        return self._make(parent, name, stat.S_IFLNK | 0o777, caller, target=target)

    def _make(
        self,
        parent: int,
        name: bytes,
        mode: int,
        caller: RequestContext,
        *,
        device: int = 0,
        target: bytes = b"",
    ) -> EntryAttributes:
        entry = self._handlers.make(self._number(parent), name, mode, device, target, *_who(caller))
        return self.inodes.hand_out(entry)

    @request("LINK")
    def link(
        self, node_id: int, parent: int, name: bytes, caller: RequestContext
    ) -> EntryAttributes:
        entry = self._handlers.link(self._number(parent), name, self._number(node_id), caller.pid)
        return self.inodes.hand_out(entry)

    @request("UNLINK")
    def unlink(self, parent: int, name: bytes, caller: RequestContext) -> None:
        self._handlers.unlink(self._number(parent), name, caller.pid)

    @request("RMDIR")
    def rmdir(self, parent: int, name: bytes, caller: RequestContext) -> None:
        self._handlers.rmdir(self._number(parent), name, caller.pid)

    @request("RENAME")
    def rename(
        self,
        parent: int,
        name: bytes,
        new_parent: int,
        new_name: bytes,
        flags: int,
        caller: RequestContext,
    ) -> None:
        source, target = self._number(parent), self._number(new_parent)
        self._handlers.rename(source, name, target, new_name, flags, caller.pid)

    @request("GETATTR")
    def getattr(self, node_id: int, _: RequestContext) -> EntryAttributes:
        inode = self._inodes[node_id]
        return show(inode, *self._handlers.getattr(inode.number))

    @request("SETATTR")
    def setattr(
        self,
        node_id: int,
        wanted: EntryAttributes,
        fields: pyfuse3.SetattrFields,
        _: int | None,
        caller: RequestContext,
    ) -> EntryAttributes:
        inode = self._inodes[node_id]
        valid = (
            protocol.SET_MODE * fields.update_mode
            | protocol.SET_UID * fields.update_uid
            | protocol.SET_GID * fields.update_gid
            | protocol.SET_SIZE * fields.update_size
            | protocol.SET_ATIME * fields.update_atime
            | protocol.SET_MTIME * fields.update_mtime
        )
        try:
            return self._set(inode, valid, wanted, caller)
        except PermissionError:
            if valid != _TIMES:
                raise
        # pyfuse3 turns "now" into a time, which only the owner may set. As the kernel has let the
        # caller pass, it was "now".
        return self._set(inode, valid | _TIMES_NOW, wanted, caller)

    def _set(
        self, inode: Inode, valid: int, wanted: EntryAttributes, caller: RequestContext
    ) -> EntryAttributes:
        if valid & protocol.SET_SIZE:
            valid |= _TIMES_NOW | (protocol.SET_DROPS_PRIVILEGES if caller.uid else 0)
        status, lifetime_ms = self._handlers.setattr(
            inode.number,
            valid,
            wanted.st_mode,
            wanted.st_uid,
            wanted.st_gid,
            wanted.st_size,
            _time(wanted.st_atime_ns),
            _time(wanted.st_mtime_ns),
            caller.pid,
            caller.uid,
        )
        if valid & protocol.SET_SIZE:
            inode.least_size = status.st_size
        return show(inode, status, lifetime_ms)

    @request("READLINK")
    def readlink(self, node_id: int, _: RequestContext) -> bytes:
        return self._handlers.readlink(self._number(node_id))

    @request("STATFS")
    def statfs(self, _: RequestContext) -> pyfuse3.StatvfsData:
        space, reply = self._handlers.statfs(self._engine.root.number), pyfuse3.StatvfsData()
        for field in _SPACE:
            setattr(reply, f"f_{field}", getattr(space, f"f_{field}"))
        return reply

    @request("GETXATTR")
    def getxattr(self, node_id: int, name: bytes, _: RequestContext) -> bytes:
        return self._handlers.getxattr(self._number(node_id), name)

    @request("LISTXATTR")
    def listxattr(self, node_id: int, caller: RequestContext) -> Sequence[bytes]:
        return self._handlers.listxattr(self._number(node_id), caller.uid).split(b"\0")[:-1]

    @request("SETXATTR")
    def setxattr(self, node_id: int, name: bytes, value: bytes, caller: RequestContext) -> None:
        """pyfuse3 has seen to XATTR_CREATE and XATTR_REPLACE."""
        self._handlers.setxattr(self._number(node_id), name, value, 0, caller.pid)

    @request("REMOVEXATTR")
    def removexattr(self, node_id: int, name: bytes, caller: RequestContext) -> None:
        self._handlers.removexattr(self._number(node_id), name, caller.pid)

    @request("OPEN")
    def open(self, node_id: int, flags: int, caller: RequestContext) -> FileInfo:
        inode = self._inodes[node_id]
        if flags & os.O_TRUNC:  # libfuse has told the kernel to leave this to us.
            self._set(inode, protocol.SET_SIZE, EntryAttributes(), caller)
        return self._opened(inode, flags, caller)

    def _opened(self, inode: Inode, flags: int, caller: RequestContext) -> FileInfo:
        handle = Handle(inode, flags, caller.pid, caller.uid)
        return FileInfo(self.handles.add(handle), keep_cache=True)

    @request("READ")
    def read(self, handle_id: int, offset: int, length: int) -> bytes:
        return self._handlers.read(self.handles.by_id[handle_id].inode.number, offset, length)

    @request("WRITE")
    def write(self, handle_id: int, offset: int, content: bytes) -> int:
        handle = self.handles.by_id[handle_id]
        number, write_back = handle.inode.number, handle.may_write_back(offset)
        with self._engine:
            if write_back and self._engine.nodes.by_number[number] in self._engine.caches.rewound:
                self.discarded.add(number)
                return len(content)
        append, drops_privileges = handle.appends(offset), bool(handle.uid)
        done = self._handlers.write(
            number, offset, memoryview(content), append, write_back, drops_privileges, handle.pid
        )
        handle.inode.reach(offset + done)
        return done

    @request("RELEASE")
    def release(self, handle_id: int) -> None:
        handle = self.handles.by_id.pop(handle_id)
        if handle.flags & os.O_ACCMODE != os.O_RDONLY:
            self._handlers.release(handle.inode.number)

    async def fsync(self, fh: int, datasync: bool) -> None:
        await self._sync("FSYNC", self.handles.by_id[fh].inode.number, datasync)

    async def fsyncdir(self, fh: int, datasync: bool) -> None:
        await self._sync("FSYNCDIR", fh, datasync)

    async def _sync(self, opcode: str, number: int, data_only: bool) -> None:
        """A sync can take seconds, so it gets a thread, and other requests go on."""
        fd = await self.answer(opcode, lambda: self._handlers.descriptor_to_sync(number))
        try:
            with trio.CancelScope(shield=True):
                await trio.to_thread.run_sync(os.fdatasync if data_only else os.fsync, fd)
        except Exception as error:
            raise refusal(error) from None
        finally:
            os.close(fd)


def _who(caller: RequestContext) -> tuple[int, int, int, int]:
    return caller.pid, caller.uid, caller.gid, caller.umask


def _time(nanoseconds: int) -> Time:
    return divmod(nanoseconds, 1_000_000_000)
