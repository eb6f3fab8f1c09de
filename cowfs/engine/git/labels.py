"""Giving an object an entry's owner, xattrs, mode and mtime."""

import contextlib
import stat

from cowfs.disk import attributes
from cowfs.engine.git.snapshots import Entry

_OWNER = stat.S_IRUSR | stat.S_IWUSR


def apply(fd: int, entry: Entry) -> None:
    """In this order, since a new owner clears capabilities and setuid, and an ACL sets the mode.

    What only root or the owner may set is left as it is for anybody else, bar the mode.
    """
    status = attributes.status(fd)
    if (status.st_uid, status.st_gid) != (entry.uid, entry.gid):
        with contextlib.suppress(PermissionError):
            attributes.set_owner(fd, entry.uid, entry.gid)
    names, wanted = attributes.xattr_names(fd), dict(entry.xattrs)
    if (names or wanted) and status.st_mode & _OWNER != _OWNER:
        with contextlib.suppress(PermissionError):
            attributes.set_mode(fd, status.st_mode | _OWNER)
    for name in wanted.keys() | names:
        with contextlib.suppress(PermissionError):
            if name not in wanted:
                attributes.remove_xattr(fd, name)
            elif name not in names or attributes.get_xattr(fd, name) != wanted[name]:
                attributes.set_xattr(fd, name, wanted[name])
    if not stat.S_ISLNK(entry.mode) and attributes.status(fd).st_mode != entry.mode:
        attributes.set_mode(fd, entry.mode)
    if status.st_mtime_ns != entry.mtime.ns:
        with contextlib.suppress(PermissionError):
            attributes.set_times(fd, None, entry.mtime.ns)
