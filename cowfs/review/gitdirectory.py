"""A git directory as a private view and the project each have it."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache, cached_property

from cowfs.engine.rulings import Touched
from cowfs.engine.trees import Tree, find, read_file
from cowfs.review.gitbasis import Basis, decode, files, loose_refs
from cowfs.review.gitfiles import index_essence
from cowfs.review.gitrefs import parents, parse_packed

# Beside refs, these hold what refers to objects or to packs, which the view's gc may have deleted.
_SIGNS_OF_WORK = (b"refs", b"logs", b"reftable", b"objects/pack", b"objects/info")


@dataclass
class GitDirectory:
    """Names are paths within the directory, which is itself named by the empty string."""

    ours: Tree
    theirs: Tree
    since: int
    path: bytes
    touched: dict[bytes, Touched] = field(default_factory=dict)

    @property
    def prefix(self) -> bytes:
        return self.path + b"/"

    def our_file(self, name: bytes) -> bytes | None:
        return read_file(self.ours, self.prefix + name)

    def their_file(self, name: bytes) -> bytes | None:
        return read_file(self.theirs, self.prefix + name)

    def they_have(self, name: bytes) -> bool:
        return find(self.theirs, self.prefix + name) is not None

    def they_have_directory(self, name: bytes) -> bool:
        item = find(self.theirs, self.prefix + name)
        return item is not None and item.is_directory

    def they_wrote(self, name: bytes) -> bool:
        """Whether a file from `name` down was written outside since the view's changes began.

        Directories do not count: taking a lock in one changes it.
        """
        found = files(self.theirs, self.prefix, name)
        return any(self.theirs.changed_outside(item) > self.since for _, item in found)

    def is_contested(self, name: bytes) -> bool:
        return name in self.touched and self.touched[name].contested

    def basis(self, name: bytes) -> Basis | None:
        change = self.touched.get(name)
        return decode(change.basis) if change and change.basis else None

    def base(self, name: bytes) -> bytes | None:
        """The content that the view's change began from, or else the project's."""
        change = self.touched.get(name)
        return change.base if change and change.contested else self.their_file(name)

    def we_staged(self, index: bytes) -> bool:
        return index in self.touched and not same_entries(self.base(index), self.our_file(index))

    def they_staged(self, index: bytes) -> bool:
        return self.is_contested(index) and not same_entries(
            self.base(index), self.their_file(index)
        )

    @cached_property
    def their_refs(self) -> dict[bytes, bytes]:
        # Loose first: git writes packed-refs before it removes a loose file, so none is missed.
        loose = loose_refs(self.theirs, self.prefix)
        return parse_packed(self.their_file(b"packed-refs")) | loose

    @cached_property
    def worktrees(self) -> list[bytes]:
        """What goes before `HEAD` in the name of each worktree's HEAD, the main one first."""
        linked = {name.split(b"/")[1] for name in self.touched if name.startswith(b"worktrees/")}
        linked.update(self._their_names(b"worktrees"))
        return [b"", *(b"worktrees/%s/" % name for name in sorted(linked))]

    @cached_property
    def is_quiet(self) -> bool:
        """Whether nobody else has done more here than look."""
        indexes = {worktree + b"index" for worktree in self.worktrees}
        for name, change in self.touched.items():
            if name in indexes:
                if self.they_staged(name):
                    return False
            elif change.contested and not change.is_directory and not name.endswith(b".lock"):
                return False
        signs = [b"packed-refs", *(indexes - self.touched.keys())]
        for worktree in self.worktrees:
            heads = [name for name in self._their_names(worktree) if name.endswith(b"HEAD")]
            signs += [worktree + name for name in (*heads, *_SIGNS_OF_WORK)]
        return not any(map(self.they_wrote, signs))

    def _their_names(self, name: bytes) -> list[bytes]:
        item = find(self.theirs, self.prefix + name)
        return self.theirs.names(item) if item and item.is_directory else []


def git_directories(
    ours: Tree, theirs: Tree, touched: Iterable[Touched], since: int
) -> list[GitDirectory]:
    """The project's repositories that hold these paths, each before those nested in it."""

    @cache
    def is_theirs(path: bytes) -> bool:
        named = path.endswith(b".git") or (b".git/" in path and b"/modules/" in path)
        return named and is_repository(theirs, path)

    found: dict[bytes, GitDirectory] = {}
    for change in touched:
        path = next(filter(is_theirs, [change.path, *parents(change.path)]), None)
        if path is None:
            continue
        if path not in found:
            found[path] = GitDirectory(ours, theirs, since, path)
        found[path].touched[change.path[len(path) + 1 :]] = change
    return [found[path] for path in sorted(found)]


def is_repository(tree: Tree, path: bytes) -> bool:
    return all(find(tree, path + name) is not None for name in (b"/HEAD", b"/objects"))


def same_entries(one: bytes | None, other: bytes | None) -> bool:
    if one is None or other is None or one == other:
        return one == other
    return index_essence(one) == index_essence(other)
