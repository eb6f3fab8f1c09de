"""The two sides that are kept alike: the working copy, and the view."""

import os
import stat

from msgspec import Struct

from cowfs.disk import attributes, data, entries
from cowfs.engine.copying import content
from cowfs.engine.copying.manifest import Known, Manifest
from cowfs.engine.copying.texts import Texts
from cowfs.engine.nodes import Node, Status
from cowfs.engine.private.contents import SMALL
from cowfs.engine.private.engine import PrivateEngine
from cowfs.engine.private.records import Attributes
from cowfs.engine.scanning.folder import Folder, Sight, sight_of

NOBODY = 0
"""The pid in the log: a scan cannot tell who made a change."""
LABEL = b"security.selinux"
"""It belongs to the place where a file lies, and travels neither way."""


class Inspected(Struct, frozen=True):
    attributes: Attributes
    mtime: int
    generation: int


class Sides:
    def __init__(
        self, engine: PrivateEngine, folder: Folder, manifest: Manifest, staging: bytes
    ) -> None:
        self.engine = engine
        self.parts = engine.parts
        self.folder, self.opened = folder, folder.opened
        self.manifest = manifest
        self.texts = Texts(engine.store)
        self.staging = staging
        """The name, in the copy's root, of the directory in which the write-back makes things."""

    def inspect(self, path: bytes, sight: Sight) -> Inspected | None:
        """All else about an object of the copy. None if it has given way to another kind."""
        with self.opened(path, entries.LOCATE) as fd:
            if stat.S_IFMT(attributes.status(fd).st_mode) != sight.kind:
                return None
            try:
                return inspect(fd, sight)
            except PermissionError:
                if not self.folder.ease(path, stat.S_IRUSR):
                    raise
                return inspect(fd, sight)

    def digest_in_copy(self, path: bytes) -> bytes:
        with self.opened(path, entries.READ) as fd:
            return content.of_file(fd).digest()

    def wants_text(self, path: bytes, size: int) -> bool:
        return size <= SMALL or self.parts.conventions.needs_basis(path)

    def keep_text(self, path: bytes, fd: int) -> bytes:
        """Returns the digest of a file that nobody else writes."""
        whole = content.of_file(fd)
        digest = whole.digest()
        if self.wants_text(path, whole.size):
            text = data.read(fd, 0, whole.size)
            if b"\0" not in text or self.parts.conventions.needs_basis(path):
                self.texts.keep(digest, text)
        return digest

    def attributes_in_view(self, node: Node, status: Status) -> Attributes:
        files, is_link = self.engine.files, node.kind == stat.S_IFLNK
        names = [name for name in files.xattr_names(node) if name != LABEL]
        if names and not node.id:
            self.parts.live.ease(node, stat.S_IRUSR)
        return Attributes(
            status.st_mode,
            status.st_uid,
            status.st_gid,
            {name: files.get_xattr(node, name) for name in names},
            files.read_link(node) if is_link else b"",
            status.st_rdev,
        )

    def origin_of(self, node: Node) -> os.stat_result | None:
        """The status of the project's object, if the view takes all of its content from that."""
        live = self.parts.live
        if node.id and live.record(node).strata:
            return None
        path = live.lower_path(node)
        return None if path is None else self.parts.lower.status(path)

    def has_same_content(self, known: Known, node: Node) -> bool:
        """Whether the view's file has what the copy's had. False if that cannot be told."""
        origin = self.origin_of(node)
        if origin is not None and sight_of(origin) == known.origin:
            return True
        mine = content.of_node(self.parts, node)
        # It may have grown between the scan and the reading.
        sizes = {sight.stamp.size for sight in (known.sight, known.shown) if sight}
        return mine.size in sizes and mine.digest() == known.digest


def inspect(fd: int, sight: Sight) -> Inspected:
    status = attributes.status(fd)
    xattrs = {name: value for name, value in attributes.xattrs(fd).items() if name != LABEL}
    target = entries.read_link(fd) if sight.kind == stat.S_IFLNK else b""
    found = Attributes(sight.mode, sight.uid, sight.gid, xattrs, target, status.st_rdev)
    return Inspected(found, status.st_mtime_ns, entries.generation(fd))
