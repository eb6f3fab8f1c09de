"""Keeping protected files out of the adapter's hands, where no rule would be asked."""

from collections.abc import Callable

from cowfs.engine.caches import Adapter
from cowfs.engine.nodes import Node


class Lender:
    """Stands in for the adapter. To the engine, a withheld loan is one that goes unused."""

    def __init__(self, adapter: Adapter, permits: Callable[[int, bool], bool]) -> None:
        """`permits` takes a node's number, and whether the loan is for writing."""
        self._adapter = adapter
        self._permits = permits
        self._withheld: dict[int, int] = {}

    def watch(self, directory: Node, fd: int) -> bool:
        return self._adapter.watch(directory, fd)

    def lend(self, number: int, fd: int, safe_from: int, until: int, allowance: int) -> None:
        if self._permits(number, safe_from != -1):
            self._adapter.lend(number, fd, safe_from, until, allowance)
        else:
            self._withheld[number] = allowance

    def lend_draft(
        self, node: Node, until: int, allowance: int, maker: int, *, apart: bool
    ) -> None:
        if self._permits(node.number, True):
            self._adapter.lend_draft(node, until, allowance, maker, apart=apart)
        else:
            self._withheld[node.number] = allowance

    def withhold(self, number: int) -> None:
        """Unlike the engine's recall, this touches no record, so it can be done in any mutation."""
        self._withheld[number] = self.recall(number)

    def recall(self, number: int) -> int:
        if number in self._withheld:
            return self._withheld.pop(number)
        return self._adapter.recall(number)

    def wake(self) -> None:
        self._adapter.wake()
