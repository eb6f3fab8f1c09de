"""One plain HTTP request and its answer.

Both are parsed and written anew, and the connection ends with the answer. So nothing that follows
the request, and no header in it, can name a host that the gate has not seen.
"""

import re
from collections.abc import Iterable

import h11
from msgspec import Struct

from cowfs.sandbox.network.hosts import Destination, parse_destination

MAX_HEAD = 1 << 16

Headers = Iterable[tuple[bytes, bytes]]

_URL = re.compile(r"(https?)://([^/?#]*)([^#]*)", re.IGNORECASE)
_FRAMING = {b"content-length", b"transfer-encoding"}
_ONE_HOP = {
    b"connection",
    b"host",
    b"keep-alive",
    b"proxy-authenticate",
    b"proxy-authorization",
    b"proxy-connection",
    b"te",
    b"trailer",
    b"upgrade",
}
_CLOSE = (b"Connection", b"close")


class Target(Struct, frozen=True):
    """What a request asks for. A tunnel has neither scheme nor path."""

    destination: Destination
    scheme: str | None = None
    path: str = ""


def target_of(request: h11.Request) -> Target:
    """Raises ValueError."""
    text = request.target.decode()
    if request.method == b"CONNECT":
        return Target(parse_destination(text, None))
    url = _URL.match(text)
    if url is None:
        raise ValueError("a proxy needs a whole http:// URL, or CONNECT")
    if {name for name, _ in request.headers} >= _FRAMING:
        raise ValueError("it has both a length and chunks")
    scheme = url[1].lower()
    destination = parse_destination(url[2].rpartition("@")[2], 80 if scheme == "http" else 443)
    return Target(destination, scheme, "/" + url[3].removeprefix("/"))


class Exchange:
    """Turns the bytes from each side into those for the other. Raises h11.ProtocolError."""

    def __init__(self, client: h11.Connection) -> None:
        self._client = client
        self._origin = h11.Connection(h11.CLIENT, max_incomplete_event_size=MAX_HEAD)

    def begin(self, request: h11.Request, target: Target, upstream: Headers | None) -> bytes:
        """The head, and as much of the body as came with it."""
        host = str(target.destination).removesuffix(":80")
        head = h11.Request(
            method=request.method,
            target=target.path if upstream is None else f"http://{host}{target.path}",
            headers=[(b"Host", host.encode()), *_passed_on(request), *(upstream or ()), _CLOSE],
        )
        return self._origin.send(head) + self._body()

    def from_client(self, data: bytes) -> bytes:
        if self._client.their_state is not h11.SEND_BODY:
            return b""
        self._client.receive_data(data)
        return self._body()

    def from_origin(self, data: bytes) -> bytes:
        self._origin.receive_data(data)
        out = []
        while not self.answered():
            event = self._origin.next_event()
            if isinstance(event, h11.Response):
                headers = [*_passed_on(event), _CLOSE]
                event = h11.Response(
                    status_code=event.status_code, reason=event.reason, headers=headers
                )
            elif isinstance(event, h11.InformationalResponse):
                if self._client.their_http_version == b"1.0":
                    continue
            elif isinstance(event, h11.EndOfMessage):
                event = h11.EndOfMessage()
            elif not isinstance(event, h11.Data):
                break
            out.append(self._client.send(event))
        return b"".join(out)

    def answered(self) -> bool:
        return self._client.our_state not in (h11.SEND_RESPONSE, h11.SEND_BODY)

    def _body(self) -> bytes:
        out = []
        while self._client.their_state is h11.SEND_BODY:
            event = self._client.next_event()
            if isinstance(event, h11.EndOfMessage):
                event = h11.EndOfMessage()  # Trailers go: they could hold a second Host.
            elif not isinstance(event, h11.Data):
                break
            out.append(self._origin.send(event))
        return b"".join(out)


def _passed_on(message: h11.Request | h11.Response) -> Headers:
    named = {
        token.strip().lower()
        for name, value in message.headers
        if name == b"connection"
        for token in value.split(b",")
    }
    dropped = (_ONE_HOP | named) - _FRAMING
    return [pair for pair in message.headers.raw_items() if pair[0].lower() not in dropped]
