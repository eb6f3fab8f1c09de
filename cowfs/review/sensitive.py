"""Changes that can run a command, or reach beyond the project, once they are published."""

import os
import stat
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from cowfs.engine import trees as tree_paths
from cowfs.engine.trees import Comparison, join, within
from cowfs.errors import SensitiveError
from cowfs.review import gitconfig
from cowfs.review.changes import Difference, Placed, children
from cowfs.review.layout import CONFIGS, Layout, Role, layouts

_SETTINGS = b"cowfs.toml"
_SPECIAL_BITS = {stat.S_ISUID: "setuid", stat.S_ISGID: "setgid"}
_MAKE_A_REPOSITORY = (b"HEAD", b"objects", b"commondir")
_TELLING_NAMES = (b".git", *(name.lower() for name in _MAKE_A_REPOSITORY))
_KEYS_NAMED = 5


def find(trees: Comparison, found: list[Difference], project: str | bytes) -> dict[bytes, str]:
    """The reason for each sensitive path. `found` must list what new directories hold.

    A path may be one that only a renamed directory, or a new repository, carries along.
    """
    findings = _Inspection(trees, found, os.fsencode(project)).findings()
    return dict(sorted((each.path, each.reason) for each in findings))


def by_change(trees: Comparison, found: list[Difference], project: str) -> dict[bytes, str]:
    """The same, but what is carried along counts for the change that carries it."""
    reasons: dict[bytes, str] = {}
    for each in _Inspection(trees, found, os.fsencode(project)).findings():
        reason = each.reason
        if each.path != each.carrier:
            reason = f"brings {os.fsdecode(each.path)}, {reason}"
        earlier = reasons.get(each.carrier)
        reasons[each.carrier] = f"{earlier}; {reason}" if earlier else reason
    return reasons


def refusal(reasons: Mapping[bytes, str]) -> SensitiveError:
    named = {os.fsdecode(path): reasons[path] for path in sorted(reasons)}
    subject = "1 change is" if len(named) == 1 else f"{len(named):,} changes are"
    return SensitiveError(
        f"{subject} sensitive, so nothing was published",
        hint="`cowfs diff` shows them; `--allow-sensitive` publishes them too",
        paths=named,
        reasons=named,
    )


@dataclass(frozen=True, slots=True)
class _Finding:
    path: bytes
    reason: str
    carrier: bytes


