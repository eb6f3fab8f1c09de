"""The parts that every operation on a through view works with."""

from msgspec.structs import replace

from cowfs.disk import attributes
from cowfs.engine.conventions import Conventions
from cowfs.engine.live import Live
from cowfs.engine.parts import CommonParts, hidden_name
from cowfs.engine.through.easing import Easing
from cowfs.engine.through.images import Images
from cowfs.engine.through.ledger import Ledger
from cowfs.engine.through.reserve import Reserve
from cowfs.store.stamps import Slot
from cowfs.store.store import Store


class Parts(CommonParts):
    def __init__(self, root_fd: int, store: Store, conventions: Conventions) -> None:
        super().__init__(store, conventions, self.absorb)
        journal, log, timeline = self.journal, self.log, self.timeline
        hidden = hidden_name(root_fd)
        self.live = live = Live(root_fd, store.held, self.descriptors, self.caches, hidden)
        self.ledger = ledger = Ledger(journal, log, timeline, live, self.loans, conventions)
        self.easing = Easing(journal, live, ledger)
        self.reserve = Reserve(store)
        self.images = Images(store, log, timeline, live, ledger, self.reserve)
        live.identify, live.ease = ledger.identify, self.easing.ease
        self.store_device = attributes.status(store.held).st_dev

    def absorb(self, slot: Slot) -> None:
        """Move the stamp of the adapter's own writes into the ledger."""
        record = self.ledger.get(slot.object)
        if record is not None:
            token = self.log.now if slot.foreign else record.token
            self.ledger.put(slot.object, replace(record, stamp=slot.stamp, token=token))
            try:
                self.journal.write()
            except OSError:
                pass  # A recall must not fail. The record is written with the next.
