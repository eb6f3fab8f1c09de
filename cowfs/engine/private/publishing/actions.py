"""What a publish does to the project. Nodes here are those of the publishing engine."""

import os
from dataclasses import dataclass, field

from cowfs.engine.nodes import Node
from cowfs.engine.private.publishing.reasons import BROKEN
from cowfs.engine.private.records import Attributes, Object, Place
from cowfs.errors import ConflictError

_WAYS_ON = (
    "`cowfs update` brings the conflicts into the view to resolve;"
    " `cowfs commit --ours` or `--theirs` settles them for one side"
)
_ONLY_THEIRS = (
    "`cowfs commit --theirs` gives up the view's part of a file that was rewritten,"
    " and its side of any other conflict"
)


@dataclass(frozen=True, slots=True)
class Sighting:
    """What the project had under a name when the plan was made."""

    directory: Node
    name: bytes
    node: Node
    status: os.stat_result


@dataclass(slots=True)
class Spot:
    """A directory of the view, and the project's directory that it becomes."""

    id: int
    path: bytes
    node: Node | None
    parent: "Spot | None" = None
    lost: bool = False
    """The project no longer has it. It is made again only if something is to go there."""
    needed: bool = True

    def require(self) -> None:
        spot: Spot | None = self
        while spot is not None and not spot.needed:
            spot.needed, spot = True, spot.parent


@dataclass(slots=True)
class Update:
    """Change in place an object that the project has."""

    sighting: Sighting
    id: int
    record: Object
    write: bool
    merged: bytes | None
    times: bool


@dataclass(slots=True)
class Arrival:
    """Give an object a name: by moving or linking `source`, or else by making it."""

    spot: Spot
    name: bytes
    id: int
    record: Object
    attributes: Attributes
    replaces: Sighting | None = None
    source: Sighting | None = None
    moves: bool = False
    merged: bytes | None = None
    inside: Spot | None = None


@dataclass(frozen=True, slots=True)
class Finish:
    """A directory's attributes and times, which come last."""

    spot: Spot
    record: Object
    made: bool
    mtime: int | None


@dataclass(frozen=True, slots=True)
class Clash:
    """A path that both sides changed. `text` is their merge, with markers unless it is clean."""

    path: bytes
    place: Place
    reason: str
    text: bytes | None = None


@dataclass
class Actions:
    updates: list[Update] = field(default_factory=list)
    removals: list[Sighting] = field(default_factory=list)
    """Children before their directories."""
    arrivals: list[Arrival] = field(default_factory=list)
    """Directories before their children."""
    finishes: list[Finish] = field(default_factory=list)
    present: dict[int, Sighting] = field(default_factory=dict)
    """New files of the view that the project already has, byte for byte."""
    files: list[bytes] = field(default_factory=list)
    """The paths whose content the view gives or takes."""
    retouched: dict[bytes, os.stat_result] = field(default_factory=dict)
    """The files that keep the project's content, with their status before the publish."""
    adjusted: list[bytes] = field(default_factory=list)
    """The paths that end up other than the view had them."""
    merged: list[Clash] = field(default_factory=list)
    settled: list[Clash] = field(default_factory=list)
    conflicts: list[Clash] = field(default_factory=list)

    def refuse_conflicts(self) -> None:
        reasons = {os.fsdecode(clash.path): clash.reason for clash in self.conflicts}
        if not reasons:
            return
        counted = "1 path conflicts" if len(reasons) == 1 else f"{len(reasons)} paths conflict"
        raise ConflictError(
            f"{counted} with the project, so nothing was published",
            paths=sorted(reasons),
            reasons=reasons,
            hint=_ONLY_THEIRS if BROKEN in reasons.values() else _WAYS_ON,
        )
