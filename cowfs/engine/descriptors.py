"""A bounded cache of open descriptors, one for each node."""

from collections import OrderedDict, deque
from collections.abc import Callable

from cowfs.disk import entries, limits
from cowfs.engine.nodes import CLOSED, READ, WRITE, Node

_MOST = 512
_MOST_BRIEF = 64


class Descriptors:
    """A descriptor stays valid until its node's access is raised, or 32 others have been used."""

    def __init__(self, recall: Callable[[Node], None]) -> None:
        self._recall = recall
        self._cached: OrderedDict[Node, None] = OrderedDict()
        self._brief: deque[Node] = deque()
        self.pinned: set[Node] = set()
        """Nodes that only their descriptor can reach."""
        self.writable: set[Node] = set()
        self._limit = limits.most_descriptors()
        self._share = max(32, min(_MOST, self._limit // 4))

    def use(self, node: Node) -> int:
        if node in self._cached:
            self._cached.move_to_end(node)
        return node.fd

    def give(self, node: Node, fd: int, access: int) -> int:
        self._close(node)
        node.fd, node.access = fd, access
        if node not in self.pinned:
            self._cached[node] = None
            self._cached.move_to_end(node)
            if access == WRITE:
                self.writable.add(node)
            if len(self._cached) > self._share:
                self.close(next(iter(self._cached)))
        return fd

    def give_briefly(self, node: Node, fd: int) -> None:
        """For reading. Only the latest few stay, so that a grep does not empty the cache."""
        if len(self._brief) == _MOST_BRIEF:
            oldest = self._brief.popleft()
            if oldest.access == READ and oldest not in self.pinned:
                self.close(oldest)
        self._brief.append(node)
        self.give(node, fd, READ)

    def may_pin(self, *, spare: bool = False) -> bool:
        """Whether there is room. The spare room is for files that cannot go into the store."""
        return len(self.pinned) < (self._limit - self._share - 128 if spare else self._share)

    def pin(self, node: Node) -> None:
        self._cached.pop(node, None)
        self.writable.discard(node)
        self.pinned.add(node)

    def unpin(self, node: Node) -> None:
        if node in self.pinned:
            self.close(node)

    def close(self, node: Node) -> None:
        self._close(node)
        self._cached.pop(node, None)
        self.pinned.discard(node)

    def close_writable(self) -> None:
        """A program cannot be run from the project while we have it open for writing."""
        for node in list(self.writable):
            self.close(node)

    def close_cached(self) -> None:
        for node in list(self._cached):
            self.close(node)

    def close_directories(self) -> None:
        for node in [node for node in self._cached if node.is_directory]:
            self.close(node)

    def close_all(self) -> None:
        for node in [*self._cached, *self.pinned]:
            self.close(node)

    def _close(self, node: Node) -> None:
        if node.fd >= 0:
            if node.loaned:
                self._recall(node)
            fd, node.fd, node.access = node.fd, -1, CLOSED
            self.writable.discard(node)
            entries.close(fd)
