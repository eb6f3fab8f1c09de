"""The records in which a client learns of two trees. They need no engine."""

from msgspec import Struct

from cowfs.results import Change


class Facts(Struct, frozen=True, array_like=True):
    """A directory's size and mtime follow its entries, and are left at 0."""

    mode: int
    uid: int
    gid: int
    size: int = 0
    mtime: int = 0


class Entry(Struct, frozen=True, array_like=True):
    """A change, with enough of both sides to notice that it is no longer the same one."""

    change: Change
    old: Facts | None
    new: Facts | None
    fold: str | None
    """The `.git` or the ignored directory that it lies in. A sensitive change has none."""

    @property
    def paths(self) -> tuple[str, ...]:
        change = self.change
        return (change.old_path, change.path) if change.old_path else (change.path,)


class Piece(Struct, frozen=True, array_like=True):
    """A file or a symlink. `offset` is its place in a payload; None if too large, or lost."""

    mode: int
    size: int
    offset: int | None
    ignored: bool


class History(Struct, frozen=True):
    """Commit ids of the project's own repository. A HEAD is None while its branch is unborn."""

    head: str | None
    first_head: str | None
    """At the baseline."""
    tips: list[str]
    """What the refs reached at the baseline."""
    other_refs: list[str]
    """The branches and the stash that the view has moved, and that are not at its HEAD."""
