"""Telling the file watchers on a mount what an abort or an undo has changed."""

import heapq
from collections.abc import Sequence

from cowfs.results import Change
from cowfs_linux import nudging


def announce(mountpoint: str, changes: Sequence[Change]) -> None:
    """It does not matter in which direction the changes went: a name that is absent is skipped."""
    nudging.nudge(mountpoint, concerned(changes, nudging.MOST_PATHS))


def concerned(changes: Sequence[Change], most: int) -> list[str]:
    """Up to `most` paths, then up to as many directories whose names came or went.

    Of too many, a watcher is likeliest to want what git does not ignore, and what lies shallow.
    """
    paths: dict[str, bool] = {}
    directories: dict[str, bool] = {}
    for change in changes:
        for path in filter(None, (change.path, change.old_path)):
            dull = paths[path] = change.ignored or ".git" in path.split("/")
            if change.change != "metadata":
                # A modified file may have been replaced by another.
                parent = path.rpartition("/")[0]
                directories[parent] = directories.get(parent, True) and dull
    return [*_first(paths, most), *_first(directories, most)]


def _first(dull: dict[str, bool], most: int) -> list[str]:
    return heapq.nsmallest(most, dull, key=lambda path: (dull[path], path.count("/")))
