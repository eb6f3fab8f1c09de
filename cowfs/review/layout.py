"""What the paths of one tree mean: where links lead, what is ignored, and what is git's."""

import stat
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from cowfs.engine.trees import Comparison, Item, Tree, find, join
from cowfs.review import gitconfig, gitfiles
from cowfs.review.changes import UNREADABLE
from cowfs.review.ignore import IgnoreRules

CONFIGS = (b"config", b"config.worktree")

_LARGEST_READ = 1 << 20
_LARGEST_INDEX = 256 << 20
_MOST_LINKS = 40
_EVERYTHING = {b"*", b"/*", b"**", b"/**"}


@dataclass(frozen=True, slots=True)
class Role:
    """What a path is to the repository in `git_directory`, which knows it as `name`."""

    kind: Literal["hook", "config", "commondir"]
    git_directory: bytes
    name: bytes


class Layout:
    """`project` is the absolute path that the tree stands for. What it has added to an
    `info/exclude` since the `earlier` one does not count, since no diff shows that file."""

    def __init__(self, tree: Tree, project: bytes = b"/", earlier: "Layout | None" = None) -> None:
        self.tree = tree
        self.rules = IgnoreRules(self.read, earlier.read if earlier else None)
        self._tracked: dict[bytes, set[bytes]] = {}
        self._tracked_near: dict[bytes, set[bytes]] = {}
        self._project = _names(project)
        self._git_directories: dict[bytes, bool] = {}
        self._ignored_tops: dict[bytes, bytes | None] = {b"": None}

    def read(self, path: bytes, limit: int = _LARGEST_READ) -> bytes | None:
        """A small regular file."""
        item = find(self.tree, path)
        return self.content(item, limit) if item and stat.S_ISREG(item.mode) else None

    def content(self, item: Item, limit: int = _LARGEST_READ) -> bytes | None:
        """None if it is lost, or too large to be rules or settings."""
        try:
            return self.tree.read(item, 0, item.size) if item.size <= limit else None
        except UNREADABLE:
            return None

    def resolve(self, directory: bytes, target: bytes) -> bytes | None:
        """Where `target` leads from a real directory, through any links; None if it leaves the
        project on the way. What is absent counts as a directory, which it may become."""
        place, waiting, links = _names(directory), list[bytes](), 0
        link: bytes | None = target
        while link is not None or waiting:
            if link is not None:
                names = _names(link)
                if link.startswith(b"/"):
                    if names[: len(self._project)] != self._project:
                        return None
                    place, names = [], names[len(self._project) :]
                waiting += reversed(names)
                link = None
            elif (name := waiting.pop()) == b"..":
                if not place:
                    return None
                place.pop()
            else:
                item = find(self.tree, b"/".join([*place, name]))
                if item is None or not stat.S_ISLNK(item.mode):
                    place.append(name)
                elif (links := links + 1) > _MOST_LINKS:
                    break  # The kernel gives up too, so it leads nowhere.
                elif (link := self.content(item)) is None:
                    return None
        return b"/".join(place)

    def is_tracked(self, path: bytes) -> bool:
        """Whether an index has this path, or one below it. Each is read when first needed."""
        if b"/.git/" in b"/%s/" % path:
            return False
        directory = path.rpartition(b"/")[0]
        if directory not in self._tracked_near:
            prefix, git = self.rules.repository(directory)
            if prefix not in self._tracked:
                self._tracked[prefix] = self._read_index(prefix, git)
            self._tracked_near[directory] = self._tracked[prefix]
        return path in self._tracked_near[directory]

    def _read_index(self, prefix: bytes, git: bytes) -> set[bytes]:
        tracked = set()
        for name in gitfiles.tracked_paths(lambda name: self.read(join(git, name), _LARGEST_INDEX)):
            path = prefix + name
            while path and path not in tracked:
                tracked.add(path)
                path = path.rpartition(b"/")[0]
        return tracked

    def ignored_top(self, directory: bytes) -> bytes | None:
        """The outermost directory at or above this one that git ignores, or that ignores all that
        it holds, as a virtual environment does."""
        unknown = []
        while directory not in self._ignored_tops:
            unknown.append(directory)
            directory = directory.rpartition(b"/")[0]
        top = self._ignored_tops[directory]
        for below in reversed(unknown):
            if top is None and (self.rules.ignored(below, True) or self._ignores_itself(below)):
                top = below
            self._ignored_tops[below] = top
        return top

    def _ignores_itself(self, directory: bytes) -> bool:
        path = join(directory, b".gitignore")
        if not self.rules.ignored(path, False):
            return False
        lines = [line.strip() for line in (self.read(path) or b"").splitlines()]
        return not _EVERYTHING.isdisjoint(lines) and not any(x.startswith(b"!") for x in lines)

    def is_git_directory(self, path: bytes) -> bool:
        """By its name, or by what it holds: a submodule's, a worktree's or a bare one."""
        if path not in self._git_directories:
            self._git_directories[path] = path.rpartition(b"/")[2].lower() == b".git" or (
                self._has(path, b"HEAD")
                and (self._has(path, b"objects") or self._has(path, b"commondir"))
            )
        return self._git_directories[path]

    def _has(self, directory: bytes, name: bytes) -> bool:
        return find(self.tree, join(directory, name)) is not None

    def role(self, path: bytes) -> Role | None:
        lower = path.lower()
        if lower.endswith(b".sample"):
            return self._borrowed.get(path)
        directory, _, name = lower.rpartition(b"/")
        if name in (*CONFIGS, b"commondir") and self.is_git_directory(path[: len(directory)]):
            kind: Literal["config", "commondir"] = "config" if name in CONFIGS else "commondir"
            return Role(kind, path[: len(directory)], name)
        padded, start = b"/%s/" % lower, -1
        while (start := padded.find(b"/hooks/", start + 1)) >= 0:
            if self.is_git_directory(above := path[: max(0, start - 1)]):
                return Role("hook", above, path[start:])
        if (role := self._borrowed.get(path[: len(directory)] + b"/")) is not None:
            return Role("hook", role.git_directory, b"hooks/" + name)
        return self._borrowed.get(path)

    def leads_to_a_role(self, directory: bytes) -> bool:
        """Whether the project's repository takes a hook or settings from at or below here."""
        return any(path.startswith(directory + b"/") for path in self._borrowed)

    @cached_property
    def _borrowed(self) -> dict[bytes, Role]:
        """What the project's own repository takes from elsewhere in the project, by a link,
        `core.hooksPath` or an include. A directory of hooks ends in a slash."""
        git = self.resolve(b"", b".git")
        if git is not None and (pointer := self.gitfile_target(git)) is not None:
            git = self.resolve(b"", pointer)
        if git is None or find(self.tree, git) is None:
            return {}
        roles: dict[bytes, Role] = {}
        hooks = [join(git, b"hooks")]
        waiting = [(git, name) for name in CONFIGS]
        while waiting:
            path = self.resolve(*waiting.pop())
            if path is None or path in roles:
                continue
            roles[path] = Role("config", git, path)
            for key, values in (gitconfig.parse(self.read(path) or b"") or {}).items():
                if key == b"core.hookspath":
                    hooks += filter(None, values)
                elif key.startswith(b"include") and key.endswith(b".path"):
                    waiting += [(path.rpartition(b"/")[0], value) for value in values]
        for target in hooks:
            if (directory := self.resolve(b"", target)) is None:
                continue
            roles[directory + b"/"] = roles[directory] = Role("hook", git, b"hooks")
            item = find(self.tree, directory)
            for name in self.tree.names(item) if item and item.is_directory else ():
                if not name.endswith(b".sample") and (script := self.resolve(directory, name)):
                    roles[script] = Role("hook", git, b"hooks/" + name)
        return roles

    def gitfile_target(self, path: bytes) -> bytes | None:
        text = self.read(path) or b""
        is_gitfile = text.startswith(b"gitdir: ")
        return text[8:].rstrip(b"\r\n").partition(b"\0")[0] if is_gitfile else None


def layouts(trees: Comparison, project: bytes = b"/") -> tuple[Layout, Layout]:
    old = Layout(trees.old, project)
    return old, Layout(trees.new, project, old)


def _names(path: bytes) -> list[bytes]:
    return [name for name in path.split(b"/") if name not in (b"", b".")]
