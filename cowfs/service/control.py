"""The daemon's end of the control socket. Nothing that a client sends can end the daemon."""

import json
import os
from collections.abc import Awaitable, Callable
from contextlib import suppress

import msgspec
import trio

from cowfs.errors import Error, UsageError
from cowfs.service import wire
from cowfs.service.messages import AnyRequest
from cowfs.service.verbs import Call, Reply

_GONE = (trio.BrokenResourceError, trio.ClosedResourceError, EOFError)
_ANNOUNCE_SECONDS = 5


class Client:
    """One connection, whose requests are answered one after another."""

    def __init__(self, stream: trio.SocketStream) -> None:
        self._stream = stream
        self._peer = wire.peer(stream.socket.getsockopt(*wire.PEER_OPTION))

    async def serve(self, answer: Callable[["Client", Call], Awaitable[None]]) -> None:
        try:
            if self._peer.uid != os.geteuid():
                raise Error("only the user who mounted a view can control it")
            while True:
                text_size, payload_size = wire.sizes(await self._read(wire.HEADER.size))
                wire.check_request_size(text_size, payload_size)
                text = await self._read(text_size)
                payload = await self._read(payload_size)
                try:
                    request = _decode(text)
                except Error as error:
                    await self.send(error)
                else:
                    await answer(self, Call(request, self._peer.pid, payload))
        except Error as error:
            # There is no telling where the next frame would begin, so this ends the connection.
            await self.send(error)
        except _GONE:
            pass

    async def announce_start(self) -> None:
        """Raises EOFError if the client has withdrawn the request. Its mere death does not."""
        # Sent under the daemon's lock, which a client that does not read must not keep.
        with trio.move_on_after(_ANNOUNCE_SECONDS):
            try:
                await self._stream.send_all(wire.frame({"started": True}))
            except _GONE:
                with suppress(trio.BrokenResourceError, trio.ClosedResourceError):
                    if await self._stream.receive_some(1) == wire.WITHDRAWAL:
                        raise EOFError from None

    async def send(self, outcome: Reply | Error) -> None:
        with suppress(*_GONE):
            if isinstance(outcome, Error):
                await self._stream.send_all(wire.frame(wire.encode_error(outcome)))
                return
            with outcome.payload as payload:
                size = payload.seek(0, os.SEEK_END)
                payload.seek(0)
                await self._stream.send_all(wire.frame({"result": outcome.result}, size))
                while piece := payload.read(wire.CHUNK):
                    await self._stream.send_all(piece)

    async def _read(self, size: int) -> bytes:
        pieces = []
        while size:
            piece = await self._stream.receive_some(min(size, wire.CHUNK))
            if not piece:
                raise EOFError
            pieces.append(piece)
            size -= len(piece)
        return b"".join(pieces)


def _decode(text: bytes) -> AnyRequest:
    try:
        request: AnyRequest = msgspec.convert(json.loads(text), AnyRequest)
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise UsageError(f"malformed request: {error}") from None
    return request
