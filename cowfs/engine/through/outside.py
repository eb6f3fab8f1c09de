"""Outside edits to a through view's project, which the ledger must hear of too."""

import time

from msgspec.structs import replace

from cowfs.engine.nodes import Node
from cowfs.engine.outside import Outside, Report
from cowfs.engine.through.parts import Parts

_SLACK = 100_000_000


class ThroughOutside(Outside):
    def __init__(self, parts: Parts) -> None:
        super().__init__(parts)
        self._ledger = parts.ledger
        self._leases = parts.leases
        self._since = self._batch = time.time_ns()

    def next_batch(self) -> None:
        self._since, self._batch = self._batch, time.time_ns()

    def end_batch(self) -> None:
        """Recovery from a power cut would take what the lease covers for the view's own."""
        if self._parts.barriers.owed and self._leases.is_open:
            self._parts.barriers.pay_if_strict()

    def _is_followed(self, directory: Node, name: bytes) -> bool:
        """Whether the ledger has to hear of this name now, and not only at the next verb."""
        record = self._ledger.record(directory) if self._parts.barriers.strict else None
        if record is None:
            return directory.pristine
        made = record.born and self._parts.timeline.is_live(record.born)
        return bool(made or self._ledger.name(directory.id, name))

    def _look_up(self, report: Report) -> None:
        super()._look_up(report)
        directory = report.directory
        if self._is_followed(directory, report.name):
            self._ledger.enrol(directory)
            found = self._live.lookup(directory, report.name)
            self._ledger.observe_name(directory, report.name, found)

    def _look_at(self, node: Node, *, written: bool) -> None:
        super()._look_at(node, written=written)
        if self._ledger.record(node) is None:
            return
        record = self._ledger.observe(node)
        if written and not node.is_directory and record.outside_ctime < self._since - _SLACK:
            # No new version explains the write: it fell in the same clock tick as one of ours.
            self._ledger.put(node.id, replace(record, token=self._parts.log.now))
            self._parts.barriers.owe()
