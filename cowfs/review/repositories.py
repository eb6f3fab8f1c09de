"""Git's rules for an abort: `git fsck` passes afterwards, and nobody else's commit is lost."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from cowfs.engine.conventions import Conventions
from cowfs.engine.timeline import Point
from cowfs.engine.trees import Tree, find, join, read_file, within
from cowfs.errors import OutsideEditError

_REFS = (b"HEAD", b"packed-refs", b"refs", b"reftable", b"logs", b"worktrees")


@dataclass
class Repositories:
    """The git directories that an abort must handle with care, by path."""

    moved: list[bytes] = field(default_factory=list)
    """HEAD or a ref moved outside. The abort needs consent."""
    leave: list[bytes] = field(default_factory=list)
    """Those of them that are still repositories. Even a forced abort leaves them alone."""
    additive: list[bytes] = field(default_factory=list)
    """Object stores that somebody else's work may refer to, so that nothing may leave them."""


def assess(
    old: Tree,
    new: Tree,
    point: Point,
    changed: list[bytes],
    tainted: list[bytes],
    conventions: Conventions,
) -> Repositories:
    found = Repositories()
    for path in git_directories(old, new, changed):
        objects = join(path, b"objects")
        inside = [each for each in tainted if within(each, path)]
        refs = [join(path, name) for name in _REFS]
        refs_moved = any(within(each, top) for each in inside for top in refs)
        existed = is_repository(old, path)
        if refs_moved or (existed and _head_moved(old, path, point, conventions)):
            found.moved.append(path)
            if is_repository(new, path):
                found.leave.append(path)
            else:
                found.additive.append(objects)
        elif (
            existed
            and any(within(each, objects) for each in changed)
            and (inside or any(_changed_outside(old, top, point) for top in refs))
        ):
            found.additive.append(objects)
    return found


def git_directories(old: Tree, new: Tree, changed: Iterable[bytes]) -> Iterator[bytes]:
    """Those that hold a changed path, or whose working tree does."""
    above = set()
    for each in changed:
        path = each
        while path and path not in above:
            above.add(path)
            path = path.rpartition(b"/")[0]
    parents = {path.rpartition(b"/")[0] for path in above}
    candidates = {join(parent, b".git") for parent in parents if b".git" not in parent.split(b"/")}
    candidates.update(p for p in above if p.endswith(b".git") or b".git/modules/" in p)
    for path in sorted(candidates):
        if is_repository(old, path) or is_repository(new, path):
            yield path


def is_repository(tree: Tree, path: bytes) -> bool:
    top = find(tree, path)
    if top is None or not top.is_directory:
        return False
    return all(tree.child(top, name) is not None for name in (b"HEAD", b"objects"))


def _head_moved(old: Tree, path: bytes, point: Point, conventions: Conventions) -> bool:
    """The old tree shows outside edits, but none of the view's. So its HEAD tells."""
    try:
        if path == b".git":
            return conventions.landmark(old) != point.landmark
        # No landmark is kept for a nested repository, since finding them all would take a walk.
        head = (read_file(old, join(path, b"HEAD")) or b"").strip()
    except OutsideEditError:
        return True
    names = [b"HEAD", head.removeprefix(b"ref:").strip()]
    return any(_changed_outside(old, join(path, name), point) for name in names if name)


def _changed_outside(tree: Tree, path: bytes, point: Point) -> bool:
    """Whether any file from `path` down was written outside since the checkpoint."""
    waiting = [find(tree, path)]
    while waiting:
        item = waiting.pop()
        if item is None:
            continue
        if item.is_directory:
            waiting += [tree.child(item, name) for name in tree.names(item)]
        elif tree.changed_outside(item) > point.time:
            return True
    return False
