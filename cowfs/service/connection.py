"""The client's end of the control socket."""

import os
import socket
from collections.abc import Callable
from contextlib import closing, suppress
from typing import Any, Self

from cowfs.service import interrupts, wire
from cowfs.service.messages import Request
from cowfs.service.system import channel, processes

Sink = Callable[[bytes], object]

_EXIT_WAIT_MS = 5000
_SENT_WHOLE = 2048
"""The kernel divides no shorter message, however small the socket's buffer is."""


class DisconnectedError(Exception):
    """The daemon went away. `started` tells whether it had begun to act on the request."""

    def __init__(self, *, started: bool) -> None:
        self.started = started


class Connection:
    def __init__(self, endpoint: socket.socket, pid: int) -> None:
        self._socket = endpoint
        self._opened_by = os.getpid()
        self._started = False
        self.pid = pid

    @classmethod
    def open(cls, directory: str) -> Self | None:
        """None if no daemon listens in that view's directory."""
        found = channel.connect(directory)
        return None if found is None else cls(*found)

    @property
    def usable(self) -> bool:
        """After a fork, parent and child would read each other's replies."""
        return self._socket.fileno() >= 0 and self._opened_by == os.getpid()

    def is_alive(self) -> bool:
        """Between requests, a daemon has nothing to say but that it has gone."""
        return self.usable and not channel.wait(self._socket, 0)

    def call(
        self,
        request: Request,
        payload: bytes = b"",
        sink: Sink | None = None,
        on_start: Callable[[], object] = lambda: None,
    ) -> Any:
        """Send a request and return its result. The reply's payload goes to `sink` in pieces.

        After a KeyboardInterrupt the daemon acts on it only if `on_start` has been called.
        """
        head = wire.frame(request, len(payload))
        wire.check_request_size(len(head) - wire.HEADER.size, len(payload))
        self._started = False
        try:
            self._submit(head, payload, on_start)
            reply = self._receive(None)
            if "started" in reply:
                self._started = True
                reply = self._receive(sink)
        except BaseException:
            # Also on Ctrl-C: the reply still to come would be taken for the next request's.
            self.close()
            raise
        if "error" in reply:
            raise wire.decode_error(reply)
        return reply["result"]

    def wait_for_exit(self) -> None:
        """After an unmount, so that the daemon no longer keeps the project's filesystem busy."""
        with suppress(OSError), closing(processes.ending(self.pid)) as end:
            channel.wait(end, _EXIT_WAIT_MS)

    def hang_up(self) -> None:
        """From another thread: end a wait for the daemon."""
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self._socket.close()

    def __del__(self) -> None:
        self.close()

    def _submit(self, head: bytes, payload: bytes, on_start: Callable[[], object]) -> None:
        interrupts.admit()
        if not channel.CAN_WITHDRAW:
            with interrupts.held():
                self._send(head, payload)
                if self._is_answered():
                    on_start()
            return
        try:
            # Whole, or the withdrawal could be taken for its last byte.
            if len(head) + len(payload) <= _SENT_WHOLE:
                self._send(head + payload, b"")
            else:
                with interrupts.held():
                    self._send(head, payload)
            with interrupts.allowed():
                if self._is_answered():
                    on_start()
        except KeyboardInterrupt:
            with suppress(OSError):
                # From here on the daemon cannot announce the start, and looks for the reason.
                self._socket.shutdown(socket.SHUT_RD)
                if self._is_answered():
                    on_start()
                else:
                    self._send(wire.WITHDRAWAL, b"")
            raise

    def _is_answered(self) -> bool:
        try:
            return bool(self._socket.recv(1, socket.MSG_PEEK))
        except ConnectionError:
            return False

    def _send(self, head: bytes, payload: bytes) -> None:
        try:
            self._socket.sendall(head, channel.QUIETLY)
            if payload:
                self._socket.sendall(payload, channel.QUIETLY)
        except ConnectionError:
            # The daemon may have said why before it hung up, and reading finds out.
            pass

    def _receive(self, sink: Sink | None) -> dict[str, Any]:
        text_size, remaining = wire.sizes(self._read(wire.HEADER.size))
        message: dict[str, Any] = wire.parse(self._read(text_size))
        while remaining:
            piece = self._read(min(remaining, wire.CHUNK))
            remaining -= len(piece)
            if sink is not None:
                sink(piece)
        return message

    def _read(self, size: int) -> bytes:
        pieces = []
        while size:
            try:
                piece = self._socket.recv(size, socket.MSG_WAITALL)
            except ConnectionError:
                piece = b""
            if not piece:
                raise DisconnectedError(started=self._started)
            pieces.append(piece)
            size -= len(piece)
        return b"".join(pieces)
