"""Making an object in the working copy that is like one of the view's."""

import errno
import stat
from collections.abc import Iterator
from contextlib import contextmanager

from cowfs.disk import attributes, entries
from cowfs.engine.copying import content
from cowfs.engine.copying.manifest import Known
from cowfs.engine.copying.sides import LABEL, Sides, inspect
from cowfs.engine.copying.staging import NEW
from cowfs.engine.nodes import PRIVILEGES, Node
from cowfs.engine.private.records import Attributes
from cowfs.engine.scanning.folder import sight_of

_NOT_HERE = (errno.EPERM, errno.EACCES, errno.ENOTSUP, errno.EINVAL)


class Maker:
    def __init__(self, sides: Sides) -> None:
        self._sides = sides
        self._clones = True

    def stage(self, staging: int, path: bytes, node: Node, rights: Attributes, mtime: int) -> Known:
        """A directory gets its attributes later, once all in it is there."""
        if node.kind == stat.S_IFREG:
            fd = self._copy(staging, content.of_node(self._sides.parts, node))
        else:
            entries.make(staging, NEW, node.kind | stat.S_IRWXU, rights.device, rights.target)
            fd = entries.open_entry(staging, NEW, entries.LOCATE)
        try:
            sight, digest = sight_of(attributes.status(fd)), None
            if node.kind == stat.S_IFREG and self._sides.wants_text(path, sight.stamp.size):
                digest = self._sides.keep_text(path, fd)
            found = inspect(fd, sight).attributes
            if not node.is_directory:
                found = dress(fd, found, rights, mtime)
            sight, generation = sight_of(attributes.status(fd)), entries.generation(fd)
            return Known(path, sight, generation, found, digest, busy=node.is_directory)
        finally:
            entries.close(fd)

    def _copy(self, staging: int, whole: content.Content) -> int:
        if self._clones and whole.fd >= 0:
            self._clones = entries.clone(whole.fd, staging, NEW)
            if self._clones:
                located = entries.open_entry(staging, NEW, entries.LOCATE)
                try:
                    attributes.set_mode(located, 0o600)
                finally:
                    entries.close(located)
                return entries.open_entry(staging, NEW, entries.READ)
        fd = entries.create(staging, NEW, 0o600)
        try:
            whole.copy_into(fd)
        except OSError:
            entries.close(fd)
            raise
        return fd


def dress(fd: int, was: Attributes, rights: Attributes, mtime: int) -> Attributes:
    """Set what this user and this filesystem can of the attributes, and return the outcome."""
    mode, is_link = rights.mode, stat.S_ISLNK(rights.mode)
    if (was.uid, was.gid) != (rights.uid, rights.gid):
        for uid in (rights.uid, was.uid):
            with _if_possible():
                attributes.set_owner(fd, uid, rights.gid)
                break
    xattrs = was.xattrs
    if xattrs != rights.xattrs:
        with _if_possible():
            if not is_link:
                attributes.set_mode(fd, stat.S_IRWXU)
        for name in xattrs.keys() - rights.xattrs.keys():
            with _if_possible():
                attributes.remove_xattr(fd, name)
        # An ACL sets the mode too, which may close the others to its owner.
        for name in sorted(rights.xattrs, reverse=True):
            with _if_possible():
                attributes.set_xattr(fd, name, rights.xattrs[name])
        present = set(attributes.xattr_names(fd)) - {LABEL}
        xattrs = {name: v for name, v in (xattrs | rights.xattrs).items() if name in present}
    status = attributes.status(fd)
    if (status.st_uid, status.st_gid) != (rights.uid, rights.gid) and stat.S_ISREG(mode):
        mode &= ~PRIVILEGES  # They would be those of another user.
    with _if_possible():
        if not is_link:
            attributes.set_mode(fd, mode)
    with _if_possible():
        attributes.set_times(fd, None, mtime)
    status = attributes.status(fd)
    return Attributes(status.st_mode, status.st_uid, status.st_gid, xattrs, was.target, was.device)


@contextmanager
def _if_possible() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in _NOT_HERE:
            raise
