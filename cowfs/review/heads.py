"""Git's rules for the abort of a git view, which cannot tell who made a commit."""

import os
from collections.abc import Iterable

from cowfs.engine.conventions import Conventions
from cowfs.engine.git.project import REPOSITORY
from cowfs.engine.timeline import Point
from cowfs.engine.trees import Comparison, Tree, read_file
from cowfs.errors import OutsideEditError
from cowfs.review import gitbasis, repositories
from cowfs.review.gitrefs import parse_packed


def moved(
    trees: Comparison, point: Point, paths: Iterable[bytes], conventions: Conventions
) -> list[bytes]:
    """The project's own git directory if its HEAD has moved since `point`, and each nested one
    around `paths` whose HEAD or refs have."""
    found = [REPOSITORY] if conventions.landmark(trees.new) != point.landmark else []
    return found + [
        path
        for path in repositories.git_directories(trees.old, trees.new, paths)
        if path != REPOSITORY
        and all(repositories.is_repository(tree, path) for tree in (trees.old, trees.new))
        and _refs(trees.old, path + b"/") != _refs(trees.new, path + b"/")
    ]


def _refs(tree: Tree, directory: bytes) -> dict[bytes, bytes]:
    packed = parse_packed(read_file(tree, directory + b"packed-refs"))
    head = gitbasis.head(tree, directory, directory) or b""
    return packed | gitbasis.loose_refs(tree, directory) | {b"HEAD": head}


def refusal(directories: list[bytes]) -> OutsideEditError:
    return OutsideEditError(
        "git's HEAD or refs have moved since the checkpoint",
        paths=[os.fsdecode(each + b"/HEAD") for each in directories],
        hint="`cowfs abort --force` rewinds the files all the same, and leaves that `.git` alone;"
        " `cowfs commit` keeps them",
    )


def notice(directory: bytes) -> str:
    return (
        f"{os.fsdecode(directory)} was left alone though its HEAD or refs have moved, so"
        " `git status` will show the rewound files as changed"
    )
