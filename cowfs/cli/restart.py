"""Unmounting the very mount that this command runs from.

That happens when cowfs is installed in the environment of a project that is mounted in place. The
command's own mapped libraries keep the mount busy, and it would die of SIGBUS if they were cut off.
"""

import os
import sys

from cowfs import host
from cowfs.api.view import View
from cowfs.service.locations import stepping_out


def restart_outside(view: View, *, force: bool, dropping: bool = False) -> None:
    """Detach the mount, which goes on serving, and run this command again from the project below.

    It returns when there is no need, and when the verb is going to refuse anyway.
    """
    if host.SYSTEM != "linux":
        return
    from cowfs_linux import mounts
    from cowfs_linux.occupants import occupants, runs_from

    path = str(view.path)
    mount = mounts.find(path) if view.path == view.project else None
    if mount is None or not runs_from(path):
        return
    if not force and occupants(path).keys() - {os.getpid()}:
        return
    if dropping and force:
        view.abort(everything=True, dry_run=True)
    elif dropping and view.status().pending_changes:
        return
    mounts.flush(path)
    with stepping_out(path, path):
        mounts.unmount(mount, lazy=True)
    os.execv(sys.executable, [sys.executable, *sys.orig_argv[1:]])
