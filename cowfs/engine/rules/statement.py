"""What may be read and changed in the project."""

from msgspec import Struct

EVERYTHING = "."


class Rules(Struct, frozen=True, kw_only=True):
    """Patterns relative to the project. Each list is sorted and in its plainest form."""

    allow_write: tuple[str, ...] = (EVERYTHING,)
    deny_write: tuple[str, ...] = ()
    deny_read: tuple[str, ...] = ()
    allow_read: tuple[str, ...] = ()


NO_RULES = Rules()
