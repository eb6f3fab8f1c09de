"""Descriptors lent to the adapter, so that it can read and write without calling the engine."""

from msgspec.structs import replace

from cowfs.engine.caches import Caches
from cowfs.engine.log import Log
from cowfs.engine.nodes import Node
from cowfs.engine.through.records import OBJECTS
from cowfs.store.stamps import SLOTS, Slot, Stamp
from cowfs.store.store import Store
from cowfs.store.table import one


class Loans:
    """A node's slot is its number modulo SLOTS. While it is lent for writing, its stamp is there
    and not in the journal."""

    def __init__(self, store: Store, log: Log, caches: Caches) -> None:
        self._journal = store.journal
        self._stamps = store.stamps
        self._log = log
        self._caches = caches
        self._lent: dict[int, Node] = {}

    def for_reading(self, node: Node) -> None:
        if not node.loaned:
            self._take_slot(node)
            self._caches.adapter.lend(node.number, node.fd, -1)

    def for_writing(self, node: Node, stamp: Stamp, safe_from: int) -> None:
        self._stamps.fill(self._take_slot(node), node.id, stamp)
        self._caches.adapter.lend(node.number, node.fd, safe_from)

    def _take_slot(self, node: Node) -> int:
        index = node.number % SLOTS
        if index in self._lent:
            self.recall(self._lent[index])
        self._lent[index] = node
        node.loaned = True
        return index

    def recall(self, node: Node) -> None:
        index = node.number % SLOTS
        self._caches.adapter.recall(node.number)
        if slot := self._stamps.read(index):
            node.ctime = slot.stamp.ctime
            if slot.foreign:
                self._caches.stale_content(node)
                for directory in node.lineage():
                    directory.pristine = False
            self.absorb(index, slot)
        del self._lent[index]
        node.loaned = False

    def recall_all(self) -> None:
        for node in list(self._lent.values()):
            self.recall(node)

    def absorb(self, index: int, slot: Slot) -> None:
        """Move a slot's stamp into the journal."""
        record = self._journal.get(OBJECTS, one(slot.object))
        if record is not None:
            token = self._log.now if slot.foreign else record.token
            self._journal.put(
                OBJECTS, one(slot.object), replace(record, stamp=slot.stamp, token=token)
            )
            self._journal.write()
        self._stamps.clear(index)
