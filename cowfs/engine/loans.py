"""Descriptors lent to the adapter, so that it can read and write without calling the engine."""

from collections.abc import Callable

from cowfs.engine.caches import Caches
from cowfs.engine.nodes import Node
from cowfs.engine.quota import Quota
from cowfs.store.stamps import SLOTS, Draft, Slot, Stamp, Stamps, steps_of

UNLIMITED = (1 << 63) - 1
_ALLOWANCE = 16 << 20
_DRAFT_ALLOWANCE = 1 << 20


class Loans:
    """A node's slot is its number modulo SLOTS. While it is lent for writing, its stamp is there
    and not in the journal, until `absorb` takes it."""

    written: Callable[[Node], None]
    """Told of a draft whose writes have their entry in the log."""

    def __init__(
        self, stamps: Stamps, caches: Caches, quota: Quota, absorb: Callable[[Slot], None]
    ) -> None:
        self._quota = quota
        self.counted: set[Node] = set()
        """The nodes lent for writes that the quota counts."""
        self.drafts: set[Node] = set()
        """The new files whose records lag behind their slots."""
        self.withheld = False
        """No file that exists already is lent for writing."""
        self._stamps = stamps
        self._absorb = absorb
        self._caches = caches
        self._lent: dict[int, Node] = {}

    def for_reading(self, node: Node) -> None:
        if not node.loaned:
            self._take_slot(node)
            self._caches.adapter.lend(node.number, node.fd, -1, 0, 0)

    def for_writing(self, node: Node, stamp: Stamp, safe_from: int, until: int) -> None:
        """A file in the project."""
        if self.withheld:
            return
        self._stamps.fill(self._take_slot(node), node.id, stamp)
        self._caches.adapter.lend(node.number, node.fd, safe_from, until, UNLIMITED)

    def for_counted_writing(self, node: Node, stamp: Stamp) -> None:
        """A file in the store."""
        if self.withheld:
            return
        self._stamps.fill(self._take_slot(node), node.id, stamp)
        allowance = self._quota.advance(_ALLOWANCE)
        self.counted.add(node)
        self._caches.adapter.lend(node.number, node.fd, 0, UNLIMITED, allowance)

    def as_draft(self, node: Node, stamp: Stamp, draft: Draft, maker: int, until: int) -> None:
        """A new file in the project."""
        self._stamps.fill_draft(self._take_slot(node), node.id, stamp, draft)
        self.drafts.add(node)
        self._caches.adapter.lend_draft(node, until, UNLIMITED, maker, apart=False)

    def as_counted_draft(self, node: Node, stamp: Stamp, draft: Draft, maker: int) -> None:
        """A new file in the store."""
        self._stamps.fill_draft(self._take_slot(node), node.id, stamp, draft)
        allowance = self._quota.advance(_DRAFT_ALLOWANCE)
        self.counted.add(node)
        self.drafts.add(node)
        self._caches.adapter.lend_draft(node, UNLIMITED, allowance, maker, apart=True)

    def _take_slot(self, node: Node) -> int:
        index = node.number % SLOTS
        if index in self._lent:
            self.recall(self._lent[index])
        self._lent[index] = node
        node.loaned = True
        return index

    def recall(self, node: Node) -> None:
        index = node.number % SLOTS
        unused = self._caches.adapter.recall(node.number)
        if node in self.counted:
            self.counted.remove(node)
            self._quota.refund(unused)
        self.drafts.discard(node)
        if slot := self._stamps.read(index):
            if slot.draft and "write" in steps_of(slot.draft.steps):
                self.written(node)
            node.ctime = slot.stamp.ctime
            if slot.foreign:
                self._caches.stale_content(node)
                node.spoil()
            self._absorb(slot)
            self._stamps.clear(index)
        del self._lent[index]
        node.loaned = False

    def recall_all(self) -> None:
        for node in list(self._lent.values()):
            self.recall(node)
