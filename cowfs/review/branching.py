"""Whether a new branch would survive the view's abort and commit, and where it would start."""

import os

from cowfs.engine.trees import Comparison, Tree, find, read_file
from cowfs.errors import UsageError
from cowfs.review import gitbasis
from cowfs.review.gitrefs import Namespace, is_object_id, parse_packed
from cowfs.review.inventory import History

_GIT = b".git/"
_FOUNDATIONS = (b".git", b".git/objects", b".git/objects/pack", b".git/refs", b".git/refs/heads")


def history(trees: Comparison, branch: str) -> History | None:
    """None if the project has no git directory of its own."""
    tops = [find(tree, b".git") for tree in (trees.old, trees.new)]
    if not any(top and top.is_directory for top in tops):
        return None
    if not all(_is_unmoved(trees, path) for path in _FOUNDATIONS):
        raise UsageError(
            "the view made, removed or replaced the git repository, so a branch would not last",
            hint="`cowfs export --patch FILE` needs no repository",
        )
    old_refs, new_refs = _refs(trees.old), _refs(trees.new)
    _check_name(trees, b"refs/heads/" + os.fsencode(branch), old_refs | new_refs)
    head = _head(trees.new)
    others = [
        os.fsdecode(name)
        for name, value in sorted(new_refs.items())
        if name.startswith((b"refs/heads/", b"refs/stash"))
        and value not in (old_refs.get(name), (head or "").encode())
    ]
    tips = sorted({value.decode() for value in old_refs.values() if is_object_id(value)})
    return History(head, _head(trees.old), tips, others)


def _is_unmoved(trees: Comparison, path: bytes) -> bool:
    old, new = find(trees.old, path), find(trees.new, path)
    if old is None:
        return path.endswith(b"/pack") and (new is None or new.is_directory)
    return new is not None and new.key == old.key


def _check_name(trees: Comparison, ref: bytes, refs: dict[bytes, bytes]) -> None:
    shown = os.fsdecode(ref.removeprefix(b"refs/heads/"))
    if ref in refs or not Namespace(refs).admits(ref):
        raise UsageError(f"a branch {shown} exists, or one in its way", hint="choose another name")
    # The branch is an outside edit. At a name that the view has changed, it would be a taint.
    path = b".git"
    for name in ref.split(b"/"):
        directory, path = find(trees.old, path), path + b"/" + name
        if directory is None:
            return
        if name in trees.touched(directory.key) and not _is_unmoved(trees, path):
            raise UsageError(
                f"the view has changed {os.fsdecode(path)}, so a branch {shown} would be in the"
                " way of its abort",
                hint="choose another name",
            )


def _refs(tree: Tree) -> dict[bytes, bytes]:
    loose = gitbasis.loose_refs(tree, _GIT)
    return parse_packed(read_file(tree, _GIT + b"packed-refs")) | loose


def _head(tree: Tree) -> str | None:
    value = (gitbasis.head(tree, _GIT, _GIT) or b"").rpartition(b" ")[2]
    return value.decode() if is_object_id(value) else None
