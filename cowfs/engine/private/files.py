"""The FileOperations of a private view."""

import errno
import os
import stat
import time
from collections.abc import Iterator
from contextlib import contextmanager

from msgspec.structs import replace

from cowfs import host
from cowfs.disk import attributes, data, entries
from cowfs.disk.attributes import NOW, Moment
from cowfs.engine.nodes import PRIVILEGES, READ, WRITE, Node, failure
from cowfs.engine.operations import LONGEST_COPY
from cowfs.engine.private import acl
from cowfs.engine.private.contents import CHUNK
from cowfs.engine.private.copyup import CopyUp
from cowfs.engine.private.naming import Naming
from cowfs.engine.private.parts import Parts
from cowfs.engine.private.records import Attributes, Object
from cowfs.store.stamps import Time, stamp_of, time_of

_CAPABILITIES = b"security.capability"
_NAMESPACES = (b"user.", b"trusted.", b"security.")
_LONGEST_NAME_ON_MACOS = 127
_BLOCK = 4096
_SURELY_FITS = 1024
"""Bytes of xattrs that any filesystem with xattrs can give one file."""
_SURELY_KEPT = range(((1 << 31) - 1) * 1_000_000_000)
"""Times that need no more than the 32 bits of the oldest inode formats."""


class Files:
    def __init__(self, parts: Parts, copy_up: CopyUp, naming: Naming) -> None:
        self._parts = parts
        self._live = parts.live
        self._state = parts.state
        self._contents = parts.contents
        self._copy_up = copy_up
        self._naming = naming

    def read(self, node: Node, offset: int, length: int) -> bytes:
        if not (offset or node.id) and (small := self._live.read_small(node, length)):
            if node.written != node.ctime:
                self._note_read(node, *small)
            return small[0]
        record = self._live.record(node) if node.id else None
        if record is None or record.is_whole:
            content = data.read(self._live.fd(node, READ), offset, length)
            if len(content) == length:
                self._parts.loans.for_reading(node)
        else:
            end = min(offset + length, self._live.stat(node).st_size)
            content = self._contents.read(self._state, node.id, record, offset, end)
        if (record is None or not record.strata) and node.written != node.ctime:
            self._note_read(node, None if offset else content)
        return content

    def _note_read(
        self, node: Node, content: bytes | None, status: os.stat_result | None = None
    ) -> None:
        node.written, parent, path = node.ctime, node.parent, self._live.lower_path(node)
        if path and node.id:
            self._parts.seen.note_path(path, content)
        elif path and parent is not None and self._live.has_lower(parent):
            directory = attributes.status(self._live.fd(parent)).st_ino
            status = status or attributes.status(self._live.fd(node))
            self._parts.seen.note(directory, path, status, content)
        try:
            self._parts.journal.make_room()
        except OSError:
            pass  # Reading must work on a full disk. The record is written with the next.

    def read_link(self, node: Node) -> bytes:
        if node.id:
            return self._live.record(node).attributes.target
        return entries.read_link(self._live.fd(node))

    def seek(self, node: Node, offset: int, whence: int) -> int:
        record = self._live.record(node) if node.id else None
        if record is None or record.is_whole:
            fd = self._live.fd(node, READ)
            if record is not None or node.written == node.ctime:  # Else a read must be noted.
                self._parts.loans.for_reading(node)
            return data.seek(fd, offset, whence)
        size, wants_data = self._live.stat(node).st_size, whence == host.SEEK_DATA
        if not 0 <= offset < size:
            raise failure(errno.ENXIO)
        # Runs are exact to the byte, but a filesystem's block is data if any of it is.
        position, start = offset, offset - offset % _BLOCK
        for run, is_data in self._contents.segments(self._state, node.id, record, start, size):
            low, high = run.start - run.start % _BLOCK, run.end + -run.end % _BLOCK
            if is_data and wants_data:
                return max(offset, low)
            if is_data and low > position:
                break
            position = high if is_data else position
        if wants_data:
            raise failure(errno.ENXIO)
        return min(position, size)

    def descriptor_to_sync(self, node: Node) -> int:
        barriers = self._parts.barriers
        record = self._live.record(node) if node.id else None  # This journals a draft's steps.
        if barriers.strict and not self._parts.journal.is_synced:
            barriers.owe()
            barriers.defer()
            barriers.pay()
        if record is not None and record.strata:
            return os.dup(self._live.fd(node, READ))
        return self._parts.store.tail_to_sync()  # All else about it is in the journal.

    def write(
        self,
        node: Node,
        offset: int,
        content: bytes | memoryview,
        pid: int,
        *,
        append: bool = False,
    ) -> int:
        record = self._before_data(node, "write", pid)
        fd = self._live.fd(node, WRITE)
        if append and offset != (size := attributes.status(fd).st_size):
            offset = size
            self._parts.caches.stale_content(node)
        self._charge(fd, offset, len(content))
        count = data.write_some(fd, offset, content)
        if not record.is_whole:
            self._contents.cover(node.id, record, offset, offset + count)
            self._parts.journal.write()
        elif not record.attributes.mode & PRIVILEGES:
            self._parts.loans.for_counted_writing(node, stamp_of(attributes.status(fd)))
        return count

    def _charge(self, fd: int, offset: int, length: int) -> None:
        """What only overwrites takes no space, which is worth finding out at the limit alone."""
        if not self._parts.quota.admits(length):
            runs = data.segments(fd, offset, offset + length)
            length = sum(end - start for start, end, is_data in runs if not is_data)
        self._parts.quota.charge(length)

    def copy(
        self, source: Node, offset: int, node: Node, target_offset: int, length: int, pid: int
    ) -> int:
        done = 0
        while done < min(length, LONGEST_COPY):
            piece = self.read(source, offset + done, min(CHUNK, length - done))
            try:
                count = self.write(node, target_offset + done, piece, pid) if piece else 0
            except OSError:
                if not done:
                    raise
                break
            done += count
            if count < CHUNK:
                break
        return done

    def truncate(self, node: Node, size: int, pid: int) -> None:
        self._before_data(node, "truncate", pid, keep=size)
        data.truncate(self._live.fd(node, WRITE), size)
        self._copy_up.writable(node)
        self._parts.journal.write()

    def empty(self, node: Node, needed: int, pid: int) -> int:
        """A descriptor through which the caller gives the file `needed` bytes of new content."""
        self._parts.quota.charge(needed)
        self._before_data(node, "write", pid, keep=0)
        data.truncate(self._live.fd(node, WRITE), 0)
        self._copy_up.writable(node)
        node.epoch = 0  # The next write is another mutation.
        return self._live.fd(node, WRITE)

    def allocate(self, node: Node, mode: int, offset: int, length: int, pid: int) -> None:
        if mode & ~(data.KEEP_SIZE | data.PUNCH_HOLE | data.ZERO_RANGE):
            raise failure(errno.ENOTSUP)
        record = self._before_data(node, "fallocate", pid)
        if not mode & data.PUNCH_HOLE:
            self._charge(self._live.fd(node, WRITE), offset, length)
        data.allocate(self._live.fd(node, WRITE), mode, offset, length)
        if mode & ~data.KEEP_SIZE:
            self._contents.cover(node.id, record, offset, offset + length)
            self._parts.journal.write()

    def _before_data(self, node: Node, op: str, pid: int, keep: int | None = None) -> Object:
        """Journal a change of content. From here on the file's times are its stratum's."""
        parts = self._parts
        parts.begin()
        if node.loaned:
            parts.loans.recall(node)
        self._note_basis(node)
        record = self._copy_up.writable(node, keep)
        if record.mtime is not None:  # It must stay if the change fails.
            attributes.set_times(self._live.fd(node, WRITE), None, record.mtime.ns)
        if record.mtime is not None or _CAPABILITIES in record.attributes.xattrs:
            record = replace(record, mtime=None, attributes=_powerless(record.attributes))
            self._live.put(node, record)
        self._contents.note_write(node.id)
        logged = op == "write" and node.epoch == parts.timeline.epoch
        parts.finish(op, None if logged else node.path(), pid)
        if op == "write":
            node.epoch = parts.timeline.epoch
        return record

    def _note_basis(self, node: Node) -> None:
        if node.parent is not None and not (node.id and self._live.record(node).strata):
            self._copy_up.enrol(node)
            entry = self._state.entry(node.parent.id, node.name) if node.parent.id else None
            if entry is not None:
                noted = self._naming.with_basis(node.parent, node.name, entry)
                self._state.put_entry(node.parent.id, node.name, noted)

    def set_mode(self, node: Node, mode: int, pid: int) -> None:
        record = self._before_attributes(node)
        self._set(node, record, acl.chmod(record.attributes, mode), "chmod", pid)

    def drop_privileges(self, node: Node, pid: int) -> None:
        mode = self._live.stat(node).st_mode
        if node.kind == stat.S_IFREG and _unprivileged(mode) != mode:
            self.set_mode(node, _unprivileged(mode), pid)
            self._parts.caches.stale_attributes(node)

    def set_owner(self, node: Node, uid: int, gid: int, pid: int) -> None:
        record = self._before_attributes(node)
        was = record.attributes
        new = replace(was, uid=was.uid if uid < 0 else uid, gid=was.gid if gid < 0 else gid)
        if not node.is_directory:
            new = replace(_powerless(new), mode=_unprivileged(new.mode))
        self._set(node, record, new, "chown", pid)

    def set_times(self, node: Node, atime: Moment, mtime: Moment, pid: int) -> None:
        record, now = self._before_attributes(node), self._parts.clock.now()

        def chosen(moment: Moment, before: Time | None) -> Time | None:
            return (
                time_of(now)
                if moment == NOW
                else time_of(self._storable(moment))
                if isinstance(moment, int)
                else before
            )

        record = replace(
            record, atime=chosen(atime, record.atime), mtime=chosen(mtime, record.mtime)
        )
        self._set(node, record, record.attributes, "utime", pid)

    def get_xattr(self, node: Node, name: bytes) -> bytes:
        if not node.id:
            return attributes.get_xattr(self._live.fd(node), name)
        _check_name(name)
        value = self._xattrs(node).get(name)
        if value is None:
            raise failure(errno.ENODATA)
        return value

    def xattr_names(self, node: Node) -> list[bytes]:
        return list(self._xattrs(node)) if node.id else attributes.xattr_names(self._live.fd(node))

    def _xattrs(self, node: Node) -> dict[bytes, bytes]:
        return self._live.appearance.attributes(
            self._state, node.id, self._live.record(node)
        ).xattrs

    def set_xattr(self, node: Node, name: bytes, value: bytes, flags: int, pid: int) -> None:
        _check_name(name)
        record = self._before_attributes(node)
        was = record.attributes
        if flags & (host.XATTR_CREATE if name in was.xattrs else host.XATTR_REPLACE):
            raise failure(errno.EEXIST if name in was.xattrs else errno.ENODATA)
        if name == acl.ACCESS:
            new = acl.set_access(was, value)
        else:
            new = replace(was, xattrs=was.xattrs | {name: value})
        self._try_out(new.xattrs)
        self._set(node, record, new, "setxattr", pid)

    def remove_xattr(self, node: Node, name: bytes, pid: int) -> None:
        _check_name(name)
        record = self._before_attributes(node)
        if name not in record.attributes.xattrs and name not in (acl.ACCESS, acl.DEFAULT):
            raise failure(errno.ENODATA)
        self._set(node, record, _without(record.attributes, name), "removexattr", pid)

    def _try_out(self, xattrs: dict[bytes, bytes]) -> None:
        """Refuse now what the filesystem would refuse at commit."""
        if sum(len(name) + len(value) for name, value in xattrs.items()) <= _SURELY_FITS:
            return
        with self._trial() as fd:
            for index, (name, value) in enumerate(xattrs.items()):
                attributes.set_xattr(fd, b"user.%d" % index + name[6:], value)

    def _storable(self, moment: int) -> int:
        """Clamp now what the filesystem would clamp at commit."""
        if moment in _SURELY_KEPT:
            return moment
        with self._trial() as fd:
            attributes.set_times(fd, None, moment)
            return attributes.status(fd).st_mtime_ns

    @contextmanager
    def _trial(self) -> Iterator[int]:
        fd = self._contents.create(b"trial")
        try:
            yield fd
        finally:
            entries.close(fd)
            self._contents.delete(b"trial")

    def _before_attributes(self, node: Node) -> Object:
        self._parts.begin()
        if node.loaned:
            self._parts.loans.recall(node)  # The next write must undo a set mtime, or a setuid.
        return self._copy_up.fix_attributes(node)

    def _set(self, node: Node, record: Object, new: Attributes, op: str, pid: int) -> None:
        self._live.put(node, replace(record, attributes=new, ctime=time.time_ns()))
        if record.needs_lower:
            node.watched = False
        self._parts.finish(op, node.path(), pid)


def _check_name(name: bytes) -> None:
    if host.SYSTEM == "macos":  # It has no namespaces.
        if not 0 < len(name) <= _LONGEST_NAME_ON_MACOS:
            raise failure(errno.ENAMETOOLONG if name else errno.EINVAL)
        return
    if not name.startswith(_NAMESPACES) and name not in (acl.ACCESS, acl.DEFAULT):
        raise failure(errno.ENOTSUP)
    if name in _NAMESPACES:
        raise failure(errno.EINVAL)


def _without(was: Attributes, name: bytes) -> Attributes:
    return replace(was, xattrs={key: value for key, value in was.xattrs.items() if key != name})


def _powerless(was: Attributes) -> Attributes:
    return _without(was, _CAPABILITIES)


def _unprivileged(mode: int) -> int:
    """A setgid bit without group execution only asks for mandatory locking, and stays."""
    return mode & ~(stat.S_ISUID | (stat.S_ISGID if mode & stat.S_IXGRP else 0))
