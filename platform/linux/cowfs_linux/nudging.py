"""Making file watchers on a mount hear of what changed behind the kernel's back.

An invalidation reaches no watcher, but a call through the mount does. So a client makes calls that
change nothing. The daemon never does: it must not touch its own mount.
"""

import os
import stat
from collections.abc import Iterable
from contextlib import ExitStack, suppress

from cowfs_linux import mounts

NUDGE_MTIME = -0x636F7766 * 1_000_000_000 + 123_456_789
"""An instant in 1917. A request to set the mtime alone to it is answered and ignored."""

MOST_PATHS = 2000
"""Each makes several events, and a watcher's queue holds 16,384."""

_HANDLE = os.O_PATH | os.O_NOFOLLOW


def nudge(mountpoint: str, paths: Iterable[str]) -> None:
    """Whatever cannot be reached is left out: the verb is done, and must not fail over this."""
    with suppress(OSError), ExitStack() as stack:
        root = os.open(mountpoint, _HANDLE | os.O_DIRECTORY)
        stack.callback(os.close, root)
        # Asked after opening. On any other filesystem the mtime would really be set.
        mount, device = mounts.find(mountpoint), os.fstat(root).st_dev
        if mount is not None and device == os.makedev(0, mount.minor):
            for path in paths:
                with suppress(OSError):
                    _nudge(root, path, device)


def _nudge(root: int, path: str, device: int) -> None:
    from cowfs.disk import attributes, libc

    with ExitStack() as stack:
        handle = root
        for name in filter(None, path.split("/")):
            handle = os.open(name, _HANDLE, dir_fd=handle)
            stack.callback(os.close, handle)
        status = os.fstat(handle)
        if status.st_dev != device:
            return
        with suppress(PermissionError):
            attributes.set_times(handle, None, NUDGE_MTIME)  # IN_MODIFY
        if stat.S_ISREG(status.st_mode):
            os.close(os.open(libc.through(handle), os.O_WRONLY | os.O_NONBLOCK))  # IN_CLOSE_WRITE
