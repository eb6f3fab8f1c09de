"""One request, from its message to its reply."""

import math
import threading
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from cowfs.api.rpc import parameters
from cowfs.api.rpc.contents import Encoding
from cowfs.api.rpc.faults import ProtocolError

Result = TypeVar("Result")

_LONGEST_ID = 1024
_IN_ORDER = ("process.write", "process.close_stdin")
_AT_ONCE = ("cancel", "initialize", "views")
_LASTING = ("exec", "find", "grep")


class Request:
    def __init__(self, message: object) -> None:
        if not isinstance(message, dict) or message.get("jsonrpc") != "2.0":
            raise ProtocolError("invalid-request", 'a request is an object with "jsonrpc": "2.0"')
        method, params = message.get("method"), message.get("params", {})
        if not isinstance(method, str):
            raise ProtocolError("invalid-request", "a request needs a `method`")
        if id_of(message) != message.get("id"):
            raise ProtocolError("invalid-request", "an `id` is a short string or a number")
        if not isinstance(params, dict | list):
            raise ProtocolError("invalid-request", "`params` must be an object")
        self.id = id_of(message)
        self.wants_reply = "id" in message
        self.method = method
        self.params: dict[str, object] = params if isinstance(params, dict) else {}
        self.is_positional = bool(params) and isinstance(params, list)
        self.encoding = Encoding()
        self.cancel = threading.Event()
        self.replied = threading.Event()

    @property
    def lane(self) -> Hashable:
        """A signal must be able to overtake a write that the process does not read."""
        if self.method in _IN_ORDER:
            return "process", repr(self.params.get("process"))
        if self.method in _AT_ONCE or self.method.startswith("process."):
            return None
        return "view", repr(self.params.get("view"))

    @property
    def is_lasting(self) -> bool:
        """It waits for those before it, but those after it do not wait for it."""
        return self.method in _LASTING

    @property
    def may_not_end(self) -> bool:
        return self.is_lasting or self.method.startswith("process.")

    def take(self, name: str, kind: type[Result]) -> Result | None:
        """A parameter that is the protocol's own, and no argument of the function."""
        value = self.params.pop(name, None)
        if value is None or isinstance(value, kind):
            return value
        wanted = "a boolean" if kind is bool else "a string"
        raise ProtocolError("invalid-params", f"`{name}` must be {wanted}")

    def call(self, function: Callable[..., Result], **more: Any) -> Result:
        return function(**parameters.arguments(function, self.params, self.encoding), **more)


def id_of(message: object) -> str | float | None:
    """None unless it has one that a reply can carry."""
    found = message.get("id") if isinstance(message, dict) else None
    if isinstance(found, str):
        return found if len(found) <= _LONGEST_ID else None
    if type(found) is int or (type(found) is float and math.isfinite(found)):
        return found
    return None
