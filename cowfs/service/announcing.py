"""Telling the file watchers on a mount what an abort or an undo has changed."""

import heapq
from collections.abc import Sequence

from cowfs import host
from cowfs.results import Change


def announce(mountpoint: str, changes: Sequence[Change], *, taken_back: bool = False) -> None:
    """A name that is absent is skipped. Those that are known to be, since the changes were
    `taken_back`, are not even looked up: the kernel would first forget all that lay below."""
    if host.SYSTEM != "linux":
        return
    from cowfs_linux import nudging

    nudging.nudge(mountpoint, concerned(changes, nudging.MOST_PATHS, taken_back=taken_back))


def concerned(changes: Sequence[Change], most: int, *, taken_back: bool = False) -> list[str]:
    """Up to `most` paths, then up to as many directories whose names came or went.

    Of too many, a watcher is likeliest to want what git does not ignore, and what lies shallow.
    """
    paths: dict[str, bool] = {}
    directories: dict[str, bool] = {}
    for change in changes:
        for path in filter(None, (change.path, change.old_path)):
            dull = change.ignored or ".git" in path.split("/")
            if not (taken_back and change.change == "added"):
                paths[path] = dull
            if change.change != "metadata":
                # A modified file may have been replaced by another.
                parent = path.rpartition("/")[0]
                directories[parent] = directories.get(parent, True) and dull
    return [*_first(paths, most), *_first(directories, most)]


def _first(dull: dict[str, bool], most: int) -> list[str]:
    return heapq.nsmallest(most, dull, key=lambda path: (dull[path], path.count("/")))