class _Inspection:
    def __init__(self, trees: Comparison, found: list[Difference], project: bytes) -> None:
        self._old, self._new = layouts(trees, project)
        self._found = found
        # It may be a link to another file of the project.
        self._settings = (_SETTINGS, (self._old.resolve(b"", _SETTINGS) or _SETTINGS).lower())
        self._renamed = {
            each.latest.path
            for each in found
            if each.kind == "renamed" and each.type == "directory"
        }

    def findings(self) -> Iterator[_Finding]:
        listed = {each.new.path for each in self._found if each.new}
        for change in filter(self._may_matter, self._found):
            waiting = [change]
            while waiting:
                each = waiting.pop()
                if reason := self._reason(each):
                    yield _Finding(each.latest.path, reason, change.latest.path)
                for carried in self._carried(each):
                    if carried.latest.path not in listed:
                        listed.add(carried.latest.path)
                        waiting.append(carried)

    def _may_matter(self, each: Difference) -> bool:
        """A quick way past plain new files, of which there may be very many."""
        new = each.new
        if each.old or not new or new.item.mode & ~0o777 != stat.S_IFREG:
            return True
        lower = new.path.lower()
        return (
            lower.endswith(_TELLING_NAMES)
            or lower in self._settings
            or self._new.role(new.path) is not None
        )

    def _carried(self, each: Difference) -> Iterable[Difference]:
        """What did not change itself, but may mean something else because of this change."""
        old, new = each.old, each.new
        if new is None or (old and old.path == new.path):
            return ()
        directory, _, name = new.path.rpartition(b"/")
        if old and new.item.is_directory and self._move_matters(old.path, new.path):
            return self._moved_along(old, new)
        if name in _MAKE_A_REPOSITORY and self._has_become_a_repository(directory):
            return self._awoken(directory)
        return ()

    def _move_matters(self, source: bytes, target: bytes) -> bool:
        """A rename within a directory leaves `..` as it is, and so mostly needs no walk."""
        if b".git" in target.lower().split(b"/") or self._new.leads_to_a_role(target):
            return True
        if self._new.role(target) or self._new.is_git_directory(target):
            return True
        if self._hides_links(target):
            return False
        if source.rpartition(b"/")[0] != target.rpartition(b"/")[0]:
            return True
        return self._old.ignored_top(source) is not None

    def _moved_along(self, old: Placed, new: Placed) -> Iterator[Difference]:
        for child in children(self._new.tree, new):
            name = child.path.rpartition(b"/")[2]
            if before := self._old.tree.child(old.item, name):
                yield Difference("renamed", Placed(join(old.path, name), before), child, True)

    def _has_become_a_repository(self, directory: bytes) -> bool:
        return (
            self._new.is_git_directory(directory)
            and not self._old.is_git_directory(directory)
            and tree_paths.find(self._old.tree, directory) is not None
        )

    def _awoken(self, directory: bytes) -> Iterator[Difference]:
        for path in (join(directory, name) for name in (*CONFIGS, b"hooks")):
            if item := tree_paths.find(self._new.tree, path):
                top = Placed(path, item)
                for placed in children(self._new.tree, top) if item.is_directory else [top]:
                    yield Difference("added", None, placed)

    def _reason(self, each: Difference) -> str | None:
        old, new = each.old, each.new
        if (
            old
            and new
            and each.same_content
            and old.path == new.path
            and _access(old) == _access(new)
        ):
            return None
        if any(side and side.path.lower() in self._settings for side in (old, new)):
            return "changes the settings of cowfs"
        if new and not new.item.is_directory:
            reason = self._for_git(each, new) or _special_bits(each, new) or self._link(each, new)
            if reason:
                return reason
        return self._removed_hook(old) if old and (not new or new.path != old.path) else None

    def _for_git(self, each: Difference, new: Placed) -> str | None:
        if new.path.rpartition(b"/")[2].lower() == b".git":
            return self._redirection(each, new)
        role = self._new.role(new.path)
        if role is None:
            return None
        old = each.old if each.old and self._had_role(each.old, role) else None
        if old and each.same_content and _access(old) == _access(new):
            return None
        is_link = stat.S_ISLNK(new.item.mode)
        if role.kind == "hook":
            return "replaces git's hooks directory" if role.name == b"hooks" else "a git hook"
        if role.kind == "commondir":
            usual = role.git_directory.split(b"/")[-2:-1] == [b"worktrees"]
            if usual and self._new.read(new.path) == b"../..\n":
                return None
            return "points git at other hooks and config"
        return "git config replaced by a symlink" if is_link else self._config(old, new)

    def _had_role(self, old: Placed, role: Role) -> bool:
        """Whether it was the same thing to the same repository, which may have moved whole."""
        former = self._old.role(old.path)
        if former is None or (former.kind, former.name) != (role.kind, role.name):
            return False
        before, after = former.git_directory, role.git_directory
        return before == after or (
            before.rpartition(b"/")[2] == after.rpartition(b"/")[2]
            and _identity(self._old, before) == _identity(self._new, after)
        )

    def _config(self, old: Placed | None, new: Placed) -> str | None:
        text = self._new.read(new.path)
        after = None if text is None else gitconfig.parse(text)
        if after is None:
            return "git config that cannot be checked"
        before = gitconfig.parse((old and self._old.read(old.path)) or b"") or {}
        keys = [os.fsdecode(key) for key in gitconfig.new_commands(before, after)]
        if len(keys) > _KEYS_NAMED:
            keys[_KEYS_NAMED:] = [f"{len(keys) - _KEYS_NAMED:,} more"]
        return f"git config that can run commands: {', '.join(keys)}" if keys else None

    def _redirection(self, each: Difference, new: Placed) -> str | None:
        """A submodule's new gitfile is harmless: the directory that it names is inspected."""
        directory = new.path.rpartition(b"/")[0]
        if stat.S_ISLNK(new.item.mode):
            return "points git at another repository"
        target = self._new.gitfile_target(new.path)
        if target is None and new.item.size < 1 << 20:
            return None
        inside = target and self._new.resolve(directory, target)
        if inside and directory and tree_paths.find(self._old.tree, new.path) is None:
            return None
        return "points git at another repository"

    def _removed_hook(self, old: Placed) -> str | None:
        """A hook may be a safeguard. It does not count when its repository goes with it."""
        role = None if old.item.is_directory else self._old.role(old.path)
        if role and role.kind == "hook" and tree_paths.find(self._new.tree, role.git_directory):
            return "removes a git hook"
        return None

    def _link(self, each: Difference, new: Placed) -> str | None:
        directory = new.path.rpartition(b"/")[0]
        if not stat.S_ISLNK(new.item.mode) or self._hides_links(directory):
            return None
        target = self._new.content(new.item)
        if target is not None and self._new.resolve(directory, target) is not None:
            return None
        if target and each.old and each.same_content and self._led_there(each.old, new, target):
            return None
        return f"a symlink that leads out of the project, to {os.fsdecode(target or b'?')}"

    def _led_there(self, old: Placed, new: Placed, target: bytes) -> bool:
        directory = old.path.rpartition(b"/")[0]
        return (
            (target.startswith(b"/") or old.path.count(b"/") == new.path.count(b"/"))
            and self._old.resolve(directory, target) is None
            and self._old.ignored_top(directory) is None
        )

    def _hides_links(self, directory: bytes) -> bool:
        """Whether it is ignored, and not by a new rule for an old directory. Git writes through
        links in `.git`, so that alone is no hiding place."""
        directory = (b"/%s/" % directory).partition(b"/.git/")[0].strip(b"/")
        if self._new.ignored_top(directory) is None:
            return False
        if self._old.ignored_top(directory) is not None:
            return True
        return tree_paths.find(self._old.tree, directory) is None and not any(
            within(directory, moved) for moved in self._renamed
        )


def _access(side: Placed) -> tuple[int, int, int]:
    return side.item.mode, side.item.uid, side.item.gid


def _identity(layout: Layout, git_directory: bytes) -> list[int | None]:
    paths = git_directory, git_directory.rpartition(b"/")[0]
    return [item.key if (item := tree_paths.find(layout.tree, path)) else None for path in paths]


def _special_bits(each: Difference, new: Placed) -> str | None:
    if not new.item.mode & (stat.S_ISUID | stat.S_ISGID) or not stat.S_ISREG(new.item.mode):
        return None
    if each.old and each.same_content and _access(each.old) == _access(new):
        return None
    bits = [name for bit, name in _SPECIAL_BITS.items() if new.item.mode & bit]
    return f"a {' and '.join(bits)} file"
