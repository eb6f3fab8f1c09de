"""Taking a snapshot. Only what has another stamp than in the one before is read."""

import errno
import stat

from msgspec.structs import replace

from cowfs.disk import attributes, entries
from cowfs.engine.git import contents
from cowfs.engine.git.project import Project
from cowfs.engine.git.snapshots import Entry, Piece, Snapshot, parent
from cowfs.engine.nodes import failure
from cowfs.engine.progress import Progress
from cowfs.engine.scanning.folder import GONE, Sight
from cowfs.engine.scanning.scan import outwait
from cowfs.store.stamps import time_of

_ATTEMPTS = 3
_CHANGING = (*GONE, errno.ENODATA, errno.ENXIO)
"""The object has gone, lost an xattr, or given way to a socket."""


def capture(
    project: Project, before: Snapshot, keep: contents.Keep, progress: Progress
) -> Snapshot:
    try:
        sights, unread = project.scan()
        found: dict[bytes, Entry] = {}
        for path, sight in sights.items():
            if (known := before.get(path)) and _vouches(sight, known) and path not in unread:
                found[path] = known
        changed = [path for path in sights if path not in found]
        outwait(sights[path] for path in changed)
        by_sight: dict[Sight, Entry] = {}
        for path in progress.over("reading", changed):
            sight = sights[path]
            # All names of a file must agree, whatever is written to it meanwhile.
            entry = by_sight.get(sight) or _read(project, path, sight, keep)
            if entry is None or (path and parent(path) not in found):
                continue
            found[path] = replace(entry, pieces=None, ctime=0) if path in unread else entry
            if entry.links > 1:
                by_sight[sight] = entry
    finally:
        project.release()
    if len(found) < len(sights):  # A directory that has just gone takes along what was known in it.
        for path in sights:
            if path and parent(path) not in found:
                found.pop(path, None)
    return Snapshot(found)


def _vouches(sight: Sight, entry: Entry) -> bool:
    return (
        entry.ctime != 0
        and (entry.ctime, entry.inode, entry.mode) == (sight.stamp.ctime, sight.inode, sight.mode)
        and not (entry.mtime.ns - sight.stamp.mtime) % (1 << 64)
        and (sight.is_directory or entry.size == sight.stamp.size or not entry.pieces)
    )


def _read(project: Project, path: bytes, sight: Sight, keep: contents.Keep) -> Entry | None:
    """None if it has gone since the scan. What has taken its place is read instead."""
    for _ in range(_ATTEMPTS):
        try:
            with project.opened(path, entries.LOCATE) as fd:
                if stat.S_IFMT(attributes.status(fd).st_mode) == sight.kind:
                    return _describe(project, path, fd, sight, keep)
        except OSError as error:
            if error.errno not in _CHANGING:
                raise
        again = project.sight(path)
        if again is None or again.is_directory or sight.is_directory:
            break
        sight = replace(again, stamp=replace(again.stamp, ctime=0))
    return None


def _describe(project: Project, path: bytes, fd: int, sight: Sight, keep: contents.Keep) -> Entry:
    status = attributes.status(fd)
    size, ctime = 0, sight.stamp.ctime
    pieces: tuple[Piece, ...] | None = ()
    if sight.kind == stat.S_IFLNK:
        target = entries.read_link(fd)
        size, pieces = len(target), (Piece(0, len(target), keep(target)),)
    elif sight.kind == stat.S_IFREG:
        size = status.st_size
        try:
            with project.opened(path, entries.READ) as file:
                if not stat.S_ISREG((status := attributes.status(file)).st_mode):
                    raise failure(errno.ENOENT)
                if project.is_being_written(file):
                    ctime = 0  # A write to a mapped page leaves no stamp.
                size, pieces = status.st_size, contents.cut(file, status.st_size, keep)
        except PermissionError:
            pieces, ctime = None, 0
    return Entry(
        sight.mode,
        sight.uid,
        sight.gid,
        time_of(status.st_mtime_ns),
        _xattrs(project, path, fd),
        size,
        status.st_rdev if sight.kind in (stat.S_IFCHR, stat.S_IFBLK) else 0,
        pieces,
        1 if sight.is_directory else sight.links,
        status.st_ino,
        entries.generation(fd),
        ctime,
    )


def _xattrs(project: Project, path: bytes, fd: int) -> tuple[tuple[bytes, bytes], ...]:
    try:
        return tuple(attributes.xattrs(fd).items())
    except PermissionError:
        return _xattrs(project, path, fd) if project.ease(path, stat.S_IRUSR) else ()
