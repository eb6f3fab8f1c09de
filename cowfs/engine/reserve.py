"""Disk space set aside for abort, in proportion to what an abort would have to do."""

from cowfs.store.store import Store

LEAST = 128 << 10
MOST = 256 << 20
PER_MUTATION = 1024


class Reserve:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._needed = self._size = store.reserved()

    def charge(self, size: int) -> None:
        """Set aside `size` more. ENOSPC here fails a mutation before the project changes."""
        if self._size < min(self._needed + size, MOST):
            self._resize(min((self._needed + size) * 5 // 4 + LEAST, MOST))
        self._needed += size

    def reset(self) -> None:
        """Nothing is pending any more."""
        self._needed = 0

    def shrink(self) -> None:
        if self._size > 2 * (self._needed + LEAST):
            self._resize(self._needed + LEAST)

    def release(self) -> bool:
        """Give the space back to the disk. False if there was none."""
        had = self._size > 0
        self._resize(0)
        return had

    def _resize(self, size: int) -> None:
        self._store.reserve(size)
        self._size = size
