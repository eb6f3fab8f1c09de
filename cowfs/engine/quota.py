"""The bound on the file data that pending changes keep in the store."""

import errno
from collections.abc import Callable

from cowfs.disk import attributes
from cowfs.engine.nodes import failure
from cowfs.store.store import Store

LEAST_DEFAULT = 16 << 30
"""The default is half of the store's filesystem, but no less than this."""


class Quota:
    """Measuring is slow. So it keeps an estimate that is never too low, and measures only when
    that reaches the limit."""

    measure: Callable[[], int]

    def __init__(self, store: Store, limit: int | None) -> None:
        space = attributes.space(store.directory)
        self.limit = limit or max(space.f_blocks * space.f_frsize // 2, LEAST_DEFAULT)
        self._estimate = (space.f_blocks - space.f_bfree) * space.f_frsize or self.limit

    def admits(self, size: int) -> bool:
        if self._estimate + size > self.limit:
            self._estimate = self.measure()
        return not size or self._estimate + size <= self.limit

    def charge(self, size: int) -> None:
        """ENOSPC here fails a mutation before anything changes."""
        if not self.admits(size):
            raise failure(errno.ENOSPC)
        self._estimate += size

    def advance(self, wanted: int) -> int:
        """Set aside up to this much for writes that the engine will not see."""
        granted = max(0, min(wanted, (self.limit - self._estimate) // 4))
        self._estimate += granted
        return granted

    def refund(self, size: int) -> None:
        self._estimate -= size
