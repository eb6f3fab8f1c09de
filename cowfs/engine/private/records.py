"""The journal's records for a private view. Fields are stored by position: only append.

The project, as it lies under the overlay, is called *lower*. A *generation* is the overlay since
one baseline, and is numbered by that baseline's epoch.
"""

import stat

from msgspec import Struct

from cowfs.engine.timeline import Point, Retired
from cowfs.store.stamps import Stamp, Time
from cowfs.store.table import Table

ROOT_ID = 1


class Place(Struct, frozen=True, array_like=True, gc=False):
    directory: int
    name: bytes


class Attributes(Struct, frozen=True, array_like=True, gc=False):
    mode: int
    uid: int
    gid: int
    xattrs: dict[bytes, bytes] = {}
    target: bytes = b""
    device: int = 0


class Base(Struct, frozen=True, array_like=True, gc=False):
    """The version of a lower object that the view's changes began from."""

    origin: Place
    """Its name, in the directory at the origin of that id."""
    inode: int
    generation: int
    links: int
    stamp: Stamp
    attributes: Attributes
    saved: int = 0
    """The epoch whose layer has a copy of its content, or 0."""
    stale: bool = False
    """The view had last read another version."""
    inherited: int = 0
    """In a fork, the epoch whose stratum is this version: the source has published it."""
    checksum: int | None = None
    """Of the saved copy."""


class Stratum(Struct, frozen=True, array_like=True, gc=False):
    """A file in one epoch's layer. It has all bytes from `floor` up, and below that its spans."""

    epoch: int
    floor: int


class Object(Struct, frozen=True, array_like=True, gc=False):
    """Something that the view made or changed, or a directory on the way to such a thing."""

    attributes: Attributes
    """While they equal the base's, the view shows lower's."""
    links: int
    """Its link count; with a base, what the view added to lower's."""
    places: tuple[Place, ...]
    """Some of its names."""
    born: int
    """The epoch in which this record was made."""
    ctime: int
    base: Base | None = None
    strata: tuple[Stratum, ...] = ()
    """Oldest first. Without any, a file has lower's content."""
    atime: Time | None = None
    mtime: Time | None = None
    """Overrides the time of the top stratum, or of lower."""
    inode: int = 0
    """Set unless it shows the base's."""
    unresolved: int = 0
    """Its ctime when an update left it in conflict. Any change to it resolves that."""
    absorbed: bool = False
    """On a fork's root: what it inherited has been published, and has become its base."""
    freshened: tuple[Time, Time] | None = None
    """The mtime that an abort gave it, which is no pending change, and the one that it had."""

    @property
    def kind(self) -> int:
        return stat.S_IFMT(self.attributes.mode)

    @property
    def is_directory(self) -> bool:
        return stat.S_ISDIR(self.attributes.mode)

    @property
    def is_whole(self) -> bool:
        """Whether its content is one file in a layer."""
        return bool(self.strata) and not self.strata[-1].floor

    @property
    def needs_lower(self) -> bool:
        """Whether some of its content is still lower's."""
        regular = stat.S_ISREG(self.attributes.mode)
        return regular and (not self.strata or self.strata[0].floor > 0)


class Entry(Struct, frozen=True, array_like=True, gc=False):
    """A name that the overlay decides. A child of 0 is a whiteout; a base of 0, lower had none."""

    child: int
    base: int
    basis: bytes | None = None
    reported_lost: bool = False
    """An update has told that the project no longer has this directory."""


class Seen(Struct, frozen=True, array_like=True, gc=False):
    """The version of a lower file that the view last read."""

    inode: int
    stamp: Stamp
    checksum: int | None = None


class Replaced(Struct, frozen=True, array_like=True, gc=False):
    """What a record was before an epoch first changed it. The key's letter tells which field."""

    entry: Entry | None = None
    object: Object | None = None
    inode: int | None = None


class Portion(Struct, frozen=True, array_like=True):
    """Some of the overlay's entries and objects."""

    places: list[Place]
    objects: list[int]


class Committing(Struct, frozen=True, array_like=True):
    """What recovery needs to finish a commit whose publish took place."""

    message: bytes | None
    pid: int
    portion: Portion | None = None
    path: bytes | None = None


class Undoing(Struct, frozen=True, array_like=True):
    verbs: list[Retired]
    newer: Portion
    pid: int


class Forking(Struct, frozen=True, array_like=True):
    """In the copy of a journal: the view with this uid has yet to make it its own."""

    uid: str
    point: Point | None
    pid: int
    token: bytes


class Eased(Struct, frozen=True, array_like=True):
    path: bytes
    mode: int


# Keys are given after each table.
ENTRIES = Table(b"A", Entry)  # generation, directory, name
OBJECTS = Table(b"B", Object)  # generation, id
INODES = Table(b"J", int)  # generation, inode number; only of files with several links
REPLACED = Table(b"U", Replaced)  # epoch, letter of the table, key within the generation
DISTILLED = Table(b"u", bool)  # generation, directory, name; the entries that have an essence
MARKED = Table(b"m", bool)  # generation; an update has written conflict markers
LAYERS = Table(b"G", bytes)  # epoch; the value is the layer's name
LAYER_SIZES = Table(b"g", int)  # epoch
SPANS = Table(b"W", int)  # epoch, id, start; the value is the end
SEEN = Table(b"V", Seen)  # the directory's inode number, name; or a linked file's inode number
SEEN_AT = Table(b"v", Seen)  # digest of the lower path
EASED = Table(b"e", Eased)  # digest of the lower path
DOUBTED = Table(b"b", int)  # the epoch in which the machine last went down, in fast mode
LAST_ID = Table(b"d", int)
START = Table(b"s", int)  # the id of the checkpoint at which a fork began
FORKS = Table(b"T", bytes)  # generation, pending mutations; the token of that state
INHERITED = Table(b"t", bytes)  # the token of the state at which a fork began
FORKING = Table(b"f", Forking)
PUBLISHING = Table(b"F", bytes)  # the receipt that a publish in flight will leave
COMMITTING = Table(b"X", Committing)
UNDOING = Table(b"Y", Undoing)  # while the project is being put back
UNNOTED = Table(b"Z", list[int])  # in the journal of publishing: files being put back
UNTIDY = Table(b"q", list[bytes])  # in the journal of publishing: an epoch; the tokens to announce
RECEIPTS = Table(b"Q", bytes)  # in the journal of publishing: the view's uid
