"""The control channel. Python has no Unix sockets here, so it is a port on the loopback address.

Anybody can reach that. A client proves itself with a secret from the view's directory, which only
its user can read, and sends it only while the daemon that wrote it lives and so holds the port.
"""

import hmac
import os
import select
import socket
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Protocol

from cowfs_windows import statefiles

QUIETLY = 0
AT_ONCE = 0
CAN_WITHDRAW = False

_NAME = "control"
_LOOPBACK = "127.0.0.1"
_GREETING = struct.Struct("<32sI")
_GREETING_SECONDS = 5
_secret = os.urandom(32)


class Waitable(Protocol):
    def fileno(self) -> int: ...

    def close(self) -> None: ...


@contextmanager
def listening(directory: str) -> Iterator[socket.socket]:
    from cowfs_windows import processes

    path = os.path.join(directory, _NAME)
    with socket.socket() as endpoint:
        endpoint.setsockopt(socket.SOL_SOCKET, socket.SO_EXCLUSIVEADDRUSE, 1)
        endpoint.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        endpoint.bind((_LOOPBACK, 0))
        endpoint.listen(socket.SOMAXCONN)
        with open(f"{path}.new", "w", encoding="ascii") as file:
            own = processes.signature(os.getpid())
            file.write(f"{endpoint.getsockname()[1]} {_secret.hex()} {own}")
        statefiles.replace(f"{path}.new", path)
        try:
            yield endpoint
        finally:
            with suppress(OSError):
                statefiles.patiently(lambda: os.unlink(path))


def connect(directory: str) -> tuple[socket.socket, int] | None:
    from cowfs_windows import processes

    try:
        with open(os.path.join(directory, _NAME), encoding="ascii") as file:
            port, secret, signed = file.read().split(" ", 2)
        pid = int(signed.partition(" ")[0])
        greeting = _GREETING.pack(bytes.fromhex(secret), os.getpid())
        if processes.signature(pid) != signed:
            return None
        endpoint = socket.create_connection((_LOOPBACK, int(port)), None)
    except (OSError, ValueError):
        return None
    try:
        endpoint.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        endpoint.sendall(greeting)
    except OSError:
        endpoint.close()
        return None
    return endpoint, pid


def identify(endpoint: socket.socket) -> int | None:
    greeting = b""
    while len(greeting) < _GREETING.size:
        if not wait(endpoint, _GREETING_SECONDS * 1000):
            return None
        if not (piece := endpoint.recv(_GREETING.size - len(greeting))):
            raise EOFError
        greeting += piece
    secret, pid = _GREETING.unpack(greeting)
    return int(pid) if hmac.compare_digest(secret, _secret) else None


def wait(waitable: Waitable, milliseconds: int, *, writing: bool = False) -> bool:
    readers, writers = ([], [waitable]) if writing else ([waitable], [])
    return any(select.select(readers, writers, [waitable], milliseconds / 1000))
