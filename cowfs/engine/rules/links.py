"""Finding the protected names of a file that was reached by another of its hard links."""

import contextlib
import itertools
from collections import deque
from collections.abc import Iterator
from typing import TYPE_CHECKING

from cowfs.engine.nodes import Node
from cowfs.engine.rules import standing
from cowfs.engine.rules.statement import Rules

if TYPE_CHECKING:
    from cowfs.engine.engine import Engine

MOST_NAMES = 10_000


class Links:
    """Looks once, and only where the patterns lead from the top: the project is never walked."""

    def __init__(self, engine: "Engine", patterns: tuple[str, ...]) -> None:
        self._engine = engine
        self._patterns = tuple(f"./{pattern}" for pattern in patterns)
        self._places: dict[int, list[tuple[Node, bytes]]] | None = None

    def bring_in(self, node: Node) -> None:
        """Make those names known to the node."""
        if self._places is None:
            self._places = {}
            for found, directory, name in itertools.islice(self._walk(), MOST_NAMES):
                self._places.setdefault(found.inode, []).append((directory, name))
        for directory, name in self._places.get(node.inode, ()):
            if directory.path() is not None:
                with contextlib.suppress(OSError):
                    self._engine.lookup(directory, name)

    def _walk(self) -> Iterator[tuple[Node, Node, bytes]]:
        engine = self._engine
        waiting = deque([(engine.root, standing.of_project(Rules(deny_write=self._patterns)))])
        while waiting:
            directory, above = waiting.popleft()
            with contextlib.suppress(OSError):  # What cannot be listed is beyond the limit too.
                for name in engine.names(directory):
                    here = above.below(name)
                    if (here.unchangeable or here.may_deny_below) and (
                        found := engine.lookup(directory, name)
                    ):
                        yield found[0], directory, name
                        if found[0].is_directory:
                            waiting.append((found[0], here))
