"""The caller's end of a monitor, which `monitor.py` describes."""

import marshal
import os
import socket
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

from cowfs.errors import Error
from cowfs.posix import monitor
from cowfs.posix.channel import QUIETLY
from cowfs.sandbox.enclosure import Event, EventKind, Launch

_KINDS: tuple[EventKind, ...] = ("exited", "killed", "stopped", "unstartable", "misplaced")
_MOST_IDLE = 4
_WITH_DESCRIPTORS = 4096
"""How much of a message goes with them. macOS refuses what does not fit its socket's buffer."""


def interpreter() -> str:
    """Not a virtual environment's, which the view may cover."""
    return os.path.realpath(getattr(sys, "_base_executable", sys.executable))


def detached(
    argv: Sequence[str], descriptors: Sequence[int], environment: Mapping[str, str] | None
) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        argv,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        cwd="/",
        env=environment,
        pass_fds=descriptors,
        # Out of reach of the signals that end the caller, after whom it has to clear up.
        start_new_session=True,
    )


def start(
    launch: Launch, idle: list[socket.socket], new_channel: Callable[[], socket.socket]
) -> "Monitor":
    """Through one of the `idle` monitors, or else a new one."""
    order = (
        "start",
        [os.fsencode(word) for word in launch.argv],
        os.fsencode(launch.directory),
        launch.environment_bytes(),
        launch.umask,
        None if launch.terminal is None else launch.streams.index(launch.terminal),
        launch.background,
    )
    message = _framed(order)
    while True:
        try:
            channel, was_idle = idle.pop(), True
        except IndexError:
            channel, was_idle = new_channel(), False
        try:
            sent = socket.send_fds(channel, [message[:_WITH_DESCRIPTORS]], launch.streams, QUIETLY)
            if sent < len(message):
                channel.sendall(message[sent:], QUIETLY)
        except BaseException as error:
            channel.close()
            if was_idle and isinstance(error, ConnectionError):
                continue
            raise
        # A session cannot change its terminal.
        return Monitor(channel, idle if launch.terminal is None else None)


class Monitor:
    """A `Process`. Its channel goes back to `idle` when the command has ended."""

    def __init__(self, channel: socket.socket, idle: list[socket.socket] | None) -> None:
        self._channel: socket.socket | None = channel
        self._descriptor = channel.fileno()
        self._idle = idle
        self._ended = False
        self._turn = threading.RLock()

    def fileno(self) -> int:
        return self._descriptor

    def event(self) -> Event:
        assert self._channel is not None
        data = b""
        with suppress(ConnectionError):
            data = self._channel.recv(monitor.EVENT.size, socket.MSG_WAITALL)
        if len(data) < monitor.EVENT.size:
            raise Error("the process that watched over the command was killed, and so was that")
        kind, value = monitor.EVENT.unpack(data)
        self._ended = kind != monitor.STOPPED
        return Event(_KINDS[kind], value)

    def signal(self, number: int) -> None:
        self._tell("signal", int(number))

    def end(self) -> None:
        self._tell("end")

    def close(self) -> None:
        with self._turn:
            channel, self._channel = self._channel, None
        if channel is None:
            return
        if self._ended and self._idle is not None and len(self._idle) < _MOST_IDLE:
            self._idle.append(channel)
            return
        with channel, suppress(OSError):
            channel.shutdown(socket.SHUT_WR)
            while channel.recv(64):
                pass

    def _tell(self, *order: object) -> None:
        with self._turn, suppress(OSError):
            if self._channel is not None:
                self._channel.sendall(_framed(order), QUIETLY)


def _framed(order: tuple[object, ...]) -> bytes:
    text = marshal.dumps(order)  # type: ignore[arg-type]
    return monitor.LENGTH.pack(len(text)) + text
