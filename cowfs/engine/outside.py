"""Taking in what a watcher reports of edits that did not pass through the view."""

import errno

from msgspec import Struct

from cowfs.engine.nodes import Node
from cowfs.engine.parts import CommonParts


class Report(Struct, frozen=True):
    """Something happened to a name in a directory, or for an empty name to the directory."""

    directory: Node
    name: bytes
    entry: bool
    written: bool
    certain: bool
    """The watcher knows that another process did it. Otherwise it may be the view's own work, and
    only a difference from what the view knows counts."""


class Outside:
    def __init__(self, parts: CommonParts) -> None:
        self._parts = parts
        self._live = parts.live
        self._caches = parts.caches

    def next_batch(self) -> None:
        """The reports that follow are of what happened since the last call."""

    def end_batch(self) -> None:
        """There are no more reports for the moment."""

    def refresh_name(self, directory: Node, name: bytes) -> None:
        """With no watcher: before a name is looked up."""

    def note_name(self, directory: Node, name: bytes, node: Node | None) -> None:
        """With no watcher: what a name was found to be, or what the view has made it."""

    def notice(self, report: Report) -> None:
        directory = report.directory
        if report.certain:
            directory.spoil()
        try:
            if report.entry or not report.name:
                self._look_at(directory, written=report.certain)
            if report.name:
                self._look_up(report)
        except OSError as error:
            directory.spoil()
            if report.name and error.errno != errno.ESTALE:
                self._caches.stale_entry(directory, report.name)
        self._parts.journal.make_room()

    def _look_up(self, report: Report) -> None:
        directory, name = report.directory, report.name
        known = directory.children.get(name)
        cached = known is not None and known.lookups > 0
        if not directory.pristine and self._live.is_unknown_directory(directory, name):
            self._caches.stale_entry(directory, name)
            return
        found = self._live.lookup(directory, name)
        news = found is not None and not (cached and found[0] is known)
        if report.entry and (report.certain or news):
            self._caches.stale_entry(directory, name)
        if found is not None:
            self._look_at(found[0], written=report.written)

    def _look_at(self, node: Node, *, written: bool) -> None:
        if node.loaned:
            self._parts.loans.recall(node)
        self._live.refresh(node)
        if written:
            self._caches.stale_content(node)

    def lost_track(self, top: Node | None = None) -> None:
        """Reports were lost, so look at everything that an adapter may have cached."""
        self._parts.descriptors.close_cached()
        waiting = [top or self._live.root]
        while waiting:
            directory = waiting.pop()
            directory.pristine = False
            try:
                self._live.watch(directory)
                self._refresh(directory)
                for name in set(self._live.names(directory)).difference(directory.children):
                    self._caches.stale_entry(directory, name)
                for name in list(directory.children):
                    self._revisit(directory, name)
            except OSError:
                for name in directory.children:
                    self._caches.stale_entry(directory, name)
                self._caches.stale_content(directory)
            waiting += [node for node in directory.children.values() if node.is_directory]

    def _refresh(self, directory: Node) -> None:
        self._live.refresh(directory)

    def _revisit(self, directory: Node, name: bytes) -> None:
        self._live.lookup(directory, name)
