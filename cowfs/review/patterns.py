"""Path patterns as settings have them.

A pattern matches at any depth unless it starts with `/` or `./`, and covers all that lies below.
`*`, `?` and `[...]` stay within one name, and `**` stands for any number of directories.
"""

import os
import re
from collections.abc import Callable, Iterable
from fnmatch import translate

_Step = Callable[[str], object] | None
"""Matches one name. None is `**`."""


class Patterns:
    def __init__(self, patterns: Iterable[str]) -> None:
        self._patterns = [_steps(pattern) for pattern in patterns]

    def matches(self, path: bytes) -> bool:
        if not self._patterns:
            return False
        names = os.fsdecode(path).split("/")
        return any(_matches(steps, names) for steps in self._patterns)


def _steps(pattern: str) -> list[_Step]:
    names = [name for name in pattern.split("/") if name not in ("", ".")]
    if not pattern.startswith(("/", "./")):
        names.insert(0, "**")
    return [None if name == "**" else re.compile(translate(name)).match for name in names]


def _matches(steps: list[_Step], names: list[str]) -> bool:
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
