"""What the working copy held when it was last compared with the view.

Fields are stored by position: only append.
"""

from collections import defaultdict
from enum import IntEnum

from msgspec import Struct
from msgspec.structs import replace

from cowfs.engine.private.lower import digest
from cowfs.engine.private.records import Attributes
from cowfs.engine.scanning.folder import Sight
from cowfs.store.journal import Journal
from cowfs.store.table import Table


class Known(Struct, frozen=True, array_like=True, gc=False):
    """One name of the working copy."""

    path: bytes
    sight: Sight
    generation: int
    attributes: Attributes
    digest: bytes | None = None
    """Of a file's content. A large one that was never read has none."""
    shown: Sight | None = None
    """The view's version that it agreed with."""
    origin: Sight | None = None
    """The project's version that its content is, unless that is the view's own."""
    earlier: tuple[bytes, ...] = ()
    """Digests of what it held until the project's edits were written over that."""
    unsettled: bool = False
    """It may change, or have yet to be taken in, with no new stamp to show it."""
    behind: bool = False
    """The view has moved on, but it had been written to, and was left as it was."""
    busy: bool = False
    """A directory whose attributes the write-back has yet to set."""
    began: bytes | None = None
    """The digest of the project's version that the view's own content began from."""

    @property
    def digests(self) -> tuple[bytes | None, ...]:
        """Of the texts that it needs."""
        return self.digest, self.began, *self.earlier


class Debt(IntEnum):
    """What has to be written back."""

    NOTHING = 0
    OWN = 1
    """The view's own changes."""
    ALL = 2
    """The project's newer edits too."""
    MERGES = 3
    """The same, after a verb that may have put those edits into the view's own files."""


class Standing(Struct, frozen=True, array_like=True):
    identity: str = ""
    """Of the view and the directory that the manifest describes."""
    debt: Debt = Debt.NOTHING
    level: int | None = None
    """The view's count of mutations when it had nothing that the copy lacked; None in an intake."""
    doubtful: tuple[bytes, ...] = ()
    """Paths that are partly taken in."""
    moving: tuple[bytes, bytes] | None = None
    """A rename that the manifest has, and the view may not."""
    eased: dict[bytes, int] = {}


class Step(Struct, frozen=True, array_like=True):
    """A name that is being given the staged object `new`, or none."""

    path: bytes
    new: Known | None


KNOWN = Table(b"(", Known)  # digest of the path
STANDING = Table(b")", Standing)
STEP = Table(b"[", Step)


class Manifest:
    """Puts go into the journal's current transaction."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self.standing = journal.get(STANDING, b"") or Standing()
        self.known = {each.path: each for _, each in journal.scan(KNOWN)}
        self.children: dict[bytes, set[bytes]] = defaultdict(set)
        for path in filter(None, self.known):
            self.children[parent_of(path)].add(path)
        self._displaced: set[bytes | None] = set()

    def note(self, **changes: object) -> None:
        standing = replace(self.standing, **changes)
        if standing != self.standing:
            self.standing = standing
            self._journal.put(STANDING, b"", standing)

    def start_afresh(self, identity: str) -> None:
        for path in list(self.known):
            self.forget(path)
            self._journal.make_room()
        self._journal.put(STEP, b"", None)
        self.standing = Standing(identity, Debt.ALL)
        self._journal.put(STANDING, b"", self.standing)
        self._journal.write()

    def put(self, known: Known) -> None:
        before = self.known.get(known.path)
        if before == known:
            return
        if before is not None:
            self._displaced.update(before.digests)
        self.known[known.path] = known
        if known.path:
            self.children[parent_of(known.path)].add(known.path)
        self._journal.put(KNOWN, digest(known.path), known)

    def forget(self, path: bytes) -> None:
        if (before := self.known.pop(path, None)) is not None:
            self._displaced.update(before.digests)
            self.children[parent_of(path)].discard(path)
            self._journal.put(KNOWN, digest(path), None)

    def move(self, path: bytes, new_path: bytes) -> list[Known]:
        """With all below it."""
        moved = []
        for each in self.subtree(path):
            moved.append(replace(self.known[each], path=new_path + each[len(path) :]))
            self.forget(each)
            self.put(moved[-1])
        return moved

    def subtree(self, path: bytes) -> list[bytes]:
        """Parents first."""
        found = [path] if path in self.known else []
        for each in found:
            found += sorted(self.children.get(each, ()))
        return found

    def unused_digests(self) -> set[bytes]:
        """Those that no name has any more, since this was last asked."""
        unused, self._displaced = set(filter(None, self._displaced)), set()
        for known in self.known.values() if unused else ():
            unused.difference_update(known.digests)
        return unused


def parent_of(path: bytes) -> bytes:
    return path.rpartition(b"/")[0]


def name_of(path: bytes) -> bytes:
    return path.rpartition(b"/")[2]
