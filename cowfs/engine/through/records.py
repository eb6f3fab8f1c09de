"""The journal's records for a through view. Fields are stored by position: only append.

A *token* is the logical time at which an outside edit was noticed. Something is tainted for a
checkpoint when its token is later than the before-image that a rewind would restore.
"""

from typing import Literal

from msgspec import Struct

from cowfs.engine.timeline import Point, Retired
from cowfs.store.saved import Extent
from cowfs.store.stamps import Stamp, Time
from cowfs.store.table import Table

ROOT_ID = 1


class Place(Struct, frozen=True, array_like=True, gc=False):
    directory: int
    name: bytes


class Object(Struct, frozen=True, array_like=True, gc=False):
    """An inode as the view last left or saw it."""

    inode: int
    generation: int
    mode: int
    uid: int
    gid: int
    links: int
    stamp: Stamp
    places: tuple[Place, ...]
    """Some of its names. None once the view has removed all that it knew."""
    epoch: int
    """The latest epoch whose records refer to it."""
    born: int = 0
    """The epoch in which the view made it, or 0."""
    outside_ctime: int = 0
    """The ctime of its latest version that was not the view's."""
    token: int = 0
    attribute_token: int = 0
    """For changes of mode, owner or xattrs. `token` is for a file's bytes, a directory's names."""
    needed_by: tuple[int, ...] = ()
    """The epochs in which it lost a name, and for which the store holds it."""
    links_left: bool = False
    """It could not be held, but lives on under a name that the view does not know."""
    left: Place | None = None
    """The last name that the view took from it, at logical time `left_at`."""
    left_at: int = 0


class Name(Struct, frozen=True, array_like=True, gc=False):
    """A directory entry as the view last left or saw it. A child of 0 is none."""

    child: int
    epoch: int
    token: int = 0
    essence: bytes | None = None
    meant: int = 0
    """When the view last changed the essence."""
    mine: int = -1
    """The child that the view last put here, whatever came after."""


class NameImage(Struct, frozen=True, array_like=True, gc=False):
    """The before-image of a directory entry, taken at logical time `at`."""

    child: int
    at: int
    token: int


class Attributes(Struct, frozen=True, array_like=True):
    at: int
    mode: int
    uid: int
    gid: int
    xattrs: dict[bytes, bytes]
    target: bytes = b""
    device: int = 0


class Content(Struct, frozen=True, array_like=True, gc=False):
    """Heads a file's saved extents. Unless `whole`, they only fit the version with this token."""

    size: int
    blocks: int
    token: int
    whole: bool


class ObjectImage(Struct, frozen=True, array_like=True):
    """The before-image of an inode. Its parts are added as mutations come to need them."""

    at: int
    token: int
    atime: Time
    mtime: Time
    attributes: Attributes | None = None
    content: Content | None = None


class Binding(Struct, frozen=True, array_like=True, gc=False):
    """A name's change of child. With `made`, the mutation itself creates the new child."""

    directory: int
    name: bytes
    before: int
    after: int
    made: bool = False


class Intent(Struct, frozen=True, array_like=True):
    """The mutation in flight, so that recovery does not take its effects for outside edits."""

    began: int
    bindings: list[Binding]
    objects: list[int]
    size_after: int | None


class Lease(Struct, frozen=True, array_like=True):
    """Times between which the view may have changed the project without a barrier."""

    start: int
    end: int

    def covers(self, time: int) -> bool:
        return self.start <= time <= self.end


class Move(Struct, frozen=True, array_like=True, tag=1):
    object: int
    source: Place
    target: Place


class Attach(Struct, frozen=True, array_like=True, tag=2):
    """Give an object a name: from the store, by a link, or by making it again."""

    object: int
    target: Place


class Remove(Struct, frozen=True, array_like=True, tag=3):
    object: int
    source: Place
    hold: bool


class Restore(Struct, frozen=True, array_like=True, tag=4):
    """Put back an object's content, attributes and times."""

    object: int
    content: bool
    attributes: bool
    times: bool


class Clear(Struct, frozen=True, array_like=True, tag=5):
    """A name is as it was, so the outside edits that were overridden no longer count."""

    place: Place
    token: int


class Release(Struct, frozen=True, array_like=True, tag=6):
    """Drop the store's link to a file that is back in the project."""

    object: int


class Touch(Struct, frozen=True, array_like=True, tag=7):
    """Give a file a new mtime, so that build tools see that it has changed."""

    object: int


Step = Move | Attach | Remove | Restore | Clear | Release | Touch


class Batch(Struct, frozen=True, array_like=True):
    steps: list[Step]


class Mask(Struct, frozen=True, array_like=True):
    """The names and objects that a partial verb settled, from epoch `first` up to its own."""

    first: int
    names: list[Place]
    objects: list[int]
    commits: bool
    """Its objects then no longer count as new."""
    moves_landmark: bool
    landmark: bytes | None = None


class Rewind(Struct, frozen=True, array_like=True):
    """A recorded plan that has not been carried out to its end."""

    purpose: Literal["abort", "rollback", "undo", "revert"]
    """A revert takes back a commit of the journal of publishing, which stays in its history."""
    target: Point
    start: Point
    """The tree that the plan began from. Its steps are mutations in this epoch."""
    pid: int
    retaining: bool = True
    """False once displaced work had to be given up for space; there is then no way back."""
    mask: Mask | None = None
    path: bytes | None = None
    """These two make an abort a partial one."""
    verbs: list[Retired] = []
    """What an undo or a revert takes back."""
    stop: int | None = None
    """The first epoch that it leaves alone, if that is not its own."""


# Keys are given after each table.
OBJECTS = Table(b"O", Object)  # id
INODES = Table(b"I", int)  # inode number
NAMES = Table(b"N", Name)  # directory, name
NAME_IMAGES = Table(b"n", NameImage)  # epoch, directory, name
OBJECT_IMAGES = Table(b"o", ObjectImage)  # epoch, id
EXTENTS = Table(b"x", Extent)  # epoch, id, offset
HOLDS = Table(b"h", int)  # epoch, id; the value is its size on disk
EASED = Table(b"E", int)  # id; the value is its true mode
INTENT = Table(b"i", Intent)
LEASE = Table(b"l", Lease)
MASKS = Table(b"c", Mask)  # the last epoch that it covers
REVERTED = Table(b"r", bool)  # the first epoch of a commit
LAST_ID = Table(b"D", int)
REWIND = Table(b"R", Rewind)
PLAN = Table(b"P", Batch)  # batch number
STEPS_DONE = Table(b"p", int)
