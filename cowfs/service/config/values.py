"""The kinds of value that settings have. Each reads TOML's types and plain text alike."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence

from cowfs.errors import UsageError
from cowfs.service.config.setting import Value
from cowfs.service.sizes import parse_size, spell_size

VIEW_NAME = r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,63}"

_QUOTED = 60
_LONGEST_ENTRY = 1024
_DAYS = {"s": 1 / 86400, "min": 1 / 1440, "h": 1 / 24, "d": 1, "w": 7}
# A bare `m` could be minutes or months.
_AGE = (
    r"(\d{1,9}(?:\.\d{1,9})?)\s*"
    r"(?:(s)(?:ec(?:ond)?s?)?|(min)(?:ute)?s?|(h)(?:ours?)?|(d)(?:ays?)?|(w)(?:eeks?)?)?"
)


class Kind(ABC):
    @abstractmethod
    def read(self, name: str, raw: object) -> Value:
        """`name` is what an error calls the setting."""

    def from_text(self, name: str, text: str) -> Value:
        return self.read(name, text)

    def spell(self, value: Value) -> str:
        return "none" if value is None else str(value)


class Choice(Kind):
    def __init__(self, *choices: str, aliases: Mapping[str, str] | None = None) -> None:
        self.choices = choices
        self._meanings = {choice: choice for choice in choices} | dict(aliases or {})

    def read(self, name: str, raw: object) -> Value:
        hint = f"choose from {', '.join(self.choices)}"
        if not isinstance(raw, str):
            raise UsageError(f"{name} takes a word in quotes, not {describe(raw)}", hint=hint)
        if (choice := self._meanings.get(raw.strip().lower())) is None:
            raise UsageError(f"unknown {name.lstrip('-')} {describe(raw)}", hint=hint)
        return choice


class Count(Kind):
    def __init__(self, most: int, *, least: int = 0) -> None:
        self._least = least
        self._most = most

    def read(self, name: str, raw: object) -> Value:
        number = int(raw) if isinstance(raw, str) and re.fullmatch(r"\s*\d{1,18}\s*", raw) else raw
        if type(number) is not int or not self._least <= number <= self._most:
            raise UsageError(f"{name} takes {self._least} to {self._most}, not {describe(raw)}")
        return number


class Amount(Kind):
    def __init__(self, least: float, most: float) -> None:
        self._least = least
        self._most = most

    def read(self, name: str, raw: object) -> Value:
        text = str(raw).strip() if isinstance(raw, str | int | float) else ""
        if (
            not re.fullmatch(r"\d{1,9}(\.\d{1,9})?", text)
            or not self._least <= float(text) <= self._most
        ):
            raise UsageError(f"{name} takes {self._least} to {self._most}, not {describe(raw)}")
        return float(text)


class Word(Kind):
    def __init__(self, noun: str, shape: str) -> None:
        self._noun = noun
        self._shape = shape

    def read(self, name: str, raw: object) -> Value:
        if not isinstance(raw, str) or not re.fullmatch(self._shape, raw.strip()):
            raise UsageError(f"{name} names {self._noun}, and {describe(raw)} is not one")
        return raw.strip()


class Size(Kind):
    def __init__(self, noun: str, *, least: int) -> None:
        self._noun = noun
        self._least = least

    def read(self, name: str, raw: object) -> Value:
        size = parse_size(str(raw)) if isinstance(raw, str | int) else None
        if size is None or size < self._least:
            raise UsageError(
                f"{describe(raw)} cannot be {self._noun}",
                hint='give a size, such as "500M" or "20G"',
            )
        return size

    def spell(self, value: Value) -> str:
        return spell_size(value) if isinstance(value, int) else "auto"


class Age(Kind):
    """In days."""

    def read(self, name: str, raw: object) -> Value:
        found = re.fullmatch(_AGE, str(raw).strip().lower())
        if found is None:
            raise UsageError(
                f"{name} takes a length of time, not {describe(raw)}",
                hint='give one such as "90min", "12h", "30d" or "2w"',
            )
        unit = next(filter(None, found.groups()[1:]), "d")
        return float(found[1]) * _DAYS[unit]

    def spell(self, value: Value) -> str:
        assert isinstance(value, int | float)
        for unit, days in reversed(_DAYS.items()):
            if unit != "w" and (amount := round(value / days, 6)) == int(amount):
                return f"{int(amount)}{unit}"
        return f"{value:f}d"


class Origin(Kind):
    """`VIEW[@CHECKPOINT]`, or empty for none."""

    def read(self, name: str, raw: object) -> Value:
        if not isinstance(raw, str) or not re.fullmatch(f"(?s)(?:{VIEW_NAME}(?:@.+)?)?", raw):
            raise UsageError(f"{name} takes VIEW or VIEW@CHECKPOINT, not {describe(raw)}")
        return raw or None

    def spell(self, value: Value) -> str:
        return str(value or '""')


class Entries(Kind):
    """A list, whose entries must match `shape` once `tidy` has been at them."""

    def __init__(self, noun: str, shape: str, tidy: Callable[[str], str] = str) -> None:
        self._noun = noun
        self._shape = shape
        self._tidy = tidy

    def read(self, name: str, raw: object) -> Value:
        if not isinstance(raw, list):
            raise UsageError(
                f"{name} takes a list, not {describe(raw)}", hint='write it as ["one", "another"]'
            )
        return tuple(dict.fromkeys(self._entry(name, entry) for entry in raw))

    def from_text(self, name: str, text: str) -> Value:
        return self.read(name, [entry.strip() for entry in text.split(",") if entry.strip()])

    def spell(self, value: Value) -> str:
        return json.dumps(value, ensure_ascii=False)

    def _entry(self, name: str, raw: object) -> str:
        if isinstance(raw, str) and len(raw) <= _LONGEST_ENTRY:
            entry = self._tidy(raw)
            if re.fullmatch(self._shape, entry):
                return entry
        raise UsageError(f"{name} lists {self._noun}, and {describe(raw)} is not one")


def describe(raw: object) -> str:
    if isinstance(raw, dict):
        return "a table"
    if isinstance(raw, Sequence) and not isinstance(raw, str):
        return "a list"
    text = repr(raw) if isinstance(raw, str) else str(raw).lower()
    return text if len(text) <= _QUOTED else text[:_QUOTED] + "..."
