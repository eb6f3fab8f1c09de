"""The other paths under which bind mounts show a directory."""

import os
from collections.abc import Iterable

from cowfs.sandbox.locations import within
from cowfs_linux import mounts


def of(directories: Iterable[str]) -> list[str]:
    """Only directories are found: all of one of these, or a part."""
    table = [mount for mount in mounts.table() if mount.type != mounts.FILESYSTEM_TYPE]
    found = []
    for directory in directories:
        holders = [mount for mount in table if within(directory, mount.path)]
        home = max(reversed(holders), key=lambda mount: len(mount.path), default=None)
        if home is None:
            continue
        inner = _moved(directory, home.path, home.root)
        for mount in (each for each in table if each.device == home.device and each is not home):
            if within(inner, mount.root):
                found.append(_moved(inner, mount.root, mount.path))
            elif within(mount.root, inner):
                found.append(mount.path)
        found = [path for path in found if not within(path, directory)]
    return list(filter(os.path.isdir, found))


def _moved(path: str, old: str, new: str) -> str:
    return os.path.normpath(os.path.join(new, os.path.relpath(path, old)))
