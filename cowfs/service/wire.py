"""The control protocol's frames: a header, a JSON object, then raw bytes.

A request is `{"method": ..., arguments}`. The daemon answers `{"started": true}` just before it
acts, so a client that loses the connection earlier knows that nothing was done, and then
`{"result": ...}` or `{"error": ...}`. msgspec refuses the surrogate escapes in file names, so
the standard library's JSON stands in where there are any.

Until the start, a client can withdraw a request: it shuts down its reading, and sends `WITHDRAWAL`.
"""

import json
import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import msgspec

from cowfs import errors
from cowfs.errors import ConflictError, Error, PathError, SensitiveError, UsageError

# The magic number ends in the protocol's version.
MAGIC = b"cow1"
HEADER = struct.Struct("<4sIQ")
MAX_REQUEST = 8 << 20
MAX_PAYLOAD = 1 << 30
CHUNK = 1 << 20
WITHDRAWAL = b"\x18"

_ERRORS = {
    kind.code: kind
    for kind in vars(errors).values()
    if isinstance(kind, type) and issubclass(kind, Error)
}


def frame(message: object, payload_size: int = 0) -> bytes:
    """A frame up to its payload."""
    try:
        text = msgspec.json.encode(message)
    except UnicodeError:
        text = json.dumps(msgspec.to_builtins(message), separators=(",", ":")).encode()
    return HEADER.pack(MAGIC, len(text), payload_size) + text


def parse(text: bytes) -> Any:
    try:
        return msgspec.json.decode(text)
    except (msgspec.DecodeError, UnicodeError):
        return json.loads(text)


def sizes(header: bytes) -> tuple[int, int]:
    """The lengths of the JSON and of the payload that follow a header."""
    magic, text_size, payload_size = HEADER.unpack(header)
    if magic != MAGIC:
        raise UsageError(
            "the other end does not speak this version of the control protocol",
            hint="after an upgrade, end the view's daemon with SIGTERM and mount again",
        )
    return text_size, payload_size


def check_request_size(text_size: int, payload_size: int) -> None:
    if text_size > MAX_REQUEST:
        raise UsageError(f"a request's arguments are limited to {MAX_REQUEST >> 20} MiB")
    if payload_size > MAX_PAYLOAD:
        raise UsageError(
            f"one write is limited to {MAX_PAYLOAD >> 30} GiB",
            hint="write larger files through the mount",
        )


def encode_error(error: Error) -> dict[str, Any]:
    fields: dict[str, Any] = {"message": error.message, "hint": error.hint, "paths": error.paths}
    if isinstance(error, ConflictError | SensitiveError):
        fields["reasons"] = error.reasons
    if isinstance(error, PathError):
        fields["errno"] = error.errno
    return {"error": {"code": error.code, **fields}}


def decode_error(message: dict[str, Any]) -> Error:
    fields = message["error"]
    kind = _ERRORS.get(fields["code"], Error)
    error = kind(fields["message"], hint=fields["hint"], paths=fields["paths"])
    if isinstance(error, ConflictError | SensitiveError):
        error.reasons = fields["reasons"]
    if isinstance(error, PathError):
        error.errno = fields.get("errno")
    return error


@contextmanager
def os_errors_translated() -> Iterator[None]:
    """Callers catch `cowfs.Error` and nothing else."""
    try:
        yield
    except OSError as error:
        name = error.filename
        place = f": {os.fsdecode(name)}" if isinstance(name, str | bytes) else ""
        raise Error(f"{error.strerror or error}{place}") from error
