"""The control channel: a Unix socket in the view's directory."""

import os
import socket
import struct
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from cowfs.posix.channel import NAME, connect_at, listening_at
from cowfs.posix.channel import QUIETLY as QUIETLY
from cowfs.posix.channel import Waitable as Waitable
from cowfs.posix.channel import wait as wait

AT_ONCE = socket.MSG_DONTWAIT | 0x20000
"""With MSG_NBIO. By itself, MSG_DONTWAIT lets a send wait for room."""
CAN_WITHDRAW = False

_LONGEST_ADDRESS = 103
_SOL_LOCAL, _LOCAL_PEERCRED, _LOCAL_PEERPID = 0, 1, 2
_CREDENTIALS = struct.Struct("=II68x")  # struct xucred: its version, and the user


def listening(directory: str) -> AbstractContextManager[socket.socket]:
    return listening_at(directory, address)


def connect(directory: str) -> tuple[socket.socket, int] | None:
    if (endpoint := connect_at(directory, address)) is None:
        return None
    try:
        return endpoint, endpoint.getsockopt(_SOL_LOCAL, _LOCAL_PEERPID)
    except OSError:
        endpoint.close()  # macOS forgets a peer as soon as that has gone.
        return None


def identify(endpoint: socket.socket) -> int | None:
    try:
        credentials = endpoint.getsockopt(_SOL_LOCAL, _LOCAL_PEERCRED, _CREDENTIALS.size)
        pid = endpoint.getsockopt(_SOL_LOCAL, _LOCAL_PEERPID)
    except OSError:
        return None
    return pid if _CREDENTIALS.unpack(credentials)[1] == os.geteuid() else None


@contextmanager
def address(directory: str) -> Iterator[str]:
    """A name that fits the 104 bytes of a socket address. It holds for this thread only."""
    path = os.path.join(directory, NAME)
    if len(os.fsencode(path)) <= _LONGEST_ADDRESS:
        yield path
        return
    from cowfs_macos import darwin

    descriptor = os.open(directory, os.O_RDONLY | os.O_DIRECTORY)
    try:
        with darwin.inside(descriptor):
            yield NAME
    finally:
        os.close(descriptor)
