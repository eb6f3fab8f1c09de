"""The control channel: a Unix socket in the view's directory."""

import os
import select
import socket
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Protocol

QUIETLY = socket.MSG_NOSIGNAL
"""The flag with which sending to a closed socket is an error and no signal."""
AT_ONCE = socket.MSG_DONTWAIT
CAN_WITHDRAW = True
"""Whether sending fails as soon as the other end has shut down its reading."""

_NAME = "control"
_CREDENTIALS = struct.Struct("iII")


class Waitable(Protocol):
    def fileno(self) -> int: ...

    def close(self) -> None: ...


@contextmanager
def listening(directory: str) -> Iterator[socket.socket]:
    """The caller holds the view's lock, so a socket that is already there is a dead daemon's."""
    with address(directory) as name, socket.socket(socket.AF_UNIX) as endpoint:
        with suppress(FileNotFoundError):
            os.unlink(name)
        endpoint.bind(name)
        try:
            os.chmod(name, 0o600)
            endpoint.listen(socket.SOMAXCONN)
            yield endpoint
        finally:
            with suppress(OSError):
                os.unlink(name)


def connect(directory: str) -> tuple[socket.socket, int] | None:
    """A socket that blocks, and the daemon's pid. None if no daemon listens."""
    endpoint = socket.socket(socket.AF_UNIX)
    # Verbs take as long as they take, whatever socket.setdefaulttimeout says.
    endpoint.settimeout(None)
    try:
        with address(directory) as name:
            endpoint.connect(name)
    except OSError as error:
        endpoint.close()
        if isinstance(error, FileNotFoundError | ConnectionError):
            return None
        raise
    return endpoint, _peer(endpoint)[0]


def identify(endpoint: socket.socket) -> int | None:
    """The pid of a client that has just been accepted, or None if it is another user's."""
    pid, uid = _peer(endpoint)
    return pid if uid == os.geteuid() else None


def wait(waitable: Waitable, milliseconds: int, *, writing: bool = False) -> bool:
    """Whether it can be read, or written, within that time."""
    poller = select.poll()
    poller.register(waitable, select.POLLOUT if writing else select.POLLIN)
    return bool(poller.poll(milliseconds))


@contextmanager
def address(directory: str) -> Iterator[str]:
    """A name for the socket in `directory` that fits the 108 bytes of a socket address."""
    descriptor = os.open(directory, os.O_RDONLY | os.O_DIRECTORY)
    try:
        yield f"/proc/self/fd/{descriptor}/{_NAME}"
    finally:
        os.close(descriptor)


def _peer(endpoint: socket.socket) -> tuple[int, int]:
    credentials = endpoint.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
    pid, uid, _ = _CREDENTIALS.unpack(credentials)
    return pid, uid
