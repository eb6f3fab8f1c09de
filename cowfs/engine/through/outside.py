"""Taking in what a watcher reports of edits that did not pass through the view."""

import errno
import time

from msgspec.structs import replace

from cowfs.engine.nodes import Node
from cowfs.engine.through.parts import Parts

_SLACK = 100_000_000


class Outside:
    """With `certain`, the watcher knows that another process did it. Otherwise the report may be
    of the view's own work, and only a difference from what the view knows counts."""

    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._live = parts.live
        self._ledger = parts.ledger
        self._since = self._batch = time.time_ns()

    def next_batch(self) -> None:
        self._since, self._batch = self._batch, time.time_ns()

    def notice(
        self, directory: Node, name: bytes, *, entry: bool, written: bool, certain: bool
    ) -> None:
        """Something happened to a name in a directory, or for an empty name to the directory."""
        if certain:
            self._ledger.entered_from_outside(directory)
        try:
            if entry or not name:
                self._look_at(directory, written=certain)
            if name:
                self._look_up(directory, name, entry=entry, written=written, certain=certain)
        except OSError as error:
            self._ledger.entered_from_outside(directory)
            if name and error.errno != errno.ESTALE:
                self._parts.caches.stale_entry(directory, name)
        self._parts.journal.make_room()

    def _look_up(
        self, directory: Node, name: bytes, *, entry: bool, written: bool, certain: bool
    ) -> None:
        known = directory.children.get(name)
        cached = known is not None and known.lookups > 0
        if not directory.pristine and self._live.is_unknown_directory(directory, name):
            self._parts.caches.stale_entry(directory, name)
            return
        found = self._live.lookup(directory, name)
        if entry and (certain or (found is not None and not (cached and found[0] is known))):
            self._parts.caches.stale_entry(directory, name)
        if found is not None:
            self._look_at(found[0], written=written)
        if directory.pristine:
            self._ledger.enrol(directory)
            self._ledger.observe_name(directory, name, self._live.lookup(directory, name))

    def _look_at(self, node: Node, *, written: bool) -> None:
        if node.loaned:
            self._parts.loans.recall(node)
        status = self._live.refresh(node)
        if written:
            self._parts.caches.stale_content(node)
        if self._ledger.record(node) is None:
            return
        record = self._ledger.observe(node, status)
        if written and not node.is_directory and record.outside_ctime < self._since - _SLACK:
            # No new version explains the write: it fell in the same clock tick as one of ours.
            self._ledger.put(node.id, replace(record, token=self._parts.log.now))

    def lost_track(self) -> None:
        """Reports were lost, so look at everything that an adapter may have cached."""
        self._parts.descriptors.close_cached()
        waiting = [self._live.root]
        while waiting:
            directory = waiting.pop()
            directory.pristine = False
            try:
                self._live.refresh(directory)
                for name in set(self._live.names(directory)).difference(directory.children):
                    self._parts.caches.stale_entry(directory, name)
                for name in list(directory.children):
                    self._live.lookup(directory, name)
            except OSError:
                self._parts.caches.stale_content(directory)
            waiting += [node for node in directory.children.values() if node.is_directory]
