"""The daemon's end of the control socket. Nothing that a client sends can end the daemon.

Each connection has a thread, which reads a request, carries it out and replies. A hop between an
event loop and a worker would cost more than most verbs do.
"""

import json
import logging
import os
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import get_args

import msgspec

from cowfs.errors import Error, UsageError
from cowfs.service import wire
from cowfs.service.messages import AnyRequest
from cowfs.service.system import channel
from cowfs.service.verbs import Call, Reply

_log = logging.getLogger("cowfs")

_ANNOUNCE_MS = 5000
_FAREWELL_SECONDS = 2
_STARTED = wire.frame({"started": True})
_KINDS = {kind.__struct_config__.tag: kind for kind in get_args(AnyRequest)}

Answer = Callable[["Client", Call], None]


class Clients:
    def __init__(self, answer: Answer) -> None:
        self._answer = answer
        self._present: dict[socket.socket, threading.Thread] = {}
        self._changing = threading.Lock()

    def admit(self, endpoint: socket.socket) -> None:
        endpoint.settimeout(None)
        thread = threading.Thread(target=self._serve, args=[endpoint], name="client", daemon=True)
        with self._changing:
            try:
                thread.start()
            except RuntimeError as error:
                _log.warning("dropping a client: %s", error)
                endpoint.close()
            else:
                self._present[endpoint] = thread

    def dismiss(self) -> None:
        """No verb may be at work. One that was done is still reported, if its client reads."""
        deadline = time.monotonic() + _FAREWELL_SECONDS
        for thread in self._shut_down(socket.SHUT_RD):
            thread.join(max(0, deadline - time.monotonic()))
        for thread in self._shut_down(socket.SHUT_RDWR):
            thread.join(_FAREWELL_SECONDS)

    def _shut_down(self, how: int) -> list[threading.Thread]:
        with self._changing:
            for endpoint in self._present:
                with suppress(OSError):
                    endpoint.shutdown(how)
            return list(self._present.values())

    def _serve(self, endpoint: socket.socket) -> None:
        try:
            Client(endpoint).serve(self._answer)
        except Exception:
            _log.exception("dropping a client")
        finally:
            with self._changing:
                del self._present[endpoint]
                endpoint.close()


class Client:
    """One connection, whose requests are answered one after another."""

    def __init__(self, endpoint: socket.socket) -> None:
        self._socket = endpoint

    def serve(self, answer: Answer) -> None:
        try:
            if (pid := channel.identify(self._socket)) is None:
                raise Error("only the user who mounted a view can control it")
            while True:
                self._serve_one(answer, pid)
        except Error as error:
            # There is no telling where the next frame would begin, so this ends the connection.
            self.send(error)
        except (ConnectionError, EOFError):
            pass

    def _serve_one(self, answer: Answer, pid: int) -> None:
        text_size, payload_size = wire.sizes(self._read(wire.HEADER.size))
        wire.check_request_size(text_size, payload_size)
        text, payload = self._read(text_size), self._read(payload_size)
        try:
            request = _decode(text)
        except Error as error:
            self.send(error)
        else:
            answer(self, Call(request, pid, payload))

    def announce_start(self) -> None:
        """Raises EOFError if the client has withdrawn the request. Its mere death does not."""
        # Sent in the verb's turn, which a client that does not read must not keep.
        flags = channel.QUIETLY | channel.AT_ONCE
        try:
            try:
                self._socket.send(_STARTED, flags)
            except BlockingIOError:
                channel.wait(self._socket, _ANNOUNCE_MS, writing=True)
                self._socket.send(_STARTED, flags)
        except BlockingIOError:
            pass
        except ConnectionError:
            has_spoken = channel.wait(self._socket, _ANNOUNCE_MS)
            with suppress(ConnectionError):
                if has_spoken and self._socket.recv(1) == wire.WITHDRAWAL:
                    raise EOFError from None

    def send(self, outcome: Reply | Error) -> None:
        with suppress(ConnectionError):
            if isinstance(outcome, Error):
                self._socket.sendall(wire.frame(wire.encode_error(outcome)), channel.QUIETLY)
                return
            with outcome.payload as payload:
                size = payload.seek(0, os.SEEK_END)
                payload.seek(0)
                piece = wire.frame({"result": outcome.result}, size) + payload.read(wire.CHUNK)
                while piece:
                    self._socket.sendall(piece, channel.QUIETLY)
                    piece = payload.read(wire.CHUNK)

    def _read(self, size: int) -> bytes:
        pieces = []
        while size:
            piece = self._socket.recv(min(size, wire.CHUNK), socket.MSG_WAITALL)
            if not piece:
                raise EOFError
            pieces.append(piece)
            size -= len(piece)
        return b"".join(pieces)


def _decode(text: bytes) -> AnyRequest:
    try:
        fields = json.loads(text)
        method = fields.get("method") if isinstance(fields, dict) else None
        # msgspec remembers what it has worked out for a class, but not for a union.
        kind = _KINDS.get(method, AnyRequest) if isinstance(method, str) else AnyRequest
        request: AnyRequest = msgspec.convert(fields, kind)
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise UsageError(f"malformed request: {error}") from None
    return request
