"""The control channel: a Unix socket in the view's directory."""

import os
import select
import socket
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Protocol

NAME = "control"
QUIETLY: int = getattr(socket, "MSG_NOSIGNAL", 0x80000)
"""The flag with which sending to a closed socket is an error and no signal. A Python that was
built for an old macOS lacks its name."""

Address = Callable[[str], AbstractContextManager[str]]
"""Lends a name for the socket in a directory that is short enough for a socket address."""


class Waitable(Protocol):
    def fileno(self) -> int: ...

    def close(self) -> None: ...


@contextmanager
def listening_at(directory: str, address: Address) -> Iterator[socket.socket]:
    """The caller holds the view's lock, so a socket that is already there is a dead daemon's."""
    # By descriptor, since the directory may be mounted over or moved before the end.
    home = os.open(directory, os.O_RDONLY | os.O_DIRECTORY)
    try:
        with socket.socket(socket.AF_UNIX) as endpoint:
            with suppress(FileNotFoundError):
                os.unlink(NAME, dir_fd=home)
            with address(directory) as name:
                endpoint.bind(name)
            try:
                os.chmod(NAME, 0o600, dir_fd=home)
                endpoint.listen(socket.SOMAXCONN)
                yield endpoint
            finally:
                with suppress(OSError):
                    os.unlink(NAME, dir_fd=home)
    finally:
        os.close(home)


def connect_at(directory: str, address: Address) -> socket.socket | None:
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
    return endpoint


def wait(waitable: Waitable, milliseconds: int, *, writing: bool = False) -> bool:
    """Whether it can be read, or written, within that time."""
    poller = select.poll()
    poller.register(waitable, select.POLLOUT if writing else select.POLLIN)
    return bool(poller.poll(milliseconds))
