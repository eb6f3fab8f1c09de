"""The parts that every operation on a through view works with."""

from msgspec.structs import replace

from cowfs.disk import attributes
from cowfs.engine.conventions import Conventions
from cowfs.engine.live import Live
from cowfs.engine.nodes import Node
from cowfs.engine.parts import CommonParts, hidden_name
from cowfs.engine.terms import Terms
from cowfs.engine.through.easing import Easing
from cowfs.engine.through.images import Images
from cowfs.engine.through.lease import Leases
from cowfs.engine.through.ledger import Ledger
from cowfs.engine.through.records import HOLDS
from cowfs.engine.through.unflushed import Unflushed
from cowfs.store.stamps import Slot
from cowfs.store.store import Store
from cowfs.store.table import one


class Parts(CommonParts):
    def __init__(self, root_fd: int, store: Store, conventions: Conventions, terms: Terms) -> None:
        super().__init__(store, conventions, terms, self.absorb)
        journal = self.journal
        hidden = hidden_name(root_fd)
        self.live = live = Live(root_fd, store.held, self.descriptors, self.caches, hidden)
        self.ledger = ledger = Ledger(self, live)
        self.leases = Leases(journal, self.barriers, self.loans, terms.group_commit_ms * 1_000_000)
        self.unflushed = unflushed = Unflushed(store, live, strict=terms.strict)
        self.easing = Easing(self, ledger, unflushed)
        self.images = Images(self, ledger, unflushed)
        self.quota.measure = self._pending_bytes
        if terms.strict:
            journal.before_barrier = unflushed.before_barrier
        live.identify, live.ease = ledger.identify, self.easing.ease
        self.loans.written = self._note_write
        self.publishes = False
        self.store_device = attributes.status(store.held).st_dev

    def _pending_bytes(self) -> int:
        spans = list(self.timeline.spans(self.timeline.baseline.epoch))
        held = {
            key[8:]: size
            for span in spans
            for key, size in self.journal.scan(HOLDS, one(span.start), one(span.stop))
        }
        packs = filter(self.timeline.is_live, self.store.saved.epochs())
        return sum(held.values()) + sum(map(self.store.saved.size, packs))

    def _note_write(self, node: Node) -> None:
        node.written = self.timeline.epoch

    def absorb(self, slot: Slot) -> None:
        """Move the stamp of the adapter's own writes into the ledger."""
        record = self.ledger.get(slot.object)
        if record is not None:
            token = self.log.now if slot.foreign else record.token
            record = replace(record, stamp=slot.stamp, token=token)
            if draft := slot.draft:
                record = replace(record, mode=draft.mode, uid=draft.uid, gid=draft.gid)
                self.timeline.count_mutations(self.log.follow(draft))
            self.ledger.put(slot.object, record)
            try:
                self.journal.write()
            except OSError:
                pass  # A recall must not fail. The record is written with the next.
