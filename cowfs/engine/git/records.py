"""What a git view keeps in its journal. The snapshots themselves are in the shadow repository."""

from msgspec import Struct

from cowfs.engine.git.archive import Saved
from cowfs.engine.timeline import Point, Retired
from cowfs.store.table import Table


class Start(Struct, frozen=True, array_like=True):
    """The project at the start of an epoch."""

    saved: Saved
    size: int
    """What the repository has grown by since the start before."""


class Settled(Struct, frozen=True, array_like=True):
    """A partial commit or abort: from the epoch `first` up to the verb's own, each checkpoint has
    these paths as `donor` does. No snapshot is changed, so undo only takes this record away."""

    first: int
    donor: Saved
    paths: list[bytes]


class Restore(Struct, frozen=True, array_like=True):
    """An abort, or with `verbs` an undo, that is on its way from `source` to `target`."""

    source: Saved
    target: Saved
    began: Point
    pid: int
    point: Point | None = None
    """Where an abort goes; None if it takes back a part of one file."""
    paths: list[bytes] | None = None
    """Those that a partial abort settles."""
    named: bytes | None = None
    verbs: list[Retired] = []
    failed: bool = False
    """It is on its way back to `source`."""
    rewriting: bytes | None = None
    """The file that it last began to change in place."""


STARTS = Table(b"3", Start)  # epoch
SETTLED = Table(b"4", Settled)  # the verb's epoch
RESTORE = Table(b"5", Restore)
LATEST = Table(b"6", Start)
"""The newest snapshot, whose stamps spare the next one from reading files."""
EASED = Table(b"7", dict[bytes, int])
GARBAGE = Table(b"8", int)
"""Roughly the bytes that only forgotten snapshots have."""
