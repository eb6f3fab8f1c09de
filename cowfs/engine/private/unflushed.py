"""The files of layers that strict mode has yet to get onto the disk, or may not yet delete.

At each barrier every file that the journal mentions is on the disk, and it stays there until a
later barrier no longer mentions it.
"""

import contextlib

from cowfs.disk import entries, flushing, limits
from cowfs.store.commons import Commons
from cowfs.store.journal import Journal

_MOST_DOOMED = 256
_MOST_DOOMED_BYTES = 16 << 20


class Unflushed:
    """Files go by their paths in the commons."""

    def __init__(self, journal: Journal, commons: Commons, *, strict: bool, unknown: bool) -> None:
        self._journal = journal
        self._commons = commons
        self._strict = strict
        self._all = strict and unknown
        self._written: set[bytes] = set()
        self._made: set[bytes] = set()
        self._doomed: list[bytes] = []
        self._doomed_bytes = self._doomed_at = 0

    def doubt_all(self) -> None:
        self._all = self._strict

    def made(self, path: bytes) -> None:
        if self._strict:
            self._made.add(path)
            self._written.update((path, path.rpartition(b"/")[0]))

    def written(self, path: bytes) -> None:
        if self._strict:
            self._written.add(path)

    def flush(self) -> None:
        directory = self._commons.directory
        self._made.clear()
        if self._all or len(self._written) > limits.MOST_FLUSHED_SINGLY:
            flushing.flush_filesystem(directory)
        else:
            for path in self._written:
                flushing.flush_entry(directory, path)
        self._written.clear()
        self._all = False

    def postpones(self, path: bytes) -> bool:
        """Whether the deletion of this file has to wait, in which case it is noted."""
        self._written.discard(path)
        if not self._strict or path in self._made:
            return False
        self._doomed_bytes += entries.status(self._commons.directory, path).st_blocks * 512
        self._doomed.append(path)
        self._doomed_at = self._journal.barriers
        return True

    def delete_doomed(self) -> None:
        if len(self._doomed) >= _MOST_DOOMED or self._doomed_bytes >= _MOST_DOOMED_BYTES:
            self._journal.sync()
        while self._doomed and self._journal.barriers > self._doomed_at:
            self._doomed_bytes = 0
            with contextlib.suppress(FileNotFoundError):
                entries.unlink(self._commons.directory, self._doomed.pop())
