"""Sorting the `filesystem` settings into the rules inside the project and those beyond it.

`project` and `home` are absolute and hold no symlink. An entry that covers the project from above
belongs to both sides.
"""

import posixpath
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from cowfs.engine.rules.statement import EVERYTHING, Rules

_ANY_DEPTH = "**"


class Outside(NamedTuple):
    """Absolute paths, which may hold wildcards."""

    allow_write: tuple[str, ...]
    deny_write: tuple[str, ...]
    deny_read: tuple[str, ...]
    allow_read: tuple[str, ...]


def inside(
    project: str,
    home: str,
    allow_write: Sequence[str],
    deny_write: Sequence[str],
    deny_read: Sequence[str],
    allow_read: Sequence[str],
) -> Rules:
    """A relative denial matches at any depth. A relative grant does not: `src` must not open
    `.git/src`, and a project's file may narrow a grant only to what lies below it."""
    site = _Site(project, home)
    hidden = site.patterns(deny_read, floating=True)
    # Leave to read a directory above the project is not meant to undo the rules within it.
    above = [entry for entry in allow_read if site.covers_from_above(entry)]
    if above:
        hidden = site.patterns(
            (entry for entry in deny_read if not site.covers_from_above(entry)), floating=True
        )
    shown = site.patterns((entry for entry in allow_read if entry not in above), floating=False)
    if not hidden or EVERYTHING in shown:
        hidden = shown = ()
    return Rules(
        allow_write=site.patterns(allow_write, floating=False),
        deny_write=site.patterns(deny_write, floating=True),
        deny_read=hidden,
        allow_read=shown,
    )


def outside(
    project: str,
    home: str,
    allow_write: Sequence[str],
    deny_write: Sequence[str],
    deny_read: Sequence[str],
    allow_read: Sequence[str],
) -> Outside:
    site = _Site(project, home)
    return Outside(*map(site.beyond, (allow_write, deny_write, deny_read, allow_read)))


class _Site:
    def __init__(self, project: str, home: str) -> None:
        self._project = project
        self._top = _names(project)
        self._home = home

    def patterns(self, entries: Iterable[str], *, floating: bool) -> tuple[str, ...]:
        found = {_pattern(rest) for entry in entries for rest in self._within(entry, floating)}
        return (EVERYTHING,) if EVERYTHING in found else tuple(sorted(found))

    def beyond(self, entries: Iterable[str]) -> tuple[str, ...]:
        paths = (self._absolute(entry) for entry in entries)
        return tuple(dict.fromkeys("/" + "/".join(p) for p in paths if not self._contains(p)))

    def covers_from_above(self, entry: str) -> bool:
        whole = self.patterns([entry], floating=False) == (EVERYTHING,)
        return whole and not self._contains(self._absolute(entry))

    def _absolute(self, entry: str) -> list[str]:
        if _starts_at_home(entry):
            entry = self._home + entry[1:]
        return _names(posixpath.normpath(posixpath.join(self._project, entry)))

    def _contains(self, path: list[str]) -> bool:
        return path[: len(self._top)] == self._top

    def _within(self, entry: str, floating: bool) -> list[list[str]]:
        """Each remainder of an entry, once the project's own path has been matched."""
        path = self._absolute(entry)
        if self._contains(path):
            anchored = entry.startswith(("/", "./")) or _starts_at_home(entry)
            floats = floating and not anchored and ".." not in entry.split("/")
            return [[_ANY_DEPTH] * floats + path[len(self._top) :]]
        rests = [path]
        for name in self._top:
            rests = [after for rest in rests for after in _past(rest, name)]
            rests = [rest for index, rest in enumerate(rests) if rest not in rests[:index]]
        return rests


def _past(steps: list[str], name: str) -> list[list[str]]:
    if not steps:
        return [steps]
    if steps[0] == _ANY_DEPTH:
        return [steps, *_past(steps[1:], name)]
    return [steps[1:]] if steps[0] == name or fnmatchcase(name, steps[0]) else []


def _pattern(steps: list[str]) -> str:
    floats = steps[:1] == [_ANY_DEPTH]
    kept = [index for index, step in enumerate(steps) if step != _ANY_DEPTH]
    if not kept:
        return EVERYTHING
    return ("" if floats else "./") + "/".join(steps[kept[0] : kept[-1] + 1])


def _starts_at_home(entry: str) -> bool:
    return entry == "~" or entry.startswith("~/")


def _names(path: str) -> list[str]:
    return [name for name in path.split("/") if name]
