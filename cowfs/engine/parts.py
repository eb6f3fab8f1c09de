"""The parts that an engine of either mode is built from."""

import stat
from collections.abc import Callable

from cowfs import host
from cowfs.disk import entries
from cowfs.engine.barriers import Barriers
from cowfs.engine.caches import Caches
from cowfs.engine.conventions import Conventions
from cowfs.engine.descriptors import Descriptors
from cowfs.engine.live import Live
from cowfs.engine.loans import Loans
from cowfs.engine.log import Log
from cowfs.engine.progress import Progress
from cowfs.engine.quota import Quota
from cowfs.engine.reserve import Reserve
from cowfs.engine.terms import Terms
from cowfs.engine.timeline import Timeline
from cowfs.store.stamps import Slot
from cowfs.store.store import Store

STORES = b".cowfs"
"""The directory in a project that holds the stores which cannot lie elsewhere."""


class CommonParts:
    live: Live

    def __init__(
        self, store: Store, conventions: Conventions, terms: Terms, absorb: Callable[[Slot], None]
    ) -> None:
        self.store = store
        self.journal = store.journal
        self.conventions = conventions
        self.log = Log(self.journal)
        self.timeline = Timeline(self.journal, self.log)
        self.caches = Caches()
        self.progress = Progress()
        self.terms = terms
        self.barriers = Barriers(self.journal, strict=terms.strict)
        self.reserve = Reserve(store)
        self.quota = Quota(store, terms.quota)
        self.loans = Loans(store.stamps, self.caches, self.quota, absorb)
        self.descriptors = Descriptors(self.loans.recall)
        self.user, self.group = host.user(), host.group()
        self.frozen = False
        """A rewind or a publish is unfinished, so the view must not change."""
        self.on_hold = False
        """Likewise, for a verb that is made of ordinary mutations."""

    def log_verb(self, op: str, pid: int, path: bytes | None, detail: bytes | None) -> None:
        """`path` is the first of those that a partial verb was given."""
        self.log.propose(op, path, pid, detail)
        self.journal.keep()
        self.log.tick()


def hidden_name(root_fd: int) -> bytes | None:
    """The name that the view hides in its root, if the project has stores in it."""
    try:
        status = entries.status(root_fd, STORES)
    except (FileNotFoundError, PermissionError):
        return None
    return STORES if stat.S_ISDIR(status.st_mode) else None
