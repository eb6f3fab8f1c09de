"""A setting's value, and where it came from."""

from typing import Literal

from msgspec import Struct

Value = str | int | float | tuple[str, ...] | None
Source = Literal["default", "user", "project", "environment", "flag"]


class Setting(Struct, frozen=True):
    """`origin` is a file and line, a variable or a flag; several, if they add to a list."""

    value: Value
    source: Source = "default"
    origin: str = "default"

    @property
    def explicit(self) -> bool:
        return self.source in ("environment", "flag")


Layer = dict[str, Setting]
"""By dotted key."""
