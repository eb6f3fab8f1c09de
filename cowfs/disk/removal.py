"""Walking and deleting trees in the store, whatever their depth and modes."""

import os
import stat
from collections.abc import Iterator

from cowfs import host
from cowfs.disk import attributes, entries


def remove_tree(path: str) -> None:
    parent, name = os.path.split(os.path.abspath(path))
    fd = entries.open_root(parent)
    try:
        for _ in removing(fd, os.fsencode(name)):
            pass
    finally:
        entries.close(fd)


def removing(directory: int, name: bytes) -> Iterator[None]:
    """Delete `name` and all below it, pausing after each entry."""
    for parent, child, status in _deepest_first(directory, name, unlock=True):
        if stat.S_ISDIR(status.st_mode):
            entries.remove_directory(parent, child)
        else:
            entries.unlink(parent, child)
        yield


def measuring(directory: int, name: bytes) -> Iterator[int]:
    """The bytes that each entry from `name` down takes on disk. Closed directories are skipped."""
    for _, _, status in _deepest_first(directory, name, unlock=False):
        yield status.st_blocks * 512


def _deepest_first(
    directory: int, name: bytes, *, unlock: bool
) -> Iterator[tuple[int, bytes, os.stat_result]]:
    # One descriptor is open at a time, so depth meets neither the recursion nor the file limit.
    fd = entries.reopen(directory, entries.LOCATE)
    waiting = [name]
    above: list[tuple[list[bytes], bytes, os.stat_result, os.stat_result]] = []
    try:
        while waiting or above:
            if not waiting:
                waiting, name, status, parent = above.pop()
                fd = _step(fd, b"..")
                if not os.path.samestat(attributes.status(fd), parent):
                    return  # The tree was moved meanwhile, and `..` is somebody else's directory.
                yield fd, name, status
                continue
            name = waiting.pop()
            try:
                status = entries.status(fd, name)
            except FileNotFoundError:
                continue
            if stat.S_ISDIR(status.st_mode) and (unlock or _may_enter(status)):
                above.append((waiting, name, status, attributes.status(fd)))
                fd = _step(fd, name)
                if unlock and status.st_mode & stat.S_IRWXU != stat.S_IRWXU:
                    attributes.set_mode(fd, stat.S_IRWXU)
                waiting = entries.names(fd)
            else:
                yield fd, name, status
    finally:
        entries.close(fd)


def _may_enter(status: os.stat_result) -> bool:
    needed = 0o500 if status.st_uid == host.user() else 0o005
    return host.user() == 0 or status.st_mode & needed == needed


def _step(fd: int, name: bytes) -> int:
    following = entries.open_entry(fd, name, entries.LOCATE | entries.DIRECTORY)
    entries.close(fd)
    return following
