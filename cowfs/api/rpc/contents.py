"""Bytes as JSON strings."""

import base64
import codecs

from cowfs.api.rpc.faults import ProtocolError
from cowfs.results import Stream

_Decoder = codecs.getincrementaldecoder("utf-8")


class Encoding:
    """That of one request, and of the output that follows from it."""

    def __init__(self, name: object = "utf-8") -> None:
        if name not in ("utf-8", "base64"):
            raise ProtocolError("invalid-params", "`encoding` is utf-8 or base64")
        self._is_text = name == "utf-8"
        self._decoders: dict[Stream, codecs.IncrementalDecoder] = {}

    def to_bytes(self, text: str) -> bytes:
        """Raises ValueError."""
        if self._is_text:
            return text.encode(errors="surrogateescape")
        return base64.b64decode(text, validate=True)

    def to_text(self, data: bytes) -> str:
        if self._is_text:
            return data.decode(errors="surrogateescape")
        return base64.b64encode(data).decode()

    def next_text(self, stream: Stream, piece: bytes) -> str:
        """A character that is cut in two waits for its rest. An empty piece ends the stream."""
        if not self._is_text:
            return self.to_text(piece)
        if stream not in self._decoders:
            self._decoders[stream] = _Decoder("surrogateescape")
        return self._decoders[stream].decode(piece, final=not piece)
