"""How a path stands with the rules, worked out name by name from the top of the project."""

import functools
import json
import os
from collections.abc import Iterable
from dataclasses import dataclass

from msgspec import structs

from cowfs.engine.patterns import Step, steps_of
from cowfs.engine.rules.statement import Rules

_MOST_STANDINGS = 4096


@dataclass(frozen=True, eq=False)
class Rule:
    """One pattern of one setting."""

    key: str
    pattern: str
    steps: list[Step]

    @functools.cached_property
    def text(self) -> str:
        return f"{self.key} = {json.dumps(self.pattern, ensure_ascii=False)}"


_Cursor = tuple[Rule, int]
"""A rule, and how many of its steps have been matched."""

_NOT_GRANTED = "allow_write does not cover it"


class Standing:
    """Each of `unreadable`, `unchangeable` and `on_the_way` is the reason, or None."""

    def __init__(
        self, cursors: frozenset[_Cursor], matched: frozenset[Rule], entered: frozenset[Rule]
    ) -> None:
        self._matched = matched
        self._roaming = [(rule, at) for rule, at in cursors if rule.steps[at] is None]
        self._waiting = [(step, (rule, at)) for rule, at in cursors if (step := rule.steps[at])]
        granted = {rule.key for rule in matched}
        denying = {"deny_write"} if "allow_read" in granted else {"deny_write", "deny_read"}
        self.unreadable = _first(matched, denying & {"deny_read"})
        self.unchangeable = (
            _first(matched, {"deny_write"})
            or self.unreadable
            or (None if "allow_write" in granted else _NOT_GRANTED)
        )
        self.on_the_way = _first(entered, denying)
        """A denial names this path as a directory. A symlink here would decide what lies in it."""
        self._threats = frozenset(cursor for cursor in cursors if cursor[0].key in denying)
        self.may_deny_below = bool(self._threats)

    def escaped_at(self, other: "Standing") -> str | None:
        """A denial that reaches into a directory here, but would not reach into it there."""
        return min((rule.text for rule, _ in self._threats - other._threats), default=None)

    def below(self, name: bytes) -> "Standing":
        text = os.fsdecode(name)
        return _after(self, tuple([cursor for step, cursor in self._waiting if step(text)]))


def of_project(rules: Rules) -> Standing:
    cursors = [
        (Rule(key, pattern, steps_of(pattern)), 0)
        for key, patterns in structs.asdict(rules).items()
        for pattern in patterns
    ]
    return _settled(cursors, frozenset(), ())


@functools.lru_cache(_MOST_STANDINGS)
def _after(above: Standing, hits: tuple[_Cursor, ...]) -> Standing:
    advanced = [(rule, at + 1) for rule, at in hits]
    return _settled([*above._roaming, *advanced], above._matched, (rule for rule, _ in hits))


def _settled(cursors: list[_Cursor], matched: frozenset[Rule], hit: Iterable[Rule]) -> Standing:
    for rule, at in cursors:  # It grows meanwhile: `**` may stand for no directory at all.
        if at == len(rule.steps):
            matched |= {rule}
        elif rule.steps[at] is None:
            cursors.append((rule, at + 1))
    live = frozenset(cursor for cursor in cursors if cursor[0] not in matched)
    return _shared(live, matched, frozenset(hit) - matched)


_shared = functools.lru_cache(_MOST_STANDINGS)(Standing)


def _first(rules: Iterable[Rule], keys: set[str]) -> str | None:
    return min((rule.text for rule in rules if rule.key in keys), default=None)
