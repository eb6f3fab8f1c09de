"""Makes cowfs take this Python for one on macOS. `darwin.c` has to be preloaded."""

import os
import select
import sys
import types

from cowfs import host

host.SYSTEM = "macos"
_pidfd_open = os.pidfd_open


class Queue:
    """A kqueue that waits for one process to end."""

    def __init__(self):
        self._fd = os.open(os.devnull, os.O_RDONLY)

    def control(self, changes, most):
        [(pid, *wishes)] = changes
        assert (*wishes, most) == (-5, 1, 0x80000000, 0)
        os.dup2(made := _pidfd_open(pid), self._fd, inheritable=False)
        os.close(made)

    def fileno(self):
        return self._fd

    def close(self):
        os.close(self._fd)


select.kqueue, select.kevent = Queue, lambda *fields: fields
select.KQ_FILTER_PROC, select.KQ_EV_ADD, select.KQ_NOTE_EXIT = -5, 1, 0x80000000

sys.modules["cowfs.disk.libc"] = None  # The way through /proc.
if os.environ.get("STAND_IN_STRICT"):
    import linux_only

    linux_only.remove()
    sys.modules["cowfs_linux"] = None

from cowfs_macos import mounts  # noqa: E402
from cowfs_macos.fuse import dialects  # noqa: E402
from cowfs_macos.running import keeper  # noqa: E402


def _operations(paths, context):
    from cowfs_macos.fuse.operations import Operations

    return Operations(paths, dialects.LINUX, context)


keeper._OF_THE_LOADER += ("LD_PRELOAD",)
# Linux's libfuse 2 stands in for macFUSE. Only root can unmount as macOS does.
dialects.HERE = dialects.LINUX
sys.modules["cowfs_macos.fuse.linux"] = types.SimpleNamespace(LinuxOperations=_operations)
if os.geteuid() == 0:
    mounts.MACFUSE = "/"
