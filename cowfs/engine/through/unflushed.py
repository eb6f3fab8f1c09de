"""What strict mode has yet to get onto the disk, apart from the journal."""

import errno
import stat
from collections.abc import Callable

from cowfs.disk import entries, flushing, limits
from cowfs.engine.live import Live
from cowfs.engine.nodes import Node
from cowfs.store.store import Store


class Unflushed:
    def __init__(self, store: Store, live: Live, *, strict: bool) -> None:
        self._store = store
        self._live = live
        self._strict = strict
        self._changed: set[int] = set()
        self._all = strict and store.was_open  # A killed process took its list along.
        self._originals: list[int] = []

    def changed(self, node: Node, *, by_name: bool) -> None:
        """The view has changed this object; `by_name`, no more than one of its names."""
        if node.kind not in (stat.S_IFREG, stat.S_IFDIR):
            self._all |= not by_name  # It cannot be opened.
        elif len(self._changed) < limits.MOST_FLUSHED_SINGLY or node.inode >> 48:
            self._changed.add(node.id)  # With such a number, it is on another filesystem.
        elif node.id not in self._changed:
            self._all = True

    def original(self, node: Node) -> None:
        """The file itself is to be a before-image, and whoever wrote it may not have synced."""
        if self._strict and node.kind == stat.S_IFREG:
            self._originals.append(entries.duplicate(self._live.fd(node)))

    def before_barrier(self) -> None:
        """No record may be on the disk before the content that it refers to."""
        self._store.saved.flush()
        while self._originals:
            self.flush(self._originals[-1])
            entries.close(self._originals.pop())

    def flush_project(self, find: Callable[[int], Node | None]) -> None:
        if self._all:
            self._flush_all()
        for node in filter(None, map(find, list(self._changed))):
            try:
                if not self._all or node.inode >> 48:
                    self.flush(self._live.fd(node))
            except OSError as error:
                if error.errno != errno.ESTALE:
                    raise
        if self._changed:
            flushing.flush(self._store.held)
        self._changed.clear()
        self._all = False

    def flush(self, fd: int) -> None:
        try:
            flushing.flush(fd)
        except PermissionError:
            self._flush_all()

    def _flush_all(self) -> None:
        try:
            flushing.flush_filesystem(self._live.root.fd)
        except PermissionError:
            flushing.flush_filesystem(self._store.directory)

    def close(self) -> None:
        while self._originals:
            entries.close(self._originals.pop())
