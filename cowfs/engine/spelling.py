"""Names on a filesystem that finds an entry by several spellings.

To the engine an entry has only the spelling that it is stored under, so its records never split.
"""

import errno
import math
import time
from collections.abc import Callable, Iterable

from cowfs import host
from cowfs.disk import attributes, entries
from cowfs.disk.folding import Fold
from cowfs.engine.nodes import Status, failure

_MOST_KEPT = 256
_TICK = 20_000_000
"""Two changes this close may leave a directory with the same times."""
_PATIENCE_SECONDS = 1
"""For a listing that has followed our own changes, which may hide an outside one."""


class Listing:
    """One directory's names, by their folded form."""

    def __init__(self, fold: Fold, names: Iterable[bytes], status: Status) -> None:
        self._fold = fold
        self._spellings: dict[bytes, tuple[bytes, ...]] = {}
        for name in names:
            self._add(name)
        self._version = _version(status)
        self._until = math.inf if abs(time.time_ns() - status.st_ctime_ns) > _TICK else 0.0

    def stored(self, name: bytes) -> bytes | None:
        """Outside edits can give a private view several spellings. Each then finds its own."""
        spellings = self._spellings.get(self._fold(name), ())
        return name if name in spellings else min(spellings, default=None)

    def is_current(self, status: Status) -> bool:
        return self._version == _version(status) and time.monotonic() < self._until

    def follow(self, status: Status, name: bytes, *, present: bool) -> None:
        """Listing again after each of our own changes would make filling a directory quadratic."""
        key = self._fold(name)
        if rest := tuple(each for each in self._spellings.pop(key, ()) if each != name):
            self._spellings[key] = rest
        if present:
            self._add(name)
        self._version = _version(status)
        if self._until in (0, math.inf):
            self._until = time.monotonic() + _PATIENCE_SECONDS

    def _add(self, name: bytes) -> None:
        key = self._fold(name)
        self._spellings[key] = (*self._spellings.get(key, ()), name)


class Listings:
    """Those of the directories used last."""

    def __init__(self, fold: Fold) -> None:
        self._fold = fold
        self._kept: dict[object, Listing] = {}

    def get(self, key: object, status: Status, names: Callable[[], list[bytes]]) -> Listing:
        listing = self._kept.pop(key, None)
        if listing is None or not listing.is_current(status):
            listing = Listing(self._fold, names(), status)
        self._kept[key] = listing
        if len(self._kept) > _MOST_KEPT:
            del self._kept[next(iter(self._kept))]
        return listing

    def drop(self, key: object) -> None:
        self._kept.pop(key, None)

    def clear(self) -> None:
        self._kept.clear()


class Spelling:
    """Of the project's own directories, given by descriptor."""

    def __init__(self, fold: Fold) -> None:
        self.fold = fold
        self._listings = Listings(fold)

    def listing(self, directory: int, *, anew: bool = False) -> Listing | None:
        """None for a directory that may be entered but not read, and on Windows, whose disk
        layer finds no other spelling anyway."""
        if host.SYSTEM == "windows":
            return None
        status = attributes.status(directory)
        key = status.st_dev, status.st_ino
        if anew:
            self._listings.drop(key)
        try:
            return self._listings.get(key, status, lambda: entries.names(directory))
        except PermissionError:
            return None

    def require(self, directory: int, name: bytes) -> None:
        """Raises ENOENT if the filesystem, which has found this name, stores it otherwise."""
        listing = self.listing(directory)
        if listing is not None and listing.stored(name) is None:
            listing = self.listing(directory, anew=True)
        if listing is not None and listing.stored(name) != name:
            raise failure(errno.ENOENT)


def _version(status: Status) -> tuple[int, int, int]:
    return status.st_ino, status.st_mtime_ns, status.st_ctime_ns
