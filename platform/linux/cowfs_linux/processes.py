"""This process and others, as /proc tells of them, and starting a daemon."""

import os
from contextlib import suppress

from cowfs.posix.channel import Waitable
from cowfs.posix.processes import command_line as command_line
from cowfs.posix.processes import settle_in as settle_in
from cowfs.posix.processes import spawn as spawn

DELETED = " (deleted)"
"""How the name of a directory that is gone ends."""


def signature(pid: int) -> str:
    """The pid, a space, and what tells it from a later process with that pid. OSError if gone."""
    return f"{pid} {int(_fields(pid)[19])}"


def is_stuck(pid: int) -> bool:
    """Killed, but unable to exit. A zombie with no other thread has closed everything."""
    fields = _fields(pid)
    return fields[0] == b"Z" and int(fields[17]) > 1


def ending(pid: int) -> Waitable:
    """Becomes readable when that process has ended. OSError if it has already."""
    return open(os.pidfd_open(pid), "rb", buffering=0)


def umask() -> int:
    # os.umask can only read it by changing it, which other threads would feel.
    with open("/proc/self/status", "rb", buffering=0) as file:
        return int(file.read(256).partition(b"\nUmask:")[2].split()[0], 8)


def lost_directory() -> str | None:
    """What is known of this process's directory once `getcwd` fails."""
    try:
        return os.readlink("/proc/self/cwd")
    except OSError:
        return None


def occupants(mountpoint: str) -> dict[int, str]:
    """The name, by pid, of each process that keeps a mount busy, as far as that can be told."""
    from cowfs_linux.occupants import occupants

    return occupants(mountpoint)


def allow_many_files() -> None:
    import resource

    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))


def _fields(pid: int) -> list[bytes]:
    with open(f"/proc/{pid}/stat", "rb") as file:
        return file.read().rpartition(b")")[2].split()
