"""Errors as replies. The numbers are part of the protocol, and never change."""

import traceback

from cowfs.errors import Error

NUMBERS = {
    "parse": -32700,
    "invalid-request": -32600,
    "unknown-method": -32601,
    "invalid-params": -32602,
    "internal": -32603,
    "too-large": -32001,
    "too-many": -32002,
    "cancelled": -32800,
    "failed": 100,
    "busy": 101,
    "path": 102,
    "damaged-store": 103,
    "store-format": 104,
    "no-match": 105,
    "ambiguous-match": 106,
    "usage": 200,
    "unknown-view": 201,
    "unknown-checkpoint": 202,
    "refused": 300,
    "outside-edit": 301,
    "conflict": 302,
    "sensitive": 303,
    "pending-changes": 304,
    "stale": 305,
    "unavailable": 400,
}


class ProtocolError(Error):
    def __init__(self, code: str, message: str, *, hint: str | None = None) -> None:
        super().__init__(message, hint=hint)
        self.code = code


def described(error: Exception) -> dict[str, object]:
    if isinstance(error, OSError):
        error = Error(str(error))
    if not isinstance(error, Error):
        traceback.print_exception(error)
        error = ProtocolError("internal", f"internal error: {error!r}")
    data = {
        "code": error.code,
        "hint": error.hint,
        "paths": error.paths,
        "reasons": getattr(error, "reasons", {}),
        "errno": getattr(error, "errno", None),
    }
    number = NUMBERS.get(error.code, 100 * error.exit_code)
    return {"code": number, "message": error.message, "data": data}
