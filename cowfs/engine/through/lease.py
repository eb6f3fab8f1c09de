"""The stretch of time in which the project may be ahead of what the journal has on the disk.

Most mutations need no barrier, so a power cut can lose their records and keep their effects. A
lease is on the disk before any of them. Recovery takes a change whose ctime lies within it for the
view's own, and any other for an outside edit.
"""

import sys
import time

from cowfs.engine.barriers import Barriers
from cowfs.engine.loans import Loans
from cowfs.engine.through.records import LEASE, Lease
from cowfs.store.journal import Journal

LENGTH = 300_000_000
_MARGIN = 100_000_000
"""For the way from the last look at the clock into the kernel."""


def _file_time() -> int:
    """No file time that is set after a reading of this is earlier."""
    if sys.platform == "linux":
        return time.clock_gettime_ns(5)  # CLOCK_REALTIME_COARSE
    return time.time_ns() - 20_000_000  # The longest tick of a coarse clock.


class Leases:
    def __init__(self, journal: Journal, barriers: Barriers, loans: Loans, patience: int) -> None:
        self._journal = journal
        self._barriers = barriers
        self._loans = loans
        self._lease = Lease(0, 0)
        self._patience = patience

    @property
    def deadline(self) -> int:
        """Until when a system call may be begun."""
        return self._lease.end - _MARGIN

    @property
    def is_open(self) -> bool:
        return self._lease.start <= time.time_ns() <= self._lease.end

    def renew(self) -> None:
        """Between mutations, when all that the last lease covered can be journaled."""
        if not self._lease.start <= time.time_ns() < self.deadline:
            self._loans.recall_all()
            self._put(_file_time())

    def secure(self) -> None:
        """Just before a system call: pay what is owed, and see that the lease outlasts that."""
        while True:
            if time.time_ns() >= self.deadline:
                self._put(self._lease.start)
            if not self._barriers.owed:
                return
            self._barriers.pay()

    def _put(self, start: int) -> None:
        length = LENGTH + self._patience + 2 * self._barriers.latest_duration
        self._lease = Lease(start, time.time_ns() + length)
        self._journal.put(LEASE, b"", self._lease)
        self._barriers.owed = True
