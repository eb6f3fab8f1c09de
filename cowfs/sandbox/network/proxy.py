"""The HTTP proxy that is a confined command's only way out."""

import socket
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from http import HTTPStatus

import h11

from cowfs.results import Denial
from cowfs.sandbox.network.addresses import Address
from cowfs.sandbox.network.exchange import MAX_HEAD, Exchange, Target, target_of
from cowfs.sandbox.network.gate import DeniedError, Gate, Resolver, system_resolver
from cowfs.sandbox.network.hosts import Destination, parse_entry
from cowfs.sandbox.network.relay import Flow, relay
from cowfs.sandbox.network.serving import Server
from cowfs.sandbox.network.upstream import Upstream, Upstreams
from cowfs.sandbox.policy import Network

HEAD_SECONDS = 30.0
"""For the whole of a head, so that a trickle cannot hold a connection either."""


def variables(port: int, network: Network | None = None) -> dict[str, str]:
    """The environment that sends a command's tools to a proxy on its own loopback."""
    url = f"http://127.0.0.1:{port}"
    listed = network and any(parse_entry(entry).lists_loopback() for entry in network.allow)
    direct = "" if listed else "localhost,127.0.0.1,::1"
    common = {"http_proxy": url, "https_proxy": url, "all_proxy": url, "no_proxy": direct}
    return {
        **common,
        **{name.upper(): value for name, value in common.items()},
        "NODE_USE_ENV_PROXY": "1",
        # These tools prefer a proxy in their own settings, which is out of reach, to the above.
        "npm_config_proxy": url,
        "npm_config_https_proxy": url,
        "CARGO_HTTP_PROXY": url,
    }


class _FailedError(Exception):
    """What to tell the client. The text goes in the status line, so it never quotes a peer."""

    def __init__(self, status: HTTPStatus, text: str) -> None:
        super().__init__(text)
        self.status = status


