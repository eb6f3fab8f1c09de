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

AT_ONCE = socket.MSG_DONTWAIT
CAN_WITHDRAW = True
"""Whether sending fails as soon as the other end has shut down its reading."""

_CREDENTIALS = struct.Struct("iII")


def listening(directory: str) -> AbstractContextManager[socket.socket]:
    return listening_at(directory, address)


def connect(directory: str) -> tuple[socket.socket, int] | None:
    """A socket that blocks, and the daemon's pid. None if no daemon listens."""
    endpoint = connect_at(directory, address)
    return None if endpoint is None else (endpoint, _peer(endpoint)[0])


def identify(endpoint: socket.socket) -> int | None:
    """The pid of a client that has just been accepted, or None if it is another user's."""
    pid, uid = _peer(endpoint)
    return pid if uid == os.geteuid() else None


@contextmanager
def address(directory: str) -> Iterator[str]:
    """A name for the socket in `directory` that fits the 108 bytes of a socket address."""
    descriptor = os.open(directory, os.O_RDONLY | os.O_DIRECTORY)
    try:
        yield f"/proc/self/fd/{descriptor}/{NAME}"
    finally:
        os.close(descriptor)


def _peer(endpoint: socket.socket) -> tuple[int, int]:
    credentials = endpoint.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
    pid, uid, _ = _CREDENTIALS.unpack(credentials)
    return pid, uid
