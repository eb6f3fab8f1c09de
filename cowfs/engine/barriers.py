"""When the journal has to be on the disk before anything else may happen."""

import contextlib
import errno
import threading
import time
from collections.abc import Iterator

from cowfs.store.journal import Journal
from cowfs.store.table import Table

AT_RISK = Table(b"a", bool)
"""A fast view has been changed since it was opened, so a power cut may have cost it something."""


class DeferredError(OSError):
    """The operation has done nothing but prepare. Call `Barriers.pay`, and then try it again."""

    def __init__(self) -> None:
        super().__init__(errno.EINPROGRESS, "waiting for a barrier")


class Barriers:
    def __init__(self, journal: Journal, *, strict: bool) -> None:
        self._journal = journal
        self._announced = strict
        self.strict = strict
        self.owed = False
        """There are records that no change may overtake on its way to the disk."""
        self.patient_thread: int | None = None
        """Its operations are deferred rather than pay, so that several can share one barrier."""
        self.latest_duration = 0

    def owe(self) -> None:
        self.owed |= self.strict

    def announce(self) -> None:
        """Before a mutation. The one barrier of fast mode, without which a power cut could leave
        a changed view that looks as if it had been closed in good order."""
        if not self._announced:
            self._journal.put(AT_RISK, b"", True)
            self.pay()
            self._announced = True

    @contextlib.contextmanager
    def rehearsing(self) -> Iterator[None]:
        """A mutation in here only saves its before-images, which the next barrier then covers."""
        patient, self.patient_thread, self.owed = self.patient_thread, threading.get_ident(), True
        try:
            with contextlib.suppress(DeferredError):
                yield
        finally:
            self.patient_thread = patient

    def defer(self) -> None:
        if self.owed and self.patient_thread == threading.get_ident():
            raise DeferredError

    def pay(self) -> None:
        began = time.monotonic_ns()
        self._journal.sync()
        self.latest_duration = time.monotonic_ns() - began
        self.owed = False

    def pay_if_strict(self) -> None:
        if self.strict and (self.owed or not self._journal.is_synced):
            self.pay()
