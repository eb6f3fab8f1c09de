"""What the engine and an adapter that caches owe one another."""

from typing import Protocol

from cowfs.engine.nodes import Node


class Adapter(Protocol):
    """Called with the engine's lock held: no method may block or call the engine."""

    def watch(self, directory: Node, fd: int) -> bool:
        """Report outside edits in this directory from now on, or return False."""

    def lend(self, number: int, fd: int, safe_from: int, until: int, allowance: int) -> None:
        """Read `fd` without asking, and write it at offsets from `safe_from` unless that is -1:
        no later than the time `until`, and no more than `allowance` bytes."""

    def lend_draft(
        self, node: Node, until: int, allowance: int, maker: int, *, apart: bool
    ) -> None:
        """Lend a new file for writing, and for the steps of the thread that made it. With `apart`
        its attributes change only in the slot."""

    def recall(self, number: int) -> int:
        """Stop using the descriptor. No call on it is in flight once this returns what is left of
        the allowance."""

    def wake(self) -> None:
        """There are stale caches to drop, or descriptors to close after a while."""


class Unmounted:
    """The adapter of a view that has none."""

    def __init__(self) -> None:
        self._allowances: dict[int, int] = {}

    def watch(self, directory: Node, fd: int) -> bool:
        return False

    def lend(self, number: int, fd: int, safe_from: int, until: int, allowance: int) -> None:
        self._allowances[number] = allowance

    def lend_draft(
        self, node: Node, until: int, allowance: int, maker: int, *, apart: bool
    ) -> None:
        self._allowances[node.number] = allowance

    def recall(self, number: int) -> int:
        return self._allowances.pop(number, 0)

    def wake(self) -> None:
        pass


class Caches:
    """Collects what changed behind the adapter's back, for it to drop once the lock is free."""

    def __init__(self) -> None:
        self.adapter: Adapter = Unmounted()
        self.entries: set[tuple[Node, bytes]] = set()
        self.attributes: set[Node] = set()
        self.contents: set[Node] = set()
        self.rewound: set[Node] = set()
        """Files whose write-back is discarded: their cached pages predate a rewind."""

    def discard(self) -> None:
        """For an adapter that has nothing to drop."""
        for stale in (self.entries, self.attributes, self.contents, self.rewound):
            stale.clear()

    def stale_entry(self, directory: Node, name: bytes) -> None:
        if directory.lookups:
            self.entries.add((directory, name))
            self.stale_content(directory)

    def stale_attributes(self, node: Node) -> None:
        if node.lookups:
            self.attributes.add(node)
            self.adapter.wake()

    def stale_content(self, node: Node) -> None:
        if node.lookups and node not in self.contents:
            self.contents.add(node)
            self.adapter.wake()
