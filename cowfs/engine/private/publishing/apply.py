"""Carrying out a publish's actions, as mutations that the publishing engine can take back."""

import contextlib
import errno
import os
import stat
from collections import defaultdict

from msgspec.structs import replace

from cowfs import host
from cowfs.disk import data, entries
from cowfs.engine.nodes import READ, Caller, Node, failure
from cowfs.engine.private.contents import CHUNK, LOWER
from cowfs.engine.private.parts import Parts
from cowfs.engine.private.publishing.actions import Actions, Arrival, Finish, Sighting, Update
from cowfs.engine.private.records import Attributes, Object
from cowfs.engine.through.engine import ThroughEngine
from cowfs.errors import ConflictError

_ENTER = stat.S_IWUSR | stat.S_IXUSR
_TEMPORARY = b".cowfs-publishing-%d"


class Applier:
    """Contents go first, while each file is still at its origin, where the view reads it."""

    def __init__(self, parts: Parts, project: ThroughEngine, pid: int) -> None:
        self._parts = parts
        self._state = parts.state
        self._contents = parts.contents
        self._project = project
        self._live = project.parts.live
        self._naming, self._files = project.naming, project.files
        self._pid = pid
        self._caller = Caller(pid, host.user(), host.group(), 0)
        self._nodes: dict[int, Node] = {}
        self._rewritten: set[Node] = set()
        self._temporaries = 0
        self.doing = b""
        """The path in hand, for an error to name."""
        self.in_place: list[tuple[Node, bytes]] = []
        """Files that got only their ranges, with the note that tells a fork so."""

    def apply(self, actions: Actions) -> None:
        self._open_directories(actions)
        links = self._links(
            {u.sighting.node for u in actions.updates if self._is_shared(u.sighting)}
        )
        for update in self._parts.progress.over("updating", actions.updates):
            self._update(update, links.get(update.sighting.node))
        self._nodes = {key: self._again(there) for key, there in actions.present.items()}
        for arrival in actions.arrivals:
            if arrival.source is not None:
                self._nodes[arrival.id] = self._again(arrival.source)
        moving = {i: a.source for i, a in enumerate(actions.arrivals) if a.source and a.moves}
        staged = {index: self._temporary() for index in moving}
        # No power cut may leave a file under a temporary name that the journal does not know.
        for index, source in moving.items():
            with self._project.barriers.rehearsing():
                self._stage(source, staged[index])
        for index, source in moving.items():
            self._stage(source, staged[index])
        for sighting in self._parts.progress.over("removing", actions.removals):
            self._remove(sighting)
        for index, arrival in enumerate(self._parts.progress.over("publishing", actions.arrivals)):
            if arrival.inside is None or arrival.inside.needed:
                self._arrive(arrival, staged.get(index))

    def finish(self, actions: Actions) -> None:
        for finish in reversed(actions.finishes):
            self._finish(finish)

    def _open_directories(self, actions: Actions) -> None:
        """The view may have worked in a read-only directory by a chmod. One that the project has
        closed since is the user's word, and stays closed."""
        for finish in actions.finishes:
            node, base = finish.spot.node, finish.record.base
            if node and base and self._project.status(node).st_mode == base.attributes.mode:
                self._live.ease(node, _ENTER)
        for sighting in actions.removals:
            if sighting.node.is_directory:
                self._live.ease(sighting.node, _ENTER)

    def _again(self, sighting: Sighting) -> Node:
        """The node under a name, provided that nobody else has changed it since the plan."""
        self.doing = sighting.directory.path(sighting.name) or sighting.name
        found = self._live.lookup(sighting.directory, sighting.name)
        if found is not None and found[0] in self._rewritten:
            return found[0]
        was = sighting.status
        if found is not None and found[0] is sighting.node:
            now = found[1]
            if found[0].is_directory or (now.st_size, now.st_mtime_ns) == (
                was.st_size,
                was.st_mtime_ns,
            ):
                return found[0]
        path, reason = os.fsdecode(self.doing), "changed in the project during the commit"
        raise ConflictError(
            f"{path} was {reason}", paths=[path], reasons={path: reason}, hint="commit again"
        )

    def _is_shared(self, sighting: Sighting) -> bool:
        return sighting.status.st_nlink - sighting.node.held > 1

    def _links(self, wanted: set[Node]) -> dict[Node, list[tuple[Node, bytes]]]:
        """The names of these files in the project. Only a walk can tell."""
        found: dict[Node, list[tuple[Node, bytes]]] = defaultdict(list)
        waiting = [self._project.root] if wanted else []
        while waiting:
            directory = waiting.pop()
            with contextlib.suppress(PermissionError):
                for name in self._live.names(directory):
                    node, _ = self._live.lookup(directory, name) or (None, None)
                    if node in wanted:
                        found[node].append((directory, name))
                    elif node is not None and node.is_directory:
                        waiting.append(node)
        return found

    def _update(self, update: Update, names: list[tuple[Node, bytes]] | None) -> None:
        node, record = self._again(update.sighting), update.record
        assert record.base is not None
        now = self._attributes_of(node)
        wanted = _three_way(record.base.attributes, record.attributes, now)
        mtime = self._mtime(update.id, record) if update.times else None
        if names is not None and len(names) < self._project.status(node).st_nlink:
            node = self._copy_of(node, names, now)  # A link leads outside, and must not see this.
            mtime = (
                update.sighting.status.st_mtime_ns if mtime is None and not update.write else mtime
            )
        elif update.write and self._parts.user and _is_newly_closed(record.base.attributes, now):
            raise failure(errno.EACCES)
        self._rewritten.add(node)
        if update.write:
            self._write(node, update.id, record, update.merged)
            if record.needs_lower:
                note = self._contents.note(update.id, record.strata[-1].epoch)
                self.in_place.append((node, note))
        self._dress(node, wanted, update.id, mtime)

    def _copy_of(self, node: Node, names: list[tuple[Node, bytes]], now: Attributes) -> Node:
        """Give the project's names for a file a copy of it."""
        directory, temporary = names[0][0], self._temporary()
        mtimes = {parent: self._live.status(parent).st_mtime_ns for parent, _ in names}
        size = self._live.status(node).st_size
        copy, _ = self._naming.make(
            directory,
            temporary,
            now.mode | 0o600,
            self._caller,
            target=now.target,
            device=now.device,
        )
        if node.kind == stat.S_IFREG:
            for start, end, is_data in list(data.segments(self._live.fd(node, READ), 0, size)):
                done = start if is_data else end
                while done < end:
                    done += self._files.copy(node, done, copy, done, end - done, self._pid) or end
            self._files.truncate(copy, size, self._pid)
        for parent, name in names:
            beside = self._temporary()
            self._naming.link(copy, parent, beside, self._pid)
            self._naming.rename(parent, beside, parent, name, 0, self._pid)
        self._naming.unlink(directory, temporary, self._pid)
        for parent, mtime in mtimes.items():
            with contextlib.suppress(PermissionError):
                self._files.set_times(parent, None, mtime, self._pid)
        return copy

    def _write(self, node: Node, object_id: int, record: Object, merged: bytes | None) -> None:
        """Make a file's content the view's. What the view takes from lower is there already."""
        before = self._live.status(node).st_size
        if merged is not None:
            self._put(node, 0, merged)
            self._files.truncate(node, len(merged), self._pid)
            return
        size = self._contents.top_status(object_id, record).st_size
        for run in self._contents.runs(object_id, record, 0, size):
            if run.epoch == LOWER:
                continue
            for part, is_data in self._contents.segments(
                self._state, object_id, record, run.start, run.end
            ):
                for start in range(part.start, part.end, CHUNK) if is_data else ():
                    end = min(start + CHUNK, part.end)
                    self._put(
                        node, start, self._contents.read(self._state, object_id, record, start, end)
                    )
                if not is_data and part.start < before:
                    length = (before if part.end == size else min(before, part.end)) - part.start
                    mode = data.PUNCH_HOLE | data.KEEP_SIZE
                    self._files.allocate(
                        node,
                        mode,
                        part.start,
                        length + (-before % 4096 if part.start + length == before else 0),
                        self._pid,
                    )
        if self._live.status(node).st_size != size:
            self._files.truncate(node, size, self._pid)

    def _put(self, node: Node, offset: int, content: bytes) -> None:
        done = 0
        while done < len(content):
            done += self._files.write(node, offset + done, memoryview(content)[done:], self._pid)

    def _temporary(self) -> bytes:
        self._temporaries += 1
        return _TEMPORARY % self._temporaries

    def _stage(self, source: Sighting, name: bytes) -> None:
        """Out of the way first, so that no order of renames can clash."""
        if source.node.is_directory:
            self._live.ease(source.node, stat.S_IWUSR)
        self._naming.rename(
            source.directory, source.name, self._project.root, name, entries.NOREPLACE, self._pid
        )

    def _remove(self, sighting: Sighting) -> None:
        if not self._again(sighting).is_directory:
            self._naming.unlink(sighting.directory, sighting.name, self._pid)
        elif not self._live.names(sighting.node):  # Else something came, or lost a conflict.
            self._naming.remove_directory(sighting.directory, sighting.name, self._pid)

    def _arrive(self, arrival: Arrival, staged: bytes | None) -> None:
        directory, name = arrival.spot.node, arrival.name
        assert directory is not None
        self._contents.release()
        replacing = arrival.replaces is not None
        if arrival.replaces is not None:
            if self._again(arrival.replaces) is self._nodes.get(arrival.id):
                # The project has this very link, and a rename onto it would do nothing.
                if staged is not None:
                    self._naming.unlink(self._project.root, staged, self._pid)
                return
            if arrival.record.is_directory:
                self._naming.unlink(directory, name, self._pid)
                replacing = False
        self.doing = directory.path(name) or name
        source, temporary = self._project.root, staged
        node = self._nodes.get(arrival.id)
        if temporary is None:
            # What replaces a file is made beside it, so that readers never see half of it.
            source, temporary = directory, self._temporary() if replacing else name
            if node is None:
                node = self._nodes[arrival.id] = self._make(arrival, directory, temporary)
                arrival.merged = None
            else:
                self._naming.link(node, directory, temporary, self._pid)
        assert node is not None
        if arrival.merged is not None:
            self._write(node, arrival.id, arrival.record, arrival.merged)
        if (source, temporary) != (directory, name):
            flags = 0 if replacing else entries.NOREPLACE
            self._naming.rename(source, temporary, directory, name, flags, self._pid)
        if arrival.inside is not None:
            arrival.inside.node = node

    def _make(self, arrival: Arrival, directory: Node, name: bytes) -> Node:
        wanted, record = arrival.attributes, arrival.record
        mode = wanted.mode | stat.S_IRWXU if record.is_directory else wanted.mode
        node, _ = self._naming.make(
            directory, name, mode, self._caller, device=wanted.device, target=wanted.target
        )
        if record.kind == stat.S_IFREG:
            self._write(node, arrival.id, record, arrival.merged)
        if not record.is_directory:
            mtime = self._mtime(arrival.id, record) if arrival.merged is None else None
            self._dress(node, wanted, arrival.id, mtime)
        return node

    def _finish(self, finish: Finish) -> None:
        node, record = finish.spot.node, finish.record
        if node is None:
            return
        self.doing = finish.spot.path or b"."
        wanted = record.attributes
        if not finish.made:
            now = self._attributes_of(node)
            wanted = _three_way(record.base.attributes, wanted, now) if record.base else now
        self._dress(node, wanted, finish.spot.id, finish.mtime)

    def _mtime(self, object_id: int, record: Object) -> int:
        if record.mtime is not None:
            return record.mtime.ns
        return self._contents.top_status(object_id, record).st_mtime_ns

    def _attributes_of(self, node: Node) -> Attributes:
        status = self._project.status(node)
        target = self._files.read_link(node) if node.kind == stat.S_IFLNK else b""
        xattrs = self._project.parts.images.xattrs(node)
        return Attributes(
            status.st_mode, status.st_uid, status.st_gid, xattrs, target, status.st_rdev
        )

    def _dress(self, node: Node, wanted: Attributes, object_id: int, mtime: int | None) -> None:
        self._files.dress(node, wanted.mode, (wanted.uid, wanted.gid), wanted.xattrs, self._pid)
        if mtime is not None and self._live.status(node).st_mtime_ns != mtime:
            atime = self._state.object(object_id).atime
            with contextlib.suppress(PermissionError):  # Only an owner may set times.
                self._files.set_times(node, atime.ns if atime else None, mtime, self._pid)


def _three_way(base: Attributes, ours: Attributes, theirs: Attributes) -> Attributes:
    """The project's attributes, with what the view changed of them."""
    xattrs = dict(theirs.xattrs)
    for name in base.xattrs.keys() - ours.xattrs.keys():
        xattrs.pop(name, None)
    xattrs.update({k: v for k, v in ours.xattrs.items() if base.xattrs.get(k) != v})
    return replace(
        theirs,
        mode=theirs.mode if ours.mode == base.mode else ours.mode,
        uid=theirs.uid if ours.uid == base.uid else ours.uid,
        gid=theirs.gid if ours.gid == base.gid else ours.gid,
        xattrs=xattrs,
    )


def _is_newly_closed(base: Attributes, now: Attributes) -> bool:
    return bool(base.mode & stat.S_IWUSR and not now.mode & stat.S_IWUSR)
