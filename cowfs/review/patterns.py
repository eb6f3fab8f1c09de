"""Matching whole paths against the patterns of a setting."""

import os
from collections.abc import Iterable

from cowfs.engine.patterns import Step, steps_of


class Patterns:
    def __init__(self, patterns: Iterable[str]) -> None:
        self._patterns = [steps_of(pattern) for pattern in patterns]

    def matches(self, path: bytes) -> bool:
        if not self._patterns:
            return False
        names = os.fsdecode(path).split("/")
        return any(_matches(steps, names) for steps in self._patterns)


def _matches(steps: list[Step], names: list[str]) -> bool:
    """It keeps every depth that the steps so far can reach, and so never backtracks."""
    depths: list[int] | range = [0]
    for step in steps:
        if step is None:
            depths = range(depths[0], len(names) + 1)
        else:
            depths = [depth + 1 for depth in depths if depth < len(names) and step(names[depth])]
            if not depths:
                return False
    return True
