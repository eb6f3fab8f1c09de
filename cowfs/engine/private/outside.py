"""The project's edits show in a private view wherever the overlay does not decide a name."""

import errno

from cowfs.engine.nodes import Node
from cowfs.engine.outside import Outside, Report
from cowfs.engine.private.parts import Parts
from cowfs.engine.private.records import DISTILLED
from cowfs.store.table import number, one, two


class PrivateOutside(Outside):
    def __init__(self, parts: Parts) -> None:
        super().__init__(parts)
        self._private = parts
        self._overlay = parts.live
        self._state = parts.state

    def refresh_name(self, directory: Node, name: bytes) -> None:
        if directory.id and name in self._parts.conventions.distilled_names:
            self._yield_if_distilled(directory.id, name)

    def note_name(self, directory: Node, name: bytes, node: Node | None) -> None:
        seen = self._private.seen
        if node is None and not (directory.id and self._state.entry(directory.id, name)):
            return  # The project lacks it too, so it can only come by an outside edit.
        is_news = seen.was_absent(directory.number, name) and node is not None and not node.id
        if node and is_news and (path := self._overlay.lower_path(node)):
            seen.doubt(path)

    def _look_up(self, report: Report) -> None:
        directory, name = report.directory, report.name
        entry = self._state.entry(directory.id, name) if directory.id else None
        if directory in self._overlay.ended:
            return
        if entry is None:
            super()._look_up(report)
            node = directory.children.get(name)
            new = node and report.entry and self._private.seen.was_absent(directory.number, name)
            if (
                node
                and new
                and node.written != node.ctime
                and (path := self._overlay.lower_path(node))
            ):
                self._private.seen.doubt(path)
            return
        self._yield_if_distilled(directory.id, name)
        while report.entry and entry.base and self._overlay.borrowers:
            self._caches.stale_content(self._overlay.borrowers.pop())
        node = self._overlay.owned.get(entry.base)
        if node is None:
            return
        if node.is_directory and report.entry:
            self._caches.stale_content(node)
            self.lost_track(node)  # Its lower directory has been removed or replaced.
        elif self._overlay.record(node).needs_lower:
            self._caches.stale_content(node)
            self._caches.stale_entry(directory, name)
        else:
            self._caches.stale_attributes(node)

    def _look_at(self, node: Node, *, written: bool) -> None:
        if node.id:
            self._caches.stale_content(node)
        else:
            super()._look_at(node, written=written)

    def _refresh(self, directory: Node) -> None:
        self._look_at(directory, written=False)

    def _revisit(self, directory: Node, name: bytes) -> None:
        found = self._overlay.find(directory, name)
        if found is None:
            self._overlay.nodes.unplace(directory, name)
            self._caches.stale_entry(directory, name)
        elif found[0].id:
            self._caches.stale_attributes(found[0])

    def yield_all_unmeant(self) -> None:
        generation = self._state.generation
        for key, _ in list(
            self._parts.journal.scan(DISTILLED, one(generation), one(generation + 1))
        ):
            self._yield_if_unmeant(number(key, 1), key[16:])

    def _yield_if_distilled(self, directory: int, name: bytes) -> None:
        if self._parts.journal.get(DISTILLED, two(self._state.generation, directory) + name):
            self._yield_if_unmeant(directory, name)

    def _yield_if_unmeant(self, directory: int, name: bytes) -> None:
        """A file that the view rewrote without changing its essence must not hide the project's
        newer one: git would take the user's commit for changes staged in reverse."""
        state, contents = self._state, self._private.contents
        entry = state.entry(directory, name)
        if entry is None or not entry.base or entry.child in (0, entry.base):
            return
        was, mine = state.object(entry.base), state.object(entry.child)
        status = self._overlay.appearance.beneath(state, entry.base, was)
        if was.base is None or status is None or contents.is_unchanged(was.base, status):
            return
        try:
            size = contents.top_status(entry.child, mine).st_size if mine.strata else 0
            before = contents.saved_base(entry.base, was.base)
            now = contents.read(state, entry.child, mine, 0, size)
        except OSError as error:
            if error.errno not in (errno.EIO, errno.ESTALE):
                raise
            return
        essence = self._parts.conventions.essence
        if before is not None and essence(before) == essence(now):
            state.put_entry(directory, name, None)
            self._parts.journal.write()
            if node := self._overlay.owned.get(directory):
                self._overlay.nodes.unplace(node, name)
                self._caches.stale_entry(node, name)
