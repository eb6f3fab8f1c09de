"""Forgetting the snapshots that neither a checkpoint nor an undo needs, and their objects."""

from collections.abc import Iterator

from cowfs.engine.git.archive import Saved
from cowfs.engine.git.parts import Parts
from cowfs.engine.git.records import GARBAGE, LATEST, SETTLED, STARTS
from cowfs.engine.history import History
from cowfs.engine.timeline import HISTORY, POINTS, Retired
from cowfs.store.journal import Journal
from cowfs.store.table import number, one

_LEAST_WORTH_REPACKING = 16 << 20


def kept_snapshots(journal: Journal) -> set[Saved]:
    starts = [start for table in (STARTS, LATEST) for _, start in journal.scan(table)]
    return {each.saved for each in starts} | {each.donor for _, each in journal.scan(SETTLED)}


class Reclaimer(History):
    def __init__(self, parts: Parts) -> None:
        super().__init__(parts)
        self._parts = parts

    def bytes_elsewhere(self) -> int:
        return 0

    def _round(self) -> Iterator[None]:
        yield from super()._round()
        shadow, archive = self._parts.shadow, self._parts.archive
        garbage = self._forget_snapshots()
        # A repack copies all that stays, so it waits until there is something to gain.
        if self._thorough or garbage > max(_LEAST_WORTH_REPACKING, shadow.size() // 4):
            self._journal.sync()  # No record may come back without its objects.
            kept = kept_snapshots(self._journal)
            objects = archive.objects(kept)
            archive.forget()
            shadow.keep_labels(each.commit for each in kept)
            shadow.keep_only(objects)
            self._journal.put(GARBAGE, b"", None)

    def _forget_snapshots(self) -> int:
        journal = self._journal
        needed = {self._parts.timeline.baseline.epoch}
        needed.update(point.epoch for _, point in journal.scan(POINTS))
        for _, retired in journal.scan(HISTORY):
            if not retired.expired and (prior := retired.prior):
                needed |= {prior.baseline.epoch, prior.after, (prior.began or prior.baseline).epoch}
        garbage = journal.get(GARBAGE, b"") or 0
        for key, start in list(journal.scan(STARTS)):
            if number(key) not in needed:
                garbage += start.size
                journal.put(STARTS, key, None)
                journal.put(GARBAGE, b"", garbage)
        for key, _ in list(journal.scan(SETTLED, b"", one(min(needed)))):
            journal.put(SETTLED, key, None)
        return garbage

    def _measure(self, retired: Retired, epochs: set[int]) -> Iterator[int]:
        """What an epoch changed is saved with the start of the next."""
        ends = {epoch + 1 for epoch in epochs} | ({retired.last} if retired.is_partial else set())
        for epoch in ends:
            start = self._journal.get(STARTS, one(epoch))
            yield start.size if start else 0

    def _delete(self, retired: Retired) -> Iterator[None]:
        return iter(())  # Snapshots share their objects, so each round ends with all of them.

    def _empty_trash(self) -> Iterator[None]:
        self._parts.shadow.remove_leftovers()
        return iter(())

    def _sweep(self, horizon: int) -> Iterator[None]:
        return iter(())
