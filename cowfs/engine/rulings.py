"""How the layers above steer the publishing of paths that follow rules of their own."""

from dataclasses import dataclass, field

from msgspec import Struct


class Touched(Struct, frozen=True):
    """A path that publishing would add, change or delete."""

    path: bytes
    is_directory: bool
    deleted: bool
    contested: bool
    """The project's version is no longer the one that the view's change began from."""
    base: bytes | None
    """That version's content; None if there was none, or it was not saved."""
    basis: bytes | None
    """What `Conventions.basis` returned just before the view first changed this name."""


@dataclass
class Rulings:
    """Paths in neither set are merged, or are in conflict, like any other."""

    theirs: set[bytes] = field(default_factory=set)
    """Leave the project's version, or its absence. For a directory, nothing below is published."""
    ours: set[bytes] = field(default_factory=set)
    """Publish the view's version, whatever the project has."""
    written: dict[bytes, bytes | None] = field(default_factory=dict)
    """Further files to write after all else, with their parent directories; None deletes."""
    locks: set[bytes] = field(default_factory=set)
    """Files to create exclusively before anything is published, and to remove afterwards."""
    notices: list[str] = field(default_factory=list)
