"""The deleted files that the store holds: their seals, and those that it has no record of."""

import contextlib
import stat
from collections.abc import Iterator

from cowfs.disk import data, entries
from cowfs.engine.nodes import Node
from cowfs.engine.through.parts import Parts
from cowfs.engine.through.records import HOLDS
from cowfs.store.seals import SEALS, seal_of
from cowfs.store.table import number, one

UNCLAIMED = b"unclaimed"


def sealing(parts: Parts) -> Iterator[None]:
    """Seal each held file that nobody can reach any more."""
    for key, _ in parts.journal.scan(HOLDS, one(parts.timeline.baseline.epoch)):
        if parts.timeline.is_live(number(key)) and parts.journal.get(SEALS, key) is None:
            with contextlib.suppress(PermissionError):
                _seal(parts, key, number(key, 1))
        yield


def _seal(parts: Parts, key: bytes, object_id: int) -> None:
    node, status = parts.live.in_store(object_id) or (None, None)
    if node is None or status is None or node.kind != stat.S_IFREG:
        return
    record = parts.ledger.require(object_id)
    unchanged = (status.st_size, status.st_ctime_ns) == (record.stamp.size, record.stamp.ctime)
    if node.lookups or status.st_nlink > 1 or not unchanged:
        return
    parts.descriptors.close(node)
    with _reading(parts, object_id) as fd:
        if not data.has_writers(fd):
            parts.journal.put(SEALS, key, seal_of(fd))


def is_damaged(parts: Parts, node: Node) -> bool:
    needed_by = parts.ledger.require(node.id).needed_by
    if not node.held or not needed_by or parts.live.status(node).st_nlink > 1:
        return False
    seal = parts.journal.get(SEALS, one(needed_by[-1]) + one(node.id))
    if seal is None:
        return False
    with _reading(parts, node.id) as fd:
        return not seal.fits(fd)


@contextlib.contextmanager
def _reading(parts: Parts, object_id: int) -> Iterator[int]:
    fd = entries.open_entry(parts.store.held, b"%d" % object_id, entries.READ)
    try:
        yield fd
    finally:
        entries.close(fd)


def set_aside_unclaimed(parts: Parts) -> None:
    """After a power cut in fast mode, a held file that has lost its record is the only copy of
    something deleted, and its id will be given out again."""
    store = parts.store
    claimed = {b"%d" % number(key, 1) for key, _ in parts.journal.scan(HOLDS)}
    for name in set(entries.names(store.held)) - claimed:
        with contextlib.suppress(FileExistsError):
            entries.make(store.directory, UNCLAIMED, stat.S_IFDIR | 0o700)
        inode = entries.status(store.held, name).st_ino
        entries.rename(store.held, name, store.directory, b"%s/%d" % (UNCLAIMED, inode))


def count_unclaimed(parts: Parts) -> int:
    try:
        fd = entries.open_entry(parts.store.directory, UNCLAIMED, entries.LOCATE)
    except FileNotFoundError:
        return 0
    try:
        return len(entries.names(fd))
    finally:
        entries.close(fd)
