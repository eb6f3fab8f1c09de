"""Starting a daemon, and this process's own command line."""

import os
import socket
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cowfs.engine.log import Command


def command_line(pid: int) -> "Command | None":
    """For the log of a view that is not mounted, where every mutation is this process's."""
    from cowfs.engine.log import Command

    if pid != os.getpid():
        return None
    return Command(pid, b"\0".join(map(os.fsencode, sys.orig_argv)))


def spawn(
    argv: list[str], environment: dict[str, str], log: int, lock: int, starter: socket.socket
) -> Callable[[], int]:
    """Start a daemon's interpreter, with two arguments for `settle_in`. The result reaps it."""
    import subprocess

    descriptors = (lock, starter.fileno())
    return subprocess.Popen(
        [*argv, *map(str, descriptors)],
        stdin=subprocess.DEVNULL,
        stdout=log,
        stderr=log,
        cwd="/",
        env=environment,
        pass_fds=descriptors,
        start_new_session=True,
    ).wait


def settle_in(lock: int, starter: int) -> socket.socket:
    """In a new daemon: keep the lock, and return the socket to whoever started it."""
    for descriptor in (lock, starter):
        os.set_inheritable(descriptor, False)
    return socket.socket(fileno=starter)
