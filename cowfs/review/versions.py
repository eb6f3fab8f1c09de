"""One side of a changed path, as the patch writer sees it."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Version:
    """A regular file or a symlink, whose content is its target."""

    path: bytes
    mode: int
    size: int
    read: Callable[[int, int], bytes]
    """Takes an offset and a length, and returns less only at the end."""
