"""What an object of the overlay looks like: its record, over what lower and its layer say."""

import os
import stat

from msgspec.structs import replace

from cowfs.disk import attributes
from cowfs.engine.nodes import Adjusted
from cowfs.engine.private.contents import Contents
from cowfs.engine.private.lower import Lower
from cowfs.engine.private.records import Attributes, Object
from cowfs.engine.private.state import Records
from cowfs.engine.trees import join
from cowfs.store.stamps import stamp_of

NEW_INODES = 1 << 56
"""The view's own objects are numbered from here, clear of the project's."""

_DIRECTORY_SIZE = 4096
_MOST_MISCOUNTS = 4096


class Appearance:
    def __init__(self, lower: Lower, contents: Contents) -> None:
        self._lower = lower
        self._contents = contents
        self._miscounts: dict[tuple[int, int, int], int] = {}

    def forget(self) -> None:
        """The entries have been given other bases."""
        self._miscounts.clear()

    def beneath(self, records: Records, object_id: int, record: Object) -> os.stat_result | None:
        """The status of what the project now has at an object's origin, if it is of that type."""
        if record.base is None:
            kept = self._contents.kept.get(object_id)
            return None if kept is None else attributes.status(kept)
        status = self._lower.status(self._lower.path(records, object_id))
        return status if status and stat.S_IFMT(status.st_mode) == record.kind else None

    def follows_lower(self, record: Object) -> bool:
        """Whether the project's changes of mode and owner show through."""
        unchanged = record.base is not None and record.attributes == record.base.attributes
        return unchanged and not record.strata and record.kind in (stat.S_IFREG, stat.S_IFDIR)

    def attributes(self, records: Records, object_id: int, record: Object) -> Attributes:
        status = self.beneath(records, object_id, record) if self.follows_lower(record) else None
        if status is None:
            return record.attributes
        path = self._lower.path(records, object_id)
        mode, xattrs = self._lower.true_modes.get(path, status.st_mode), self._lower.xattrs(path)
        return replace(
            record.attributes, mode=mode, uid=status.st_uid, gid=status.st_gid, xattrs=xattrs
        )

    def status(
        self, records: Records, object_id: int, record: Object, top: os.stat_result | None = None
    ) -> Adjusted | None:
        """None for a file whose content was the project's, and has been deleted there."""
        base, rights = record.base, record.attributes
        mode, uid, gid = rights.mode, rights.uid, rights.gid
        links = record.links + (base.links if base else 0)
        size, blocks = len(rights.target), 0
        atime = mtime = ctime = record.ctime
        below = None
        if record.is_directory or record.needs_lower:
            below = self.beneath(records, object_id, record)
        if below is not None:
            size, blocks = below.st_size, below.st_blocks
            atime, mtime = below.st_atime_ns, below.st_mtime_ns
            ctime = max(ctime, below.st_ctime_ns)
            if self.follows_lower(record):
                path = self._lower.path(records, object_id)
                mode = self._lower.true_modes.get(path, below.st_mode)
                uid, gid = below.st_uid, below.st_gid
        if record.is_directory:
            # Some filesystems give every directory one link.
            links = max(2, links) if below is None else below.st_nlink
            if below is not None and base is not None and below.st_nlink > 1:
                links += record.links
                if below.st_nlink != base.links:
                    links += self._miscount(records, object_id, below)
            size, blocks = (_DIRECTORY_SIZE, 8) if below is None else (size, blocks)
        elif record.strata:
            top = top or self._contents.top_status(object_id, record)
            size, atime, mtime = top.st_size, top.st_mtime_ns, top.st_mtime_ns
            ctime = max(record.ctime, top.st_ctime_ns)
            stratum = record.strata[-1]
            covered = self._contents.spans(stratum.epoch, object_id).total() if stratum.floor else 0
            beneath = (stratum.floor - covered + 511) // 512
            blocks = top.st_blocks + (min(beneath, blocks) if len(record.strata) == 1 else beneath)
        elif record.needs_lower and below is None:
            return None
        overtaken = below is not None and not record.strata and is_overtaken(record, below)
        if record.mtime is not None and not overtaken:
            mtime = record.mtime.ns
        atime = atime if record.atime is None else record.atime.ns
        inode = record.inode or (base.inode if base else 0)
        return Adjusted(
            inode, mode, max(0, links), uid, gid, rights.device, size, blocks, atime, mtime, ctime
        )

    def _miscount(self, records: Records, object_id: int, below: os.stat_result) -> int:
        """Corrects for subdirectories that the project made or removed under names that the
        overlay decides. Later entries start from what the project has, so this keeps."""
        key = (object_id, records.generation, below.st_ctime_ns)
        if key not in self._miscounts:
            if len(self._miscounts) >= _MOST_MISCOUNTS:
                self._miscounts.clear()
            path, count = self._lower.path(records, object_id), 0
            for name, entry in records.entries(object_id).items():
                status = self._lower.status(join(path, name))
                count += bool(entry.base and records.object(entry.base).is_directory)
                count -= bool(status and stat.S_ISDIR(status.st_mode))
            self._miscounts[key] = count
        return self._miscounts[key]


def is_overtaken(record: Object, below: os.stat_result) -> bool:
    """Whether the project has changed an object since the view did, which tools that cache by
    mtime must be able to see."""
    unmodified = record.base is not None and stamp_of(below).mtime == record.base.stamp.mtime
    return below.st_mtime_ns > record.ctime and not unmodified
