"""This process and others, and starting a daemon."""

import os
import select
from contextlib import suppress

from cowfs.posix.channel import Waitable
from cowfs.posix.processes import command_line as command_line
from cowfs.posix.processes import settle_in as settle_in
from cowfs.posix.processes import spawn as spawn
from cowfs_macos import libproc

DELETED = " (deleted)"

_OPEN_MAX = 10240


def signature(pid: int) -> str:
    return f"{pid} {libproc.process(pid).started}"


def is_stuck(pid: int) -> bool:
    """No daemon waits for the kernel here, since none tells it of stale caches."""
    return False


def ending(pid: int) -> Waitable:
    queue = select.kqueue()
    try:
        queue.control(
            [select.kevent(pid, select.KQ_FILTER_PROC, select.KQ_EV_ADD, select.KQ_NOTE_EXIT)], 0
        )
    except BaseException:
        queue.close()
        raise
    return queue


def umask() -> int:
    """From a new file's mode. os.umask reads it by changing it, which other threads would feel."""
    path = os.path.join(os.environ.get("TMPDIR") or "/tmp", f"cowfs-{os.urandom(8).hex()}")
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_CREAT | os.O_EXCL, 0o777)
    except OSError:
        os.umask(mask := os.umask(0o077))
        return mask
    try:
        os.unlink(path)
        return ~os.fstat(descriptor).st_mode & 0o777
    finally:
        os.close(descriptor)


def lost_directory() -> str | None:
    """macOS knows nothing of it. Only the top of a mount can then be told, by $PWD."""
    return "/"


def occupants(mountpoint: str) -> dict[int, str]:
    found = {}
    with suppress(OSError):
        for pid in sorted(libproc.users_of(mountpoint)):
            with suppress(OSError):
                found[pid] = libproc.process(pid).name
    return found


def allow_many_files() -> None:
    """The hard limit is usually infinite, which the soft one may not be."""
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, _OPEN_MAX)), hard))
