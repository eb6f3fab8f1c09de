"""Reading files, and describing them."""

import errno
import hashlib
import os
import stat
from collections.abc import Iterator

from msgspec.structs import replace

from cowfs.engine.nodes import Node, Status, failure
from cowfs.engine.trees import find, join
from cowfs.results import FileInfo, FileType
from cowfs.review import paths
from cowfs.review.tools.reach import Place, Reach

LARGEST_HASHED = 16 << 20

_TYPES: dict[int, FileType] = {
    stat.S_IFREG: "file",
    stat.S_IFDIR: "directory",
    stat.S_IFLNK: "symlink",
    stat.S_IFIFO: "fifo",
    stat.S_IFSOCK: "socket",
}


def read(reach: Reach, path: str, offset: int, length: int | None) -> bytes:
    with paths.explained("read", path):
        node = paths.require_file(reach.place(path).node)
        reach.require(node, os.R_OK)
        offset = min(offset, reach.engine.status(node).st_size)
        return paths.read_range(reach.using, node, offset, length)


def describe(reach: Reach, path: str, *, follow: bool) -> FileInfo:
    with paths.explained("find", path):
        place = reach.place(path, follow=follow)
        node = place.existing
        info = info_of(reach, place.path, node, reach.engine.status(node))
        is_readable = reach.may(node, os.R_OK) and reach.engine.allows("read", node)
        if info.type == "file" and is_readable:
            return replace(info, version=version_of(reach, place))
        return info


def listing(reach: Reach, path: str) -> list[FileInfo]:
    with paths.explained("list", path):
        place = reach.place(path)
        if not place.existing.is_directory:
            raise failure(errno.ENOTDIR)
        return [info_of(reach, *child) for child in children(reach, place.existing, place.path)]


def children(
    reach: Reach, directory: Node, path: bytes, start: bytes = b""
) -> Iterator[tuple[bytes, Node, Status]]:
    """By name, from `start` on. The names are read at once, and looked up as they are asked for."""
    reach.require(directory, os.R_OK)
    names = sorted(name for name in reach.engine.names(directory) if name >= start)
    looked_up = ((name, reach.engine.lookup(directory, name)) for name in names)
    return ((join(path, name), *found) for name, found in looked_up if found is not None)


def type_of(node: Node) -> FileType:
    return _TYPES.get(node.kind, "device")


def info_of(reach: Reach, path: bytes, node: Node, status: Status) -> FileInfo:
    is_link = node.kind == stat.S_IFLNK
    return FileInfo(
        path=os.fsdecode(path or b"."),
        type=type_of(node),
        size=status.st_size,
        mode=stat.S_IMODE(status.st_mode),
        mtime=status.st_mtime_ns / 1e9,
        target=os.fsdecode(reach.using.files.read_link(node)) if is_link else None,
    )


def version_of(reach: Reach, place: Place, content: bytes | None = None) -> str:
    """A hash of the bytes, since two edits can share a tick of the clock; of a large file, its
    stamp. The bytes come from the tree: a private view must not take this for a read, after which
    it would trust a write that rests on an earlier one."""
    if content is None or len(content) > LARGEST_HASHED:
        status = reach.engine.status(place.existing)
        if status.st_size > LARGEST_HASHED:
            return f"{status.st_size:x}-{status.st_mtime_ns:x}-{status.st_ctime_ns:x}"
        tree = reach.engine.tree()
        if (item := find(tree, place.path)) is None:
            raise failure(errno.ENOENT)
        content = tree.read(item, 0, item.size)
    return hashlib.sha256(content).hexdigest()[:32]
