"""Taking lower's objects into the overlay: their attributes at first, their bytes when written."""

import errno
import os
import stat
import zlib

from msgspec.structs import replace

from cowfs.disk import attributes, data, entries
from cowfs.engine.nodes import WRITE, Node, failure
from cowfs.engine.private.contents import LOWER, SMALL
from cowfs.engine.private.integrity import ALTERED
from cowfs.engine.private.parts import Parts
from cowfs.engine.private.records import (
    ROOT_ID,
    Attributes,
    Base,
    Entry,
    Object,
    Place,
    Stratum,
)
from cowfs.engine.private.seen import is_same
from cowfs.engine.trees import join
from cowfs.store.stamps import stamp_of, time_of


class CopyUp:
    """Nothing here changes what the view shows, so a mutation may still fail afterwards."""

    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._live = parts.live
        self._state = parts.state
        self._lower = parts.lower
        self._contents = parts.contents

    def start_generation(self) -> None:
        self._state.generation = self._parts.timeline.baseline.epoch
        if self._state.get(ROOT_ID) is None:
            base = self.snapshot(Place(0, b""), b"")
            assert base is not None
            self._state.put_object(ROOT_ID, Object(base.attributes, 0, (), 0, 0, base))

    def enrol(self, node: Node) -> Object:
        """The node's record, made if need be, with those of the directories above it."""
        if not node.id:
            self._enter_with_ancestors(node)
        record = self._live.record(node)
        if record.base is not None and record.base.links > 1 and not node.is_directory:
            self._enter_links(node)
        return record

    def _enter_links(self, node: Node) -> None:
        """Each name that a file is changed through must lead to it, whatever becomes of the
        first one in the project."""
        for directory, name in node.places():
            if directory.path() is not None:
                self.enrol(directory)
                if self._state.entry(directory.id, name) is None:
                    self._state.put_entry(directory.id, name, Entry(node.id, node.id))

    def _enter_with_ancestors(self, node: Node) -> None:
        if self._live.confirm(node) is None or node.parent is None:
            raise failure(errno.ESTALE)
        unentered = []
        for each in node.lineage():
            if each.id:
                break
            unentered.append(each)
        for each in reversed(unentered):
            self._enter(each)

    def _enter(self, node: Node) -> None:
        path = self._live.lower_path(node)
        base = None
        if node.parent is not None and path is not None:
            base = self.snapshot(Place(node.parent.id, node.name), path)
        if base is None or stat.S_IFMT(base.attributes.mode) != node.kind:
            raise failure(errno.ESTALE)
        if not node.is_directory:
            self._parts.descriptors.close(node)
        object_id, record = self.add_base(base)
        self._state.put_entry(base.origin.directory, node.name, Entry(object_id, object_id))
        if base.links > 1 and not node.is_directory:
            self._state.put_inode(node.inode, object_id)
        self._live.own(node, object_id, record)

    def adopt_lower(self, directory: Node) -> bytes | None:
        """Let a directory that both sides made show the project's too. Returns its lower path."""
        unrooted = []
        for each in directory.lineage():
            if self._live.record(each).base is not None:
                break
            unrooted.append(each)
        for each in reversed(unrooted):
            assert each.parent is not None
            place = Place(each.parent.id, each.name)
            base = self.snapshot(place, join(self._live.lower_path(each.parent) or b"", each.name))
            entry = self._state.entry(place.directory, place.name)
            if (
                base is None
                or not stat.S_ISDIR(base.attributes.mode)
                or entry is None
                or entry.base
            ):
                return None
            record = self._live.record(each)
            self._live.put(each, replace(record, base=base, links=record.links - 2))
            self._state.put_entry(place.directory, place.name, Entry(each.id, each.id))
            self._live.watch(each)
            self._parts.caches.stale_content(each)
            for name in self._live.names(each):
                self._parts.caches.stale_entry(each, name)
        return self._live.lower_path(directory)

    def add_base(self, base: Base) -> tuple[int, Object]:
        """A record that so far only stands for what lower has."""
        object_id = self._state.new_id()
        record = Object(base.attributes, 0, (base.origin,), self._parts.timeline.epoch, 0, base)
        if record.kind not in (stat.S_IFREG, stat.S_IFDIR):
            record = replace(record, ctime=base.stamp.ctime, mtime=time_of(base.stamp.mtime))
        self._state.put_object(object_id, record)
        return object_id, record

    def snapshot(self, origin: Place, path: bytes) -> Base | None:
        if self._lower.status(path) is None:
            return None
        xattrs = self._lower.xattrs(path)
        fd = self._lower.open(path, entries.LOCATE)
        status = attributes.status(fd)
        found = Attributes(
            self._lower.true_modes.get(path, status.st_mode),
            status.st_uid,
            status.st_gid,
            xattrs,
            entries.read_link(fd) if stat.S_ISLNK(status.st_mode) else b"",
            status.st_rdev,
        )
        stamp = stamp_of(status)
        return Base(origin, status.st_ino, entries.generation(fd), status.st_nlink, stamp, found)

    def fix_attributes(self, node: Node) -> Object:
        """The record, ready for a change of attributes: it stops following lower's."""
        record = self.enrol(node)
        now = self._live.appearance.attributes(self._state, node.id, record)
        if record.base is not None and now != record.attributes:
            record = replace(record, attributes=now, base=replace(record.base, attributes=now))
        return record

    def fix_base(self, node: Node, *, save: bool) -> Object:
        """The file is about to be changed or removed, so the version that it has now is its base.
        With `save`, keep a copy for merging."""
        record = self.enrol(node)
        if record.base is None or record.strata or record.kind != stat.S_IFREG:
            return record
        if record.base.links + record.links <= 0:
            return record  # Deleted, and written through a descriptor: its base is settled.
        record = self.rebased(node.id, self.fix_attributes(node), save=save)
        self._live.put(node, record)
        return record

    def rebased(self, object_id: int, record: Object, *, save: bool) -> Object:
        """The record with what lower now has as its base, as far as content goes."""
        assert record.base is not None
        path = self._lower.path(self._state, object_id)
        status = self._lower.status(path)
        if status is None or not stat.S_ISREG(status.st_mode):
            raise failure(errno.ESTALE)
        base = record.base
        if (status.st_ino, stamp_of(status)) != (base.inode, base.stamp):
            fresh = self.snapshot(base.origin, path) or base
            base = replace(fresh, attributes=base.attributes)
        ruled = self._parts.conventions.needs_basis(path)
        others = self._parts.seen.others(path, base)
        content = None
        if (ruled or status.st_size <= SMALL) and (ruled or save or others):
            content = self._read_lower(path, status)
        if content and (ruled or save) and not base.saved:
            base = self.save(object_id, base, content)
        stale = bool(others) and not any(is_same(seen, base, content) for seen in others)
        return replace(record, base=replace(base, stale=stale))

    def _read_lower(self, path: bytes, status: os.stat_result) -> bytes | None:
        try:
            content = data.read(self._lower.open(path, entries.READ), 0, status.st_size)
        except PermissionError:
            return None
        return content if len(content) == status.st_size else None

    def save(self, object_id: int, base: Base, content: bytes) -> Base:
        self._parts.quota.charge(len(content))
        fd = self._contents.create(b"%d.base" % object_id)
        try:
            data.write(fd, 0, content)
        finally:
            entries.close(fd)
        return replace(base, saved=self._parts.timeline.epoch, checksum=zlib.crc32(content))

    def save_late(self, object_id: int) -> None:
        """A deleted file's name is being filled again, so there may be a merge after all."""
        record = self._state.object(object_id)
        base = record.base
        if base is None or base.saved or record.kind != stat.S_IFREG or base.stamp.size > SMALL:
            return
        path = self._lower.path(self._state, object_id)
        status = self._lower.status(path)
        unchanged = status is not None and self._contents.is_unchanged(base, status)
        if status and unchanged and (content := self._read_lower(path, status)):
            base = self.save(object_id, base, content)
            self._state.put_object(object_id, replace(record, base=base))

    def writable(self, node: Node, keep: int | None = None) -> Object:
        """Give a file a stratum in this epoch. Only its first `keep` bytes are of interest."""
        epoch = self._parts.timeline.epoch
        record = self.fix_base(node, save=True)
        if record.strata and record.strata[-1].epoch == epoch:
            return self._mend_floor(node, record)
        status = self._live.stat(node)
        size = status.st_size if keep is None else min(keep, status.st_size)
        if 0 < size <= SMALL:
            self._parts.quota.charge(size)
            self._refuse_damaged(node, record)
        fd = self._contents.create(b"%d" % node.id)
        try:
            if size <= SMALL:
                self._fill(fd, node, record, size)
                strata: tuple[Stratum, ...] = (Stratum(epoch, 0),)
            else:
                data.truncate(fd, size)
                strata = (*record.strata, Stratum(epoch, size))
        except OSError:
            entries.close(fd)
            self._contents.delete(b"%d" % node.id)
            raise
        atime, mtime = time_of(status.st_atime_ns), time_of(status.st_mtime_ns)
        record = replace(record, strata=strata, atime=atime, mtime=mtime)
        self._live.put(node, record)
        self._live.adopt_descriptor(node, fd)
        node.watched = not record.needs_lower
        return record

    def _refuse_damaged(self, node: Node, record: Object) -> None:
        """The copy would get a good seal of its own."""
        for stratum in record.strata:
            if self._parts.integrity.complaint(stratum.epoch, b"%d" % node.id) == ALTERED:
                raise failure(errno.EIO)

    def _fill(self, fd: int, node: Node, record: Object, size: int) -> None:
        if record.is_whole and node.fd >= 0 and node in self._live.ended:
            data.write(fd, 0, data.read(node.fd, 0, size))  # Its layer may be gone.
            return
        self._contents.copy_into(fd, self._state, node.id, record, size)
        if size and not record.strata and record.base is not None:
            source = self._contents.source(self._state, node.id, record, LOWER)
            if not self._contents.is_unchanged(record.base, attributes.status(source)):
                raise failure(errno.ESTALE)  # The copy may be half of one version, half of another.

    def _mend_floor(self, node: Node, record: Object) -> Object:
        """After a truncation, or a kill in the middle of one."""
        top = record.strata[-1]
        if top.floor:
            size = attributes.status(self._live.fd(node, WRITE)).st_size
            if size < top.floor:
                below = record.strata[:-1] if size else ()
                record = replace(record, strata=(*below, Stratum(top.epoch, size)))
                self._live.put(node, record)
        return record
