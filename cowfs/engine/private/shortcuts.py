"""The two commonest mutations where nothing is unusual, without the general way's questions.

They leave the same records, which a test compares.
"""

import stat
import time

from msgspec.structs import replace

from cowfs.disk import attributes, entries
from cowfs.engine.nodes import Adjusted, Caller, Node
from cowfs.engine.operations import Named
from cowfs.engine.private import acl
from cowfs.engine.private.appearance import NEW_INODES
from cowfs.engine.private.parts import Parts
from cowfs.engine.private.records import Attributes, Base, Entry, Object, Place, Stratum
from cowfs.engine.trees import join
from cowfs.store.stamps import stamp_of, time_of


class Shortcuts:
    """Each has changed nothing if it returns None or False."""

    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._live = parts.live
        self._state = parts.state

    def create(
        self, directory: Node, name: bytes, path: bytes, mode: int, caller: Caller
    ) -> Named | None:
        """A regular file, under a free name in a directory that is the view's alone."""
        parts, live, state = self._parts, self._live, self._state
        if not directory.id or directory in live.ended or parts.conventions.needs_basis(path):
            return None
        holder = state.object(directory.id)
        rights = holder.attributes
        if holder.base or rights.mode & stat.S_ISGID or acl.DEFAULT in rights.xattrs:
            return None
        if len(name) > 255 or state.entry(directory.id, name) is not None:
            return None
        object_id, epoch = state.new_id(), parts.timeline.epoch
        fd = parts.contents.create(b"%d" % object_id)
        made, now, top = time_of(parts.clock.now()), time.time_ns(), attributes.status(fd)
        new, inode = (
            Attributes(mode & ~caller.umask, caller.uid, caller.gid),
            NEW_INODES + object_id,
        )
        places, strata = (Place(directory.id, name),), (Stratum(epoch, 0),)
        record = Object(new, 1, places, epoch, now, None, strata, made, None, inode)
        state.put_object(object_id, record)
        state.put_entry(directory.id, name, Entry(object_id, 0))
        state.put_object(directory.id, replace(holder, ctime=now, mtime=made))
        node = live.nodes.add(stat.S_IFREG, inode, 0, 0)
        live.own(node, object_id, record)
        live.nodes.place(node, directory, name)
        node.watched = True
        live.adopt_descriptor(node, fd)
        parts.finish("create", path, caller.pid)
        times = made.ns, top.st_mtime_ns, max(now, top.st_ctime_ns)
        return node, Adjusted(inode, new.mode, 1, new.uid, new.gid, 0, 0, top.st_blocks, *times)

    def unlink(self, directory: Node, name: bytes, path: bytes, found: Named, pid: int) -> bool:
        """The one name of a regular file of the project's, as the view last read it, if at all."""
        parts, live, state, (node, status) = self._parts, self._live, self._state, found
        is_plain = node.kind == stat.S_IFREG and status.st_nlink == 1 and not node.aliases
        if node.id or not is_plain or not directory.id or parts.conventions.has_rules(path):
            return False
        above = live.lower_path(directory)
        is_on_another_filesystem = node.inode >> 48
        if above is None or live.true_modes or is_on_another_filesystem:
            return False
        fd, place = live.fd(directory), Place(directory.id, name)
        rights = Attributes(status.st_mode, status.st_uid, status.st_gid)
        base = Base(place, node.inode, node.generation, 1, stamp_of(status), rights)
        inode = attributes.status(fd).st_ino
        if entries.has_xattrs(fd, name) or parts.seen.others(join(above, name), base, inode):
            return False
        parts.descriptors.close(node)
        object_id, now = state.new_id(), time.time_ns()
        record = Object(rights, -1, (), parts.timeline.epoch, now, base)
        state.put_object(object_id, record)
        state.put_entry(directory.id, name, Entry(0, object_id))
        live.own(node, object_id, record)
        mtime = time_of(parts.clock.now())
        live.put(directory, replace(live.record(directory), ctime=now, mtime=mtime))
        live.nodes.unplace(directory, name)
        parts.finish("unlink", path, pid)
        return True
