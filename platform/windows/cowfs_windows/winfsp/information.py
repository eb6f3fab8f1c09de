"""An object's attributes and times in Windows's terms, as the disk layer keeps them: read-only is a
file's mode, and the other attributes are one xattr."""

import stat

from cowfs.disk.attributes import Moment
from cowfs.engine.bypath import Paths
from cowfs.engine.nodes import Node, Status

Information = dict[str, int]
"""With winfspy's keys."""

UNCHANGED = 0xFFFFFFFF
SECTOR, SECTORS_PER_UNIT = 512, 8

_FLAGS = b"user.windows.attributes"
_KEPT = (
    stat.FILE_ATTRIBUTE_HIDDEN
    | stat.FILE_ATTRIBUTE_SYSTEM
    | stat.FILE_ATTRIBUTE_NOT_CONTENT_INDEXED
)
_EPOCH = 116_444_736_000_000_000
_UNIT = SECTOR * SECTORS_PER_UNIT


def of(paths: Paths, node: Node, status: Status) -> Information:
    size = 0 if node.is_directory else status.st_size
    if node.kind == stat.S_IFLNK:
        size = len(paths.files.read_link(node))
    return {
        "file_attributes": attributes_of(paths, node, status),
        "file_size": size,
        "allocation_size": size + -size % _UNIT,
        # No tree keeps the time of birth.
        "creation_time": filetime(min(status.st_mtime_ns, status.st_ctime_ns)),
        "last_access_time": filetime(status.st_atime_ns),
        "last_write_time": filetime(status.st_mtime_ns),
        "change_time": filetime(status.st_ctime_ns),
        "index_number": status.st_ino & ((1 << 64) - 1),
    }


def attributes_of(paths: Paths, node: Node, status: Status) -> int:
    if node.is_directory:
        return stat.FILE_ATTRIBUTE_DIRECTORY | _flags(paths, node)
    if node.kind != stat.S_IFREG:
        return stat.FILE_ATTRIBUTE_ARCHIVE
    read_only = 0 if status.st_mode & stat.S_IWUSR else stat.FILE_ATTRIBUTE_READONLY
    return stat.FILE_ATTRIBUTE_ARCHIVE | read_only | _flags(paths, node)


def set_attributes(paths: Paths, node: Node, attributes: int, pid: int) -> None:
    """Only what differs, so that setting them as they are is no pending change."""
    if node.kind not in (stat.S_IFREG, stat.S_IFDIR):
        return
    read_only = attributes & stat.FILE_ATTRIBUTE_READONLY
    flags = attributes & _KEPT | (read_only if node.is_directory else 0)
    if flags != _flags(paths, node):
        if flags:
            paths.files.set_xattr(node, _FLAGS, b"%d" % flags, 0, pid)
        else:
            paths.files.remove_xattr(node, _FLAGS, pid)
    mode = stat.S_IMODE(paths.engine.status(node).st_mode)
    if not node.is_directory and bool(read_only) == bool(mode & stat.S_IWUSR):
        paths.files.set_mode(node, mode & ~0o222 if read_only else mode | stat.S_IWUSR, pid)


def filetime(nanoseconds: int) -> int:
    return max(0, nanoseconds // 100 + _EPOCH)


def moment(ticks: int) -> Moment:
    """0 leaves a time as it is. So do -1 and -2, which only switch its automatic updates."""
    return (ticks - _EPOCH) * 100 if 0 < ticks < 1 << 63 else None


def _flags(paths: Paths, node: Node) -> int:
    try:
        is_set = _FLAGS in paths.files.xattr_names(node)
        value = paths.files.get_xattr(node, _FLAGS) if is_set else b""
    except PermissionError:
        return 0  # A file that the rules hide still has a size and times.
    return int(value) & (_KEPT | stat.FILE_ATTRIBUTE_READONLY) if value.isdigit() else 0
