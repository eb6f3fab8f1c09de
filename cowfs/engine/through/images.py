"""Saving before-images: what a name or an object was when the epoch first changed it."""

import os
import stat

from msgspec.structs import replace

from cowfs.disk import attributes, data, entries
from cowfs.engine.nodes import READ, Node
from cowfs.engine.parts import CommonParts
from cowfs.engine.spans import Spans
from cowfs.engine.through.ledger import Ledger
from cowfs.engine.through.records import (
    EXTENTS,
    NAME_IMAGES,
    OBJECT_IMAGES,
    Attributes,
    Content,
    Name,
    NameImage,
    Object,
    ObjectImage,
)
from cowfs.engine.through.unflushed import Unflushed
from cowfs.store.stamps import stamp_of, time_of
from cowfs.store.table import three, two

SMALL = 1 << 20
"""Files up to this size are saved whole, and can be restored whatever happens to them outside."""
BLOCK = 4096


class Images:
    """Every record is only proposed, so that a failed mutation leaves none."""

    def __init__(self, parts: CommonParts, ledger: Ledger, unflushed: Unflushed) -> None:
        self._journal = parts.journal
        self._saved = parts.store.saved
        self._log = parts.log
        self._timeline = parts.timeline
        self._live = parts.live
        self._reserve = parts.reserve
        self._quota = parts.quota
        self._barriers = parts.barriers
        self._ledger = ledger
        self._unflushed = unflushed
        self._covered: dict[bytes, Spans] = {}
        self._epoch = 0
        self.rewinding = False
        self.retaining = True

    def forget(self) -> None:
        """Proposed records were reverted."""
        self._covered.clear()

    def save_name(self, directory: int, name: bytes, known: Name) -> None:
        key = two(self._timeline.epoch, directory) + name
        if self._journal.get(NAME_IMAGES, key) is None:
            image = NameImage(known.child, self._log.now, known.token)
            self._journal.propose(NAME_IMAGES, key, image)
            self._barriers.owe()

    def save_object(
        self, node: Node, status: os.stat_result, record: Object, *, with_attributes: bool
    ) -> ObjectImage | None:
        """Save the times, and if asked the attributes. None for an object that needs no image."""
        if record.born == self._timeline.epoch or not status.st_nlink:
            return None
        key = two(self._timeline.epoch, node.id)
        image = known = self._journal.get(OBJECT_IMAGES, key)
        if image is None:
            atime, mtime = time_of(status.st_atime_ns), time_of(status.st_mtime_ns)
            image = ObjectImage(self._log.now, record.token, atime, mtime)
        if with_attributes and image.attributes is None:
            image = replace(image, attributes=self._attributes(node, status))
        if image is not known:
            self._journal.propose(OBJECT_IMAGES, key, image, known)
            self._barriers.owe()
        return image

    def _attributes(self, node: Node, status: os.stat_result) -> Attributes:
        return Attributes(
            self._log.now,
            self._live.true_modes.get(node, status.st_mode),
            status.st_uid,
            status.st_gid,
            self.xattrs(node),
            entries.read_link(self._live.fd(node)) if node.kind == stat.S_IFLNK else b"",
            status.st_rdev,
        )

    def xattrs(self, node: Node) -> dict[bytes, bytes]:
        try:
            return attributes.xattrs(self._live.fd(node))
        except PermissionError:
            if not self._live.ease(node, stat.S_IRUSR):
                raise
            return attributes.xattrs(self._live.fd(node))

    def save_content(
        self, node: Node, status: os.stat_result, record: Object, ranges: list[range]
    ) -> int:
        """Save what these ranges hold. Returns the offset from which nothing more needs saving."""
        image = self.save_object(node, status, record, with_attributes=True)
        if image is None or not self.retaining:
            return 0
        if self._epoch != self._timeline.epoch:
            self._epoch = self._timeline.epoch
            self.forget()
        key = two(self._timeline.epoch, node.id)
        content = image.content
        if content is None:
            content = Content(status.st_size, status.st_blocks, record.token, whole=False)
            self._covered[key] = Spans()
        elif content.whole or content.token != record.token:
            return 0  # After an outside rewrite, no range of the old version is left to save.
        covered = self._coverage(key)
        if content.size <= SMALL:
            ranges = [range(content.size)]
        undisturbed = True
        for wanted in ranges:
            start = wanted.start // BLOCK * BLOCK
            for gap in covered.gaps(start, min(-(-wanted.stop // BLOCK) * BLOCK, content.size)):
                undisturbed &= self._copy(node, gap)
                covered.add(gap.start, gap.stop)
        safe_from = covered.covered_from(content.size)
        if not safe_from and (undisturbed or content.size <= SMALL):
            content = replace(content, whole=True)
            del self._covered[key]
        if content is not image.content:
            self._journal.propose(OBJECT_IMAGES, key, replace(image, content=content), image)
            self._barriers.owe()
            if not content.whole and record.outside_ctime:
                self._unflushed.original(node)
        return safe_from

    def _copy(self, node: Node, gap: range) -> bool:
        """Save one range. False if the file was changed outside meanwhile."""
        epoch = self._timeline.epoch
        fd = self._live.fd(node, READ)
        if not self.rewinding:
            size = sum(b - a for a, b, is_data in data.segments(fd, gap.start, gap.stop) if is_data)
            self._quota.charge(size)
            self._reserve.charge(size)
        self._barriers.owe()
        for extent in self._saved.save(epoch, fd, gap.start, gap.stop):
            self._journal.propose(EXTENTS, three(epoch, node.id, extent.start), extent)
        status = attributes.status(fd)
        if stamp_of(status) == self._ledger.require(node.id).stamp:
            return True
        self._log.tick()
        self._ledger.observe(node, status)
        return False

    def _coverage(self, key: bytes) -> Spans:
        if key not in self._covered:
            covered = self._covered[key] = Spans()
            for _, extent in self._journal.scan(EXTENTS, key, key + b"\xff"):
                covered.add(extent.start, extent.end)
        return self._covered[key]
