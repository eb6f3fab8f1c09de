"""How far the verb at work has come. Any thread may look, without the engine's lock."""

from collections.abc import Collection, Iterator
from typing import TypeVar

from msgspec import Struct

T = TypeVar("T")


class Stage(Struct, frozen=True, gc=False):
    doing: str
    done: int
    total: int


class Progress:
    stage: Stage | None = None
    """None outside the loops that know their length."""

    def over(self, doing: str, items: Collection[T]) -> Iterator[T]:
        """The items, counted as the caller's loop takes them."""
        total = len(items)
        try:
            for done, item in enumerate(items):
                self.stage = Stage(doing, done, total)
                yield item
        finally:
            self.stage = None
