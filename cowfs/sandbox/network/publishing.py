"""`--publish`: a port on the machine's loopback that leads to one on the command's."""

import errno
import socket
import threading
from collections.abc import Callable

from cowfs.errors import BusyError, Error, UnavailableError, UsageError
from cowfs.sandbox.network.addresses import LOCALHOST, family
from cowfs.sandbox.network.hosts import port_number
from cowfs.sandbox.network.relay import Flow, relay
from cowfs.sandbox.network.serving import Server
from cowfs.sandbox.policy import Port


def parse_port(text: str) -> Port:
    outer, colon, inner = text.partition(":")
    try:
        return Port(port_number(outer), port_number(inner if colon else outer))
    except ValueError as error:
        raise UsageError(
            f"cannot publish {text!r}: {error}",
            hint="write PORT or OUTER:INNER; it is always published on 127.0.0.1",
        ) from None


class Publisher:
    """Serves at once. `make_socket` gives a TCP socket in the command's network; it is called
    from other threads, one at a time, and may raise OSError or Error."""

    def __init__(
        self, port: Port, make_socket: Callable[[socket.AddressFamily], socket.socket]
    ) -> None:
        self._inner = port.inner
        self._make_socket = make_socket
        self._making = threading.Lock()
        self._server = Server(_listen(port), self._serve)
        self._server.start()

    def close(self) -> None:
        self._server.close()

    def _serve(self, client: socket.socket) -> None:
        for address in LOCALHOST:
            try:
                with self._making:
                    inner = self._make_socket(family(address))
                self._server.connect(inner, str(address), self._inner)
            except (OSError, Error):
                continue
            with inner:
                relay(self._server, Flow(client, inner), Flow(inner, client))
            return


def _listen(port: Port) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", port.outer))
    except OSError as error:
        hint = f"choose another with `--publish OTHER:{port.inner}`"
        if error.errno == errno.EADDRINUSE:
            raise BusyError(f"cannot publish port {port.outer}: it is in use", hint=hint) from None
        raise UnavailableError(
            f"cannot publish port {port.outer}: {error.strerror}", hint=hint
        ) from None
