"""The syntax of path patterns in settings.

A pattern matches at any depth unless it starts with `/` or `./`, and covers all that lies below.
`*`, `?` and `[...]` stay within one name, and `**` stands for any number of directories.
"""

import re
from collections.abc import Callable
from fnmatch import translate

Step = Callable[[str], object] | None
"""Matches one name. None is `**`."""


def steps_of(pattern: str) -> list[Step]:
    names = [name for name in pattern.split("/") if name not in ("", ".")]
    if not pattern.startswith(("/", "./")):
        names.insert(0, "**")
    return [None if name == "**" else re.compile(translate(name)).match for name in names]
