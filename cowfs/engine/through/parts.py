"""The parts that every operation on a through view works with."""

import os
import stat

from cowfs.disk import attributes, entries
from cowfs.engine.caches import Caches
from cowfs.engine.conventions import Conventions
from cowfs.engine.descriptors import Descriptors
from cowfs.engine.log import Log
from cowfs.engine.through.easing import Easing
from cowfs.engine.through.images import Images
from cowfs.engine.through.ledger import Ledger
from cowfs.engine.through.live import Live
from cowfs.engine.through.loans import Loans
from cowfs.engine.through.reserve import Reserve
from cowfs.engine.timeline import Timeline
from cowfs.store.store import Store

STORES = b".cowfs"
"""The directory in a project that holds the stores which cannot lie elsewhere."""


class Parts:
    def __init__(self, root_fd: int, store: Store, conventions: Conventions) -> None:
        self.store = store
        self.journal = journal = store.journal
        self.conventions = conventions
        self.log = log = Log(journal)
        self.timeline = timeline = Timeline(journal, log)
        self.caches = Caches()
        self.loans = Loans(store, log, self.caches)
        self.descriptors = Descriptors(self.loans.recall)
        hidden = STORES if _has_stores(root_fd) else None
        self.live = live = Live(root_fd, store.held, self.descriptors, self.caches, hidden)
        self.ledger = ledger = Ledger(journal, log, timeline, live, self.loans, conventions)
        self.easing = Easing(journal, live, ledger)
        self.reserve = Reserve(store)
        self.images = Images(store, log, timeline, live, ledger, self.reserve)
        live.identify, live.ease = ledger.identify, self.easing.ease
        self.store_device = attributes.status(store.held).st_dev
        self.user = os.geteuid()
        self.frozen = False
        """A rewind is unfinished, so nothing else may change the project."""


def _has_stores(root_fd: int) -> bool:
    try:
        status = entries.status(root_fd, STORES)
    except (FileNotFoundError, PermissionError):
        return False
    return stat.S_ISDIR(status.st_mode)