class Proxy:
    """Serves at once, and owns the listener.

    `on_denial` is called from other threads, one at a time, before the command learns of the
    denial and never after `close`, which it must not call. `environment` is the user's own, and
    may name a proxy to go on through.
    """

    def __init__(
        self,
        listener: socket.socket,
        network: Network,
        on_denial: Callable[[Denial], None],
        environment: Mapping[str, str] | None = None,
        *,
        resolver: Resolver = system_resolver,
    ) -> None:
        try:
            self._gate = Gate(network)
        except BaseException:
            listener.close()
            raise
        self._upstreams = Upstreams(environment or {})
        self._resolver = resolver
        self._on_denial = on_denial
        self._reporting = threading.Lock()
        self._server = Server(listener, self._serve)
        self._server.start()

    def close(self) -> None:
        self._server.close()

    def _serve(self, client: socket.socket) -> None:
        talk = h11.Connection(h11.SERVER, max_incomplete_event_size=MAX_HEAD)
        request = None
        try:
            request = self._read_request(client, talk)
            if request is not None:
                self._carry_out(client, talk, request)
        except _FailedError as failure:
            # An answer that has begun can only be cut short, which its framing shows.
            if talk.our_state in (h11.IDLE, h11.SEND_RESPONSE):
                answer = _answer(failure, body=request is None or request.method != b"HEAD")
                self._server.send(client, answer)

    def _read_request(self, client: socket.socket, talk: h11.Connection) -> h11.Request | None:
        try:
            event = self._read_head(client, talk, _deadline())
        except TimeoutError:
            raise _FailedError(HTTPStatus.REQUEST_TIMEOUT, "no request came in time") from None
        except h11.RemoteProtocolError as error:
            status = HTTPStatus(error.error_status_hint)
            raise _FailedError(status, "the request is malformed or too large") from None
        return event if isinstance(event, h11.Request) else None

    def _read_head(self, sock: socket.socket, talk: h11.Connection, deadline: float) -> object:
        while (event := talk.next_event()) is h11.NEED_DATA:
            talk.receive_data(self._server.receive(sock, deadline))
        return event

    def _carry_out(self, client: socket.socket, talk: h11.Connection, request: h11.Request) -> None:
        try:
            target = target_of(request)
        except ValueError as error:
            raise _FailedError(HTTPStatus.BAD_REQUEST, f"bad request: {error}") from None
        try:
            far, upstream = self._open(target)
            with far:
                if target.scheme is None:
                    self._tunnel(client, talk, far, target.destination, upstream)
                    return
                exchange = Exchange(talk)
                head = exchange.begin(request, target, upstream.headers if upstream else None)
                out = Flow(client, far, head, exchange.from_client)
                back = Flow(far, client, b"", exchange.from_origin)
                relay(self._server, out, back, exchange.answered)
        except DeniedError as denied:
            with self._reporting:
                self._on_denial(denied.denial)
            raise _FailedError(HTTPStatus.FORBIDDEN, _explain(denied.denial)) from None
        except OSError as error:
            text = f"cannot reach {target.destination}: {error.strerror or error}"
            raise _FailedError(HTTPStatus.BAD_GATEWAY, text) from None
        except h11.ProtocolError:
            if talk.their_state is h11.ERROR:
                raise _FailedError(HTTPStatus.BAD_REQUEST, "the body is malformed") from None
            text = f"no valid answer came from {target.destination}"
            raise _FailedError(HTTPStatus.BAD_GATEWAY, text) from None

    def _open(self, target: Target) -> tuple[socket.socket, Upstream | None]:
        destination = target.destination
        # By name first, so that a denial is reported as one whatever else is wrong.
        self._gate.admit(destination, None)
        if target.scheme == "https":
            raise _FailedError(HTTPStatus.NOT_IMPLEMENTED, "an https:// URL needs CONNECT")
        upstream = self._upstreams.choose(destination, tunnel=target.scheme is None)
        if upstream is None:
            addresses = self._gate.admit(destination, self._resolve)
            return self._connect(addresses, destination.port), None
        host = upstream.place.host
        try:
            found = self._resolve(host) if isinstance(host, str) else [str(host)]
            return self._connect(found, upstream.place.port), upstream
        except OSError as error:
            raise OSError(f"the upstream proxy: {error.strerror or error}") from None

    def _resolve(self, name: str) -> list[str]:
        return self._server.call(lambda: list(self._resolver(name)))

    def _connect(self, addresses: list[Address] | list[str], port: int) -> socket.socket:
        failures = []
        for address in map(str, addresses):
            try:
                sock = socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET)
                return self._server.connect(sock, address, port)
            except OSError as error:
                failures.append(error)
        raise failures[0] if failures else OSError("the name has no address")

    def _tunnel(
        self,
        client: socket.socket,
        talk: h11.Connection,
        far: socket.socket,
        destination: Destination,
        upstream: Upstream | None,
    ) -> None:
        greeting = b"HTTP/1.1 200 Connection established\r\n\r\n"
        if upstream is not None:
            greeting += self._ask_for_tunnel(far, destination, upstream)
        out, back = Flow(client, far, talk.trailing_data[0]), Flow(far, client, greeting)
        # From here on, the text of an error would pass for the destination's own bytes.
        with suppress(OSError):
            relay(self._server, out, back)

    def _ask_for_tunnel(
        self, far: socket.socket, destination: Destination, upstream: Upstream
    ) -> bytes:
        """Returns what the destination has already said."""
        talk = h11.Connection(h11.CLIENT, max_incomplete_event_size=MAX_HEAD)
        authority = str(destination).encode()
        headers = [(b"Host", authority), *upstream.headers]
        head = talk.send(h11.Request(method="CONNECT", target=authority, headers=headers))
        self._server.send(far, head + talk.send(h11.EndOfMessage()))
        deadline = _deadline()
        while not isinstance(answer := self._read_head(far, talk, deadline), h11.Response):
            pass
        if answer.status_code >= 300:
            raise OSError(f"the upstream proxy answered {answer.status_code}")
        return talk.trailing_data[0]


def _deadline() -> float:
    return time.monotonic() + HEAD_SECONDS


def _explain(denial: Denial) -> str:
    text = f"{denial.target} is denied: {denial.reason}"
    return f"{text}; allow it with {denial.remedy}" if denial.remedy else text


def _answer(failure: _FailedError, *, body: bool) -> bytes:
    """The text is in the status line too: of a refused tunnel, clients show that at most."""
    text = f"cowfs: {failure}".encode("ascii", "replace")
    head = (
        b"HTTP/1.1 %d %s\r\nContent-Type: text/plain\r\nContent-Length: %d\r\n"
        b"Connection: close\r\n\r\n" % (failure.status, text, len(text) + 1)
    )
    return head + text + b"\n" if body else head
