"""Messages as lines of JSON."""

import json
import threading
from collections.abc import Iterator
from typing import BinaryIO, NoReturn

from msgspec import Struct, structs

from cowfs.api.rpc.contents import Encoding
from cowfs.api.rpc.faults import ProtocolError

LONGEST_MESSAGE = 64 << 20
_PIECE = 1 << 20


class Channel:
    """Any thread may send."""

    def __init__(self, source: BinaryIO, target: BinaryIO) -> None:
        self._source = source
        self._target = target
        self._sending = threading.Lock()
        self.is_heard = True

    def lines(self) -> Iterator[bytes | None]:
        """None stands for one that is too long, of which nothing is kept."""
        while line := self._source.readline(LONGEST_MESSAGE + 1):
            if len(line) <= LONGEST_MESSAGE or line.endswith(b"\n"):
                yield line
                continue
            while line and not line.endswith(b"\n"):
                line = self._source.readline(_PIECE)
            yield None

    def send(self, text: bytes) -> None:
        with self._sending:
            try:
                if self.is_heard:
                    self._target.write(text + b"\n")
                    self._target.flush()
            except OSError:
                self.is_heard = False

    def notify(self, method: str, params: dict[str, object], encoding: Encoding) -> None:
        self.send(spelled({"method": method, "params": params}, encoding))


def parsed(line: bytes) -> object:
    try:
        return json.loads(line.decode(), parse_constant=_refuse)
    except (ValueError, RecursionError) as error:
        raise ProtocolError("parse", f"the message is not JSON in UTF-8: {error}") from None


def spelled(fields: dict[str, object], encoding: Encoding) -> bytes:
    """In ASCII, so that lone surrogates survive and no reader finds a line break inside."""

    def plain(value: object) -> object:
        if isinstance(value, Struct):
            return structs.asdict(value)
        if isinstance(value, bytes):
            return encoding.to_text(value)
        raise TypeError(f"{type(value).__name__} has no JSON form")

    text = json.dumps({"jsonrpc": "2.0", **fields}, separators=(",", ":"), default=plain)
    if len(text) > LONGEST_MESSAGE:
        raise too_large("the result")
    return text.encode()


def too_large(what: str) -> ProtocolError:
    return ProtocolError(
        "too-large",
        f"{what} is over the limit of {LONGEST_MESSAGE >> 20} MiB for a message",
        hint="use ranges, limits or streamed output, or go through the mount",
    )


def _refuse(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is not a number")
