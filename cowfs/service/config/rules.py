"""What a project's file may do to each kind of setting: tighten it, and never loosen it."""

import posixpath
import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from fnmatch import fnmatchcase

from cowfs.service.config.setting import Value


class Rule(ABC):
    @abstractmethod
    def tighten(self, users: Value, projects: Value) -> tuple[Value, Value]:
        """The outcome, and what is ignored of the project's value, or None."""


class Free(Rule):
    """No value is safer than another."""

    def tighten(self, users: Value, projects: Value) -> tuple[Value, Value]:
        return projects, None


class Ranked(Rule):
    """`levels` go from loose to tight, and the words of one level are as tight as each other."""

    def __init__(self, *levels: str) -> None:
        self._ranks: dict[Value, int] = {
            word: rank for rank, level in enumerate(levels) for word in level.split()
        }

    def loosens(self, before: Value, after: Value) -> bool:
        return self._ranks[after] < self._ranks[before]

    def tighten(self, users: Value, projects: Value) -> tuple[Value, Value]:
        return (users, projects) if self.loosens(users, projects) else (projects, None)


class Bound(Rule):
    """A number that may only go the way of `pick`."""

    def __init__(self, pick: Callable[[float, float], float]) -> None:
        self._pick = pick

    def tighten(self, users: Value, projects: Value) -> tuple[Value, Value]:
        assert isinstance(projects, int | float)
        if isinstance(users, int | float) and self._pick(users, projects) != projects:
            return users, projects
        return projects, None


class Adding(Rule):
    """A list that every layer adds to."""

    def tighten(self, users: Value, projects: Value) -> tuple[Value, Value]:
        return tuple(dict.fromkeys((*entries(users), *entries(projects)))), None


class Narrowing(Rule):
    """A list of grants. What remains is what both the user and the project grant.

    An entry that `outranks` lifts denials which a wider one leaves, as `~/.ssh` does and `~` does
    not. A project can only repeat such an entry.
    """

    def __init__(self, covers: Callable[[str, str], bool], outranks: Callable[[str], bool]) -> None:
        self._covers = covers
        self._outranks = outranks

    def tighten(self, users: Value, projects: Value) -> tuple[Value, Value]:
        granted = [
            entry
            for entry in self._within(projects, users)
            if not self._outranks(entry) or self._repeats(entry, users)
        ]
        beyond = tuple(entry for entry in entries(projects) if entry not in granted)
        return tuple(dict.fromkeys((*granted, *self._within(users, beyond)))), beyond or None

    def _repeats(self, entry: str, users: Value) -> bool:
        return any(self._covers(entry, own) and self._covers(own, entry) for own in entries(users))

    def _within(self, narrow: Value, wide: Value) -> list[str]:
        return [
            entry
            for entry in entries(narrow)
            if any(self._covers(other, entry) for other in entries(wide))
        ]


def entries(value: Value) -> tuple[str, ...]:
    assert isinstance(value, tuple)
    return value


def has_wildcard(pattern: str) -> bool:
    return re.search(r"[*?[]", pattern) is not None


def path_covers(wide: str, narrow: str) -> bool:
    if ".." in narrow.split("/"):
        return wide == narrow
    wide, narrow = (posixpath.normpath(re.sub(r"(^|/)\*\*$", r"\1", p)) for p in (wide, narrow))
    if wide == ".":
        return not narrow.startswith(("/", "~", "$"))
    return narrow == wide or narrow.startswith(wide.rstrip("/") + "/")


def leaves_project(path: str) -> bool:
    return path.startswith(("/", "~")) or ".." in path.split("/")


def is_address(host: str) -> bool:
    from cowfs.sandbox.network.hosts import parse_entry

    hosts = parse_entry(host).hosts
    return hosts == "localhost" or not isinstance(hosts, str)


def name_covers(wide: str, narrow: str) -> bool:
    """Matching one pattern against another is sound only if the wider has no wildcard but `*`."""
    if has_wildcard(narrow) and has_wildcard(wide.replace("*", "")):
        return wide == narrow
    return fnmatchcase(narrow, wide)
