"""Reading and mutating one object: its bytes, attributes and xattrs."""

import contextlib
import errno
import os
import stat
from collections.abc import Callable

from cowfs.disk import attributes, data, entries
from cowfs.disk.attributes import Moment
from cowfs.engine.loans import UNLIMITED
from cowfs.engine.nodes import READ, WRITE, Node, failure
from cowfs.engine.operations import LONGEST_COPY
from cowfs.engine.through.mutation import REWIND, Mutation
from cowfs.engine.through.parts import Parts
from cowfs.store.stamps import stamp_of


class Files:
    """The FileOperations of a through view."""

    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._live = parts.live
        self._sought: set[int] = set()
        """The numbers of open files that have left the project."""

    def read(self, node: Node, offset: int, length: int) -> bytes:
        if not offset and (small := self._live.read_small(node, length)):
            return small[0]
        content = data.read(self._live.fd(node, READ), offset, length)
        if len(content) == length:
            self._parts.loans.for_reading(node)
        return content

    def read_link(self, node: Node) -> bytes:
        return entries.read_link(self._live.fd(node))

    def seek(self, node: Node, offset: int, whence: int) -> int:
        fd = self._live.fd(node, READ)
        self._parts.loans.for_reading(node)
        return data.seek(fd, offset, whence)

    def descriptor_to_sync(self, node: Node) -> int:
        return os.dup(self._live.fd(node, READ))

    def write(
        self,
        node: Node,
        offset: int,
        content: bytes | memoryview,
        pid: int,
        *,
        append: bool = False,
    ) -> int:
        parts = self._parts
        status = self._writable(node)
        if append and offset != status.st_size:
            offset = status.st_size
            parts.caches.stale_content(node)
        with Mutation(parts, pid) as mutation:
            safe_from = self._start_write(
                mutation, node, status, range(offset, offset + len(content))
            )
            fd = self._live.fd(node, WRITE)
            count = data.append(fd, content) if append else data.write_some(fd, offset, content)
        node.written = parts.timeline.epoch
        if pid != REWIND and node in mutation.statuses:
            until = parts.leases.deadline if parts.barriers.strict else UNLIMITED
            parts.loans.for_writing(node, stamp_of(mutation.statuses[node]), safe_from, until)
        return count

    def copy(
        self, source: Node, offset: int, node: Node, target_offset: int, length: int, pid: int
    ) -> int:
        available = attributes.status(self._live.fd(source, READ)).st_size - offset
        length = min(length, available, LONGEST_COPY)
        if length <= 0:
            return 0
        status = self._writable(node)
        with Mutation(self._parts, pid) as mutation:
            self._start_write(mutation, node, status, range(target_offset, target_offset + length))
            fd = self._live.fd(node, WRITE)
            count = data.copy(self._live.fd(source, READ), offset, fd, target_offset, length)
        node.written = self._parts.timeline.epoch
        return count

    def _start_write(
        self, mutation: Mutation, node: Node, status: os.stat_result, span: range
    ) -> int:
        record = mutation.involve(node, status)
        safe_from = self._parts.images.save_content(node, status, record, [span])
        logged = node.written == self._parts.timeline.epoch
        path = None if logged else node.path()
        mutation.start(
            None if path is None else "write", path, size_after=max(status.st_size, span.stop)
        )
        return safe_from

    def truncate(self, node: Node, size: int, pid: int) -> None:
        status = self._writable(node, by_name=True)
        with Mutation(self._parts, pid) as mutation:
            record = mutation.involve(node, status)
            lost = [range(size, status.st_size)] if size < status.st_size else []
            self._parts.images.save_content(node, status, record, lost)
            mutation.start("truncate", node.path(), size_after=size)
            data.truncate(self._live.fd(node, WRITE), size)

    def allocate(self, node: Node, mode: int, offset: int, length: int, pid: int) -> None:
        if mode & ~(data.KEEP_SIZE | data.PUNCH_HOLE | data.ZERO_RANGE):
            raise failure(errno.ENOTSUP)
        status = self._writable(node)
        end = offset + length
        changed = [range(offset, end)]
        if not mode & ~data.KEEP_SIZE:  # Plain allocation only fills holes.
            runs = data.segments(self._live.fd(node, WRITE), offset, min(end, status.st_size))
            changed = [range(start, stop) for start, stop, is_data in runs if not is_data]
        size = status.st_size if mode & data.KEEP_SIZE else max(status.st_size, end)
        with Mutation(self._parts, pid) as mutation:
            self._parts.images.save_content(node, status, mutation.involve(node, status), changed)
            mutation.start("fallocate", node.path(), size_after=size)
            if pid == REWIND:
                data.clear(self._live.fd(node, WRITE), offset, length)
            else:
                data.allocate(self._live.fd(node, WRITE), mode, offset, length)

    def set_mode(self, node: Node, mode: int, pid: int) -> None:
        self._change(node, "chmod", pid, lambda fd: attributes.set_mode(fd, mode))
        if mode & 0o111:
            self._parts.descriptors.close_writable()  # It may be about to be run.

    def drop_privileges(self, node: Node, pid: int) -> None:
        mode = self._live.shown(node, self._live.status(node)).st_mode
        bits = stat.S_ISUID | (stat.S_ISGID if mode & stat.S_IXGRP else 0)
        if node.kind == stat.S_IFREG and mode & bits:
            try:
                self.set_mode(node, mode & ~bits, pid)
            except PermissionError:
                pass  # Not ours to chmod; the write itself will clear them.
            self._parts.caches.stale_attributes(node)

    def set_owner(self, node: Node, uid: int, gid: int, pid: int) -> None:
        self._change(node, "chown", pid, lambda fd: attributes.set_owner(fd, uid, gid))

    def set_times(self, node: Node, atime: Moment, mtime: Moment, pid: int) -> None:
        self._change(node, "utime", pid, lambda fd: attributes.set_times(fd, atime, mtime))

    def get_xattr(self, node: Node, name: bytes) -> bytes:
        return attributes.get_xattr(self._live.fd(node), name)

    def xattr_names(self, node: Node) -> list[bytes]:
        return attributes.xattr_names(self._live.fd(node))

    def set_xattr(self, node: Node, name: bytes, value: bytes, flags: int, pid: int) -> None:
        self._change(
            node, "setxattr", pid, lambda fd: attributes.set_xattr(fd, name, value, flags), name
        )

    def remove_xattr(self, node: Node, name: bytes, pid: int) -> None:
        self._change(node, "removexattr", pid, lambda fd: attributes.remove_xattr(fd, name), name)

    def dress(
        self, node: Node, mode: int, owner: tuple[int, int], xattrs: dict[bytes, bytes], pid: int
    ) -> None:
        """Give an object these attributes, as far as this user may. The owner goes first, since
        chown clears setuid and capabilities."""
        status = self._live.status(node)
        if (status.st_uid, status.st_gid) != owner:
            with contextlib.suppress(PermissionError):  # Only root can give a file away.
                self.set_owner(node, *owner, pid)
        present = self._parts.images.xattrs(node)
        for name in sorted(present.keys() | xattrs.keys()):
            if present.get(name) != xattrs.get(name):
                self._live.ease(node, stat.S_IWUSR)
                with contextlib.suppress(PermissionError):  # Likewise for security labels.
                    if name in xattrs:
                        self.set_xattr(node, name, xattrs[name], 0, pid)
                    else:
                        self.remove_xattr(node, name, pid)
        if (
            node.kind != stat.S_IFLNK
            and self._live.shown(node, self._live.status(node)).st_mode != mode
        ):
            foreign = self._parts.user and status.st_uid != self._parts.user
            with contextlib.suppress(*([PermissionError] if foreign else [])):
                self.set_mode(node, mode, pid)

    def _change(
        self,
        node: Node,
        op: str,
        pid: int,
        call: Callable[[int], None],
        detail: bytes | None = None,
    ) -> None:
        parts = self._parts
        status = self._current(node, by_name=True)
        with Mutation(parts, pid) as mutation:
            mutation.change(node, status)
            if op == "chmod" or (detail or b"").startswith(b"system."):
                parts.easing.restore_one(node)  # These set the mode, so it must be the true one.
            mutation.start(op, node.path())
            call(self._live.fd(node))

    def _writable(self, node: Node, *, by_name: bool = False) -> os.stat_result:
        self._live.fd(node, WRITE)
        return self._current(node, by_name=by_name)

    def _current(self, node: Node, *, by_name: bool) -> os.stat_result:
        """The status before a change.

        If the file was replaced outside an instant ago, the caller may have reached it through
        a cached name. ESTALE makes the kernel look again, or tells a writer that its data would
        go nowhere.
        """
        if node.loaned:
            self._parts.loans.recall(node)
        status = self._live.confirm(node)
        if status is None:
            status = self._live.status(node)
            if by_name or not status.st_nlink:
                raise failure(errno.ESTALE)
        if node.parent is None and status.st_nlink and not node.held and not node.is_directory:
            self._seek_name(node)
        return status

    def _seek_name(self, node: Node) -> None:
        """It was moved outside, and an abort has to find it."""
        if node.number not in self._sought:
            self._sought.add(node.number)
            self._live.meet_all(until=node)
            if node.parent is not None:
                self._sought.remove(node.number)
