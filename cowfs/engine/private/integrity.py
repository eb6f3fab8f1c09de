"""Whether the files of layers are still what the view wrote."""

import contextlib
from collections.abc import Iterator

from cowfs.disk import entries
from cowfs.engine.private.records import DOUBTED, LAYERS, OBJECTS
from cowfs.engine.timeline import Timeline
from cowfs.store.commons import Commons
from cowfs.store.journal import Journal
from cowfs.store.seals import SEALS, Seal, seal_of
from cowfs.store.table import number, one

MISSING = "the view's copy of this file is missing"
ALTERED = "the view's copy of this file fails its checksum"

_WHOLE_LAYER = Seal(0, None)


class Integrity:
    """A layer is sealed, file by file, some time after its epoch has ended."""

    def __init__(self, journal: Journal, timeline: Timeline, commons: Commons) -> None:
        self._journal = journal
        self._timeline = timeline
        self._commons = commons
        self._sealed: dict[int, int] = {}
        """The epoch below which all live layers are sealed, until the next undo."""

    def sealing(self) -> Iterator[None]:
        timeline = self._timeline
        undone, stop = timeline.undone, timeline.epoch
        start = max(timeline.baseline.epoch, self._doubted() + 1, self._sealed.get(undone, 0))
        for key, layer in self._journal.scan(LAYERS, one(start), one(stop)):
            if timeline.is_live(number(key)) and self._journal.get(SEALS, key) is None:
                yield from self._seal_layer(key, layer)
        self._sealed = {undone: stop}

    def _seal_layer(self, key: bytes, layer: bytes) -> Iterator[None]:
        for name in entries.names(self._commons.layer(layer)):
            if not self._timeline.is_live(number(key)):
                return
            if name.isdigit() and self._journal.get(SEALS, key + name) is None:
                with contextlib.suppress(FileNotFoundError), self._reading(layer, name) as fd:
                    self._journal.put(SEALS, key + name, seal_of(fd))
            yield
        self._journal.put(SEALS, key, _WHOLE_LAYER)

    def complaint(self, epoch: int, name: bytes) -> str | None:
        layer = self._journal.get(LAYERS, one(epoch))
        seal = self._journal.get(SEALS, one(epoch) + name)
        try:
            with self._reading(layer or b"lost", name) as fd:
                return None if seal is None or seal.fits(fd) else ALTERED
        except FileNotFoundError:
            return MISSING

    def is_doubtful(self, epoch: int, name: bytes) -> bool:
        """Whether a power cut may have cost this file some of its data, with no seal to tell."""
        return epoch <= self._doubted() and self._journal.get(SEALS, one(epoch) + name) is None

    def after_power_cut(self) -> None:
        """In fast mode. What never reached the disk comes back empty, as in a plain directory."""
        journal, baseline = self._journal, self._timeline.baseline.epoch
        journal.put(DOUBTED, b"", self._timeline.epoch)
        self._timeline.advance()
        for _, name in journal.scan(LAYERS, one(baseline)):
            self._commons.mend_layer(name)
        for key, record in journal.scan(OBJECTS, one(baseline), one(baseline + 1)):
            for stratum in record.strata:
                if layer := journal.get(LAYERS, one(stratum.epoch)):
                    with contextlib.suppress(FileExistsError):
                        name = b"%d" % number(key, 1)
                        entries.close(entries.create(self._commons.layer(layer), name, 0o600))

    def _doubted(self) -> int:
        return self._journal.get(DOUBTED, b"") or 0

    @contextlib.contextmanager
    def _reading(self, layer: bytes, name: bytes) -> Iterator[int]:
        fd = entries.open_entry(self._commons.layer(layer), name, entries.READ)
        try:
            yield fd
        finally:
            entries.close(fd)
