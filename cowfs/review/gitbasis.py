"""What to note before a private view changes a git directory, so that refs can merge by value."""

import re
import time
from collections.abc import Iterator

from msgspec import Struct, msgpack

from cowfs.engine.trees import Item, Tree, find, read_file
from cowfs.review.gitfiles import read_head
from cowfs.review.gitrefs import find_packed

_GIT_PATH = re.compile(rb"\.git(?:/|\Z)")
_NOTED = re.compile(
    rb"(?P<common>.*?\.git/(?:(?:worktrees/[^/]+/)?modules/.+?/)??)(?P<worktree>worktrees/[^/]+/)?"
    rb"(?P<name>index|packed-refs|(?:logs/)?(?:HEAD|refs/.+))(?<!\.lock)",
    re.DOTALL,
)
_OWN_REFS = (b"refs/bisect/", b"refs/worktree/", b"refs/rewritten/")


class Basis(Struct, frozen=True, omit_defaults=True):
    time: int
    """Orders a view's bases. The later ones may show the view's own changes."""
    value: bytes | None = None
    """For a ref or its reflog, the ref's value. For HEAD, its reflog or the index, `read_head`."""
    was_loose: bool = False
    loose: dict[bytes, bytes] = {}
    """For packed-refs, the loose refs that may have been about to enter it."""


def concerns(path: bytes) -> bool:
    """Whether a path is, or lies in, something named like a git directory."""
    return _GIT_PATH.search(path) is not None


def needs_basis(path: bytes) -> bool:
    return concerns(path) and _NOTED.fullmatch(path) is not None


def basis(view: Tree, path: bytes) -> bytes:
    """To be called just before the view first changes a path that needs it."""
    return msgpack.encode(_observe(view, path))


def decode(noted: bytes) -> Basis:
    return msgpack.decode(noted, type=Basis)


def is_per_worktree(name: bytes) -> bool:
    return name.startswith(_OWN_REFS)


def head(tree: Tree, common: bytes, worktree: bytes) -> bytes | None:
    """Where a worktree has its HEAD. Both directories are given with a final slash."""
    return read_head(lambda name: read_file(tree, (worktree if name == b"HEAD" else common) + name))


def files(tree: Tree, directory: bytes, name: bytes) -> Iterator[tuple[bytes, Item]]:
    """Each file from `directory + name` down, by its path within `directory`, bar git's locks."""
    waiting = [(name, find(tree, directory + name))]
    while waiting:
        path, item = waiting.pop()
        if item is None or path.endswith(b".lock"):
            continue
        if item.is_directory:
            waiting += [(path + b"/" + each, tree.child(item, each)) for each in tree.names(item)]
        else:
            yield path, item


def loose_refs(tree: Tree, directory: bytes) -> dict[bytes, bytes]:
    return {
        name: tree.read(item, 0, item.size).strip()
        for name, item in files(tree, directory, b"refs")
    }


def _observe(view: Tree, path: bytes) -> Basis:
    now = time.time_ns()
    found = _NOTED.fullmatch(path)
    if found is None:
        return Basis(now)
    common, name = found["common"], found["name"].removeprefix(b"logs/")
    if name == b"packed-refs":
        return Basis(now, loose=loose_refs(view, common))
    if name in (b"HEAD", b"index"):
        return Basis(now, head(view, common, common + (found["worktree"] or b"")))
    if (loose := read_file(view, common + name)) is not None:
        return Basis(now, loose.strip(), was_loose=True)
    return Basis(now, find_packed(read_file(view, common + b"packed-refs") or b"", name))
