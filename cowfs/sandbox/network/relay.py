"""Copying between two sockets, in both directions at once, each of which ends by itself."""

import select
import socket
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from cowfs.sandbox.network.serving import CHUNK, QUIETLY, Server


@dataclass
class Flow:
    """One direction. It reads only while nothing is pending, so a slow reader slows the writer.

    `translate` is given each piece that was read, and an empty one at the end.
    """

    source: socket.socket
    sink: socket.socket
    pending: bytes = b""
    translate: Callable[[bytes], bytes] = bytes
    ended: bool = False


def relay(
    server: Server, out: Flow, back: Flow, answered: Callable[[], bool] = lambda: False
) -> None:
    """Until both directions have ended, or `answered` holds and the answer is delivered.

    A reset raises OSError, so that an answer which it cut short is not taken for a whole one.
    """
    while back.pending or not answered():
        wanted: dict[socket.socket, int] = defaultdict(int)
        for flow in (out, back):
            if flow.pending:
                wanted[flow.sink] |= select.POLLOUT
            elif not flow.ended:
                wanted[flow.source] |= select.POLLIN
        if not wanted:
            return
        server.wait(wanted)
        for flow in (out, back):
            if not flow.pending and not flow.ended:
                _read(flow)
            if flow.pending:
                _write(flow)


def _read(flow: Flow) -> None:
    try:
        data = flow.source.recv(CHUNK)
    except BlockingIOError:
        return
    flow.pending = flow.translate(data)
    flow.ended = not data
    _pass_on_end(flow)


def _write(flow: Flow) -> None:
    try:
        flow.pending = flow.pending[flow.sink.send(flow.pending, QUIETLY) :]
    except BlockingIOError:
        return
    except OSError:
        # The other direction goes on: a peer that stopped listening may have said why.
        flow.pending, flow.ended = b"", True
    _pass_on_end(flow)


def _pass_on_end(flow: Flow) -> None:
    if flow.ended and not flow.pending:
        with suppress(OSError):
            flow.sink.shutdown(socket.SHUT_WR)
