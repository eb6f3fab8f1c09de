"""What each isolation provides: a place in which to start commands."""

import os
import socket
from typing import Literal, Protocol

from msgspec import Struct

Access = Literal["read", "write", "scratch", "blocked", "link", "file"]
EventKind = Literal["exited", "killed", "stopped", "unstartable", "misplaced"]


class Place(Struct, frozen=True):
    """One path as a confined command finds it. A later place covers an earlier one.

    `read` and `write` show `source` there. `scratch` is a private, empty and writable directory.
    `blocked` is a file or directory that can be neither read nor written. Within a `scratch`
    there may be a `link` to `source`, and a `file` with this `content`.
    """

    path: str
    access: Access
    source: str = ""
    is_directory: bool = True
    content: bytes = b""


class Launch(Struct, frozen=True, kw_only=True):
    """`streams` are the descriptors of its input, output and errors, and stay the caller's.

    `terminal` is one of them, a pseudo-terminal that is to be its controlling one. In the
    `background` of that, the command stops when it first wants the keyboard.
    """

    argv: tuple[str, ...]
    directory: str
    environment: dict[str, str]
    streams: tuple[int, int, int]
    terminal: int | None = None
    background: bool = False
    umask: int = 0o022

    def environment_bytes(self) -> dict[bytes, bytes]:
        """Encoded in one piece, which is many times faster."""
        names, values = (
            os.fsencode("\0".join(texts)).split(b"\0")
            for texts in (self.environment, self.environment.values())
        )
        return dict(zip(names, values, strict=True)) if self.environment else {}


class Event(Struct, frozen=True):
    """`value` is the exit status, the signal, or the errno of the failure to start."""

    kind: EventKind
    value: int


class Process(Protocol):
    """A command and all that descends from it. These end with the command, and with its caller."""

    def fileno(self) -> int:
        """Readable when `event` would not wait."""

    def event(self) -> Event:
        """Any but `stopped` is the last, and comes once no process is left."""

    def signal(self, number: int) -> None:
        """To the command's process group. SIGCONT gives it the terminal that it stopped for."""

    def end(self) -> None:
        """Ask every process to end, and soon make it."""

    def close(self) -> None:
        """Kill what is left, and wait for that."""


class Enclosure(Protocol):
    @property
    def usable(self) -> bool:
        """False once it has died, and in a fork of the process that made it."""

    def start(self, launch: Launch) -> Process:
        """Any thread may call this, also while other commands run."""

    def socket(self, family: socket.AddressFamily) -> socket.socket:
        """A new TCP socket in the commands' network, to listen or connect there."""

    def directory(self, path: str) -> int:
        """A new descriptor of the directory that commands find at this absolute path."""

    def close(self) -> None: ...
