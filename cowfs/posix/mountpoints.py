"""The paths of mounts."""

import os

_MAX_SYMLINKS = 40


def resolve(mountpoint: str) -> str:
    """The path as the mount table spells it. `realpath` would stat the mount, and could hang."""
    path = os.path.abspath(mountpoint)
    for _ in range(_MAX_SYMLINKS):
        parent = os.path.realpath(os.path.dirname(path))
        path = os.path.join(parent, os.path.basename(path))
        try:
            # The kernel knows that a mount's root is no symlink, and asks the daemon nothing.
            path = os.path.normpath(os.path.join(parent, os.readlink(path)))
        except OSError:
            break
    return path
