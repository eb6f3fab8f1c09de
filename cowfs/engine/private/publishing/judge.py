"""Comparing the view's version of a file, the project's, and the base that they share."""

import enum
import stat
from dataclasses import dataclass

from cowfs.engine.nodes import Node
from cowfs.engine.private.contents import CHUNK, SMALL
from cowfs.engine.private.parts import Parts
from cowfs.engine.private.publishing import reasons
from cowfs.engine.private.publishing.actions import Sighting
from cowfs.engine.private.records import MARKED, Object
from cowfs.engine.through.engine import ThroughEngine
from cowfs.store.table import one

LARGEST_MERGE = 8 * SMALL


class Outcome(enum.Enum):
    OURS = enum.auto()
    THEIRS = enum.auto()
    """The project's already has all that the view's has to give."""
    MERGED = enum.auto()
    CONFLICT = enum.auto()


@dataclass(frozen=True, slots=True)
class Verdict:
    outcome: Outcome
    reason: str = ""
    text: bytes | None = None


class Judge:
    def __init__(self, parts: Parts, project: ThroughEngine) -> None:
        self._parts = parts
        self._state = parts.state
        self._contents = parts.contents
        self._project = project
        self._marked = bool(parts.journal.get(MARKED, one(parts.state.generation)))

    def sight(self, directory: Node | None, name: bytes) -> Sighting | None:
        found = directory and self._project.parts.live.lookup(directory, name)
        return Sighting(directory, name, *found) if directory and found else None

    def is_changed(self, object_id: int, record: Object, theirs: Sighting) -> bool:
        """Whether the project's content is no longer the base of `record`."""
        base = record.base
        if base is None or theirs.node.kind != record.kind:
            return True
        if record.kind == stat.S_IFLNK:
            return self._project.files.read_link(theirs.node) != base.attributes.target
        if record.kind != stat.S_IFREG:
            return False
        saved = self._contents.saved_base(object_id, base)
        if saved is not None:
            return len(saved) != theirs.status.st_size or saved != self.read(theirs)
        return not self._contents.fits(object_id, record, theirs.status)

    def is_stale(self, record: Object, path: bytes) -> bool:
        # Git reads what it replaces under a lock of its own, and has rules of its own.
        return bool(record.base and record.base.stale) and not self._parts.conventions.has_rules(
            path
        )

    def is_written(self, object_id: int, record: Object) -> bool:
        """Whether the view's content differs from its own base, as a renamed file's does not."""
        if not record.strata or record.base is None:
            return bool(record.strata)
        if record.base.inherited == record.strata[-1].epoch:
            return False
        saved = self._contents.saved_base(object_id, record.base)
        top = self._contents.top_status(object_id, record)
        # With no time of its own yet, the stratum is only a copy.
        if saved is None or top.st_size != len(saved) or record.mtime is None:
            return True
        return saved != self.content(object_id, record) or top.st_blocks * 512 < top.st_size

    def differs(self, object_id: int, record: Object) -> bool:
        """Whether the view changed more about one of the project's objects than its entries."""
        base = record.base
        if base is None or record.attributes != base.attributes:
            return True
        if record.is_directory:
            return False
        timed = record.mtime is not None and record.mtime.ns % (1 << 64) != base.stamp.mtime
        return timed or self.is_written(object_id, record)

    def has_lost_companion(self, record: Object, directory: Node, others: list[bytes]) -> bool:
        """Whether the project has changed a file that is only valid together with this one."""
        made = record.atime.ns if record.base is None and record.atime else 0
        since = max(made, self._parts.timeline.baseline.time)
        found = (self.sight(directory, other) for other in others)
        return any(f and f.status.st_size and f.status.st_mtime_ns > since for f in found)

    def has_markers(self, object_id: int, record: Object) -> bool:
        if not self._marked or not record.strata or record.needs_lower:
            return False
        size = min(self._contents.top_status(object_id, record).st_size, 3 * LARGEST_MERGE)
        content = self._contents.read(self._state, object_id, record, 0, size)
        return self._parts.conventions.has_markers(content)

    def content(self, object_id: int, record: Object) -> bytes | None:
        """None unless it is a regular file that is small enough to merge."""
        status = self._parts.live.appearance.status(self._state, object_id, record)
        if status is None or record.kind != stat.S_IFREG or status.st_size > LARGEST_MERGE:
            return None
        return self._contents.read(self._state, object_id, record, 0, status.st_size)

    def is_identical(self, object_id: int, record: Object, theirs: Sighting) -> bool:
        if theirs.node.kind != record.kind:
            return False
        if record.kind == stat.S_IFLNK:
            return self._project.files.read_link(theirs.node) == record.attributes.target
        if record.kind != stat.S_IFREG:
            return True
        status, size = (
            self._parts.live.appearance.status(self._state, object_id, record),
            theirs.status.st_size,
        )
        try:
            return (
                status is not None
                and status.st_size == size
                and all(
                    self._contents.read(
                        self._state, object_id, record, start, min(start + CHUNK, size)
                    )
                    == self._project.files.read(theirs.node, start, CHUNK)
                    for start in range(0, size, CHUNK)
                )
            )
        except OSError:
            return False

    def weigh(self, path: bytes, object_id: int, base_id: int, theirs: Sighting) -> Verdict:
        """For a file that would take the place of the project's. A base of 0 is none."""
        record = self._state.object(object_id)
        was = self._state.object(base_id) if base_id else None
        changed = was is None or self.is_changed(base_id, was, theirs)
        stale = was is not None and self.is_stale(was, path)
        if not changed and not stale:
            return Verdict(Outcome.OURS)
        if self.is_identical(object_id, record, theirs):
            return Verdict(Outcome.THEIRS)
        if record.kind != theirs.node.kind:
            return Verdict(Outcome.CONFLICT, reasons.TYPES)
        if object_id == base_id and record.needs_lower and changed:
            return Verdict(Outcome.CONFLICT, reasons.BROKEN)
        base = (
            self._contents.saved_base(base_id, was.base) if was and was.base and not stale else None
        )
        ours = self.content(object_id, record)
        if ours is not None and ours == base:
            return Verdict(Outcome.THEIRS)
        merge = None
        if ours is not None and theirs.status.st_size <= LARGEST_MERGE:
            merge = self._parts.conventions.merge(base, ours, self.read(theirs))
        text, clean = merge or (None, False)
        if clean:
            return Verdict(Outcome.MERGED, text=text)
        reason = (
            reasons.BOTH_ADDED if was is None else reasons.STALE if stale else reasons.UNMERGEABLE
        )
        if base is not None:
            reason = reasons.BINARY if merge is None else reasons.OVERLAP
        return Verdict(Outcome.CONFLICT, reason, text)

    def read(self, theirs: Sighting) -> bytes:
        return self._project.files.read(theirs.node, 0, theirs.status.st_size + 1)
