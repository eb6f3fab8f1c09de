"""What each method does. Most are those of `View` and `Process`, under the same names."""

import io
import itertools
import threading
from collections.abc import Callable
from functools import partial
from operator import attrgetter

import cowfs
from cowfs.api import cancelling
from cowfs.api.rpc import streaming
from cowfs.api.rpc.channel import LONGEST_MESSAGE, Channel, too_large
from cowfs.api.rpc.faults import ProtocolError
from cowfs.api.rpc.request import Request
from cowfs.api.view import View
from cowfs.errors import UnknownViewError, UsageError
from cowfs.results import Content

PROTOCOL = 1

_OF_A_VIEW = (
    *("locate", "stat", "ls", "write", "edit", "mkdir", "remove", "rename", "find", "grep"),
    *("status", "log", "checkpoint", "checkpoints", "commit", "abort", "undo", "update", "gc"),
    *("review.begin", "review.skip", "review.due", "commit_text", "abort_text"),
    *("export_patch", "export_branch", "check", "requests", "unmount", "drop"),
)
_OF_A_PROCESS = ("write", "close_stdin", "resize", "signal", "foreground", "end", "wait")

Method = Callable[[Request], object]


class Methods:
    """`usual` opens the view for requests that name none. `cancel` is given a request's id."""

    def __init__(
        self,
        channel: Channel,
        usual: Callable[[], View],
        state_dir: str | None,
        cancel: Callable[[object], bool],
    ) -> None:
        self._usual = usual
        self._opening = threading.Lock()
        self._views: dict[str, View] = {}
        self._numbers = itertools.count(1)
        self._processes = processes = streaming.Processes(channel)
        self._table: dict[str, Method] = {
            "initialize": lambda request: request.call(self._initialize),
            "cancel": lambda request: cancel(_required(request, "id")),
            "views": lambda request: request.call(cowfs.views, state_dir=state_dir),
            "mount": lambda request: self._adopt(request.call(cowfs.mount, state_dir=state_dir)),
            "open": lambda request: self._adopt(request.call(cowfs.open, state_dir=state_dir)),
            "fork": lambda request: self._adopt(request.call(self._view(request).fork)),
            "close": self._close,
            "warnings": lambda request: self._view(request).warnings,
            "read": self._read,
            "diff": self._diff,
            "exec": lambda request: streaming.execute(channel, self._view(request), request),
            "spawn": lambda request: processes.spawn(self._view(request), request),
            **{name: partial(self._of_a_view, name) for name in _OF_A_VIEW},
            **{f"process.{name}": partial(self._of_a_process, name) for name in _OF_A_PROCESS},
        }

    def find(self, name: str) -> Method:
        if name not in self._table:
            hint = "`initialize` lists the methods"
            raise ProtocolError("unknown-method", f"unknown method {name[:60]!r}", hint=hint)
        return self._table[name]

    def close(self) -> None:
        self._processes.close()
        while self._views:
            self._views.popitem()[1].close()

    def _initialize(self, protocol: int = PROTOCOL) -> dict[str, object]:
        if protocol != PROTOCOL:
            raise UsageError(f"this cowfs speaks protocol {PROTOCOL}, not {protocol}")
        return {
            "protocol": PROTOCOL,
            "version": cowfs.__version__,
            "methods": sorted(self._table),
            "max_message_bytes": LONGEST_MESSAGE,
        }

    def _adopt(self, view: View) -> dict[str, object]:
        handle = f"v{next(self._numbers)}"
        self._views[handle] = view
        places = {"project": str(view.project), "path": str(view.path)}
        return {"view": handle, "name": view.name, **places, "warnings": view.warnings}

    def _view(self, request: Request) -> View:
        if (handle := request.take("view", str)) is None:
            with self._opening:
                return self._usual()
        if (view := self._views.get(handle)) is None:
            hint = "`mount` and `open` give one"
            raise UnknownViewError(f"no view has the handle {handle[:60]!r}", hint=hint)
        return view

    def _close(self, request: Request) -> None:
        handle = str(request.params.get("view"))
        request.call(self._view(request).close)
        self._views.pop(handle, None)

    def _of_a_view(self, name: str, request: Request) -> object:
        return _cancellably(attrgetter(name)(self._view(request)), request)

    def _of_a_process(self, name: str, request: Request) -> object:
        process = self._processes.get(request.take("process", str))
        return _cancellably(getattr(process, name), request)

    def _read(self, request: Request) -> Content:
        """What could not be sent is not read either."""
        length = request.params.get("length")
        if length is None or (type(length) is int and length > LONGEST_MESSAGE):
            request.params["length"] = LONGEST_MESSAGE
        return request.call(self._view(request).load)

    def _diff(self, request: Request) -> dict[str, object]:
        wants_patch, everything = request.take("patch", bool), request.take("everything", bool)
        diff = request.call(self._view(request).diff)
        if not wants_patch:
            return {"changes": diff.changes}
        patch = _Bounded()
        diff.write_patch(patch, everything=bool(everything))
        return {"changes": diff.changes, "patch": patch.getvalue()}


class _Bounded(io.BytesIO):
    def write(self, piece: object, /) -> int:
        assert isinstance(piece, bytes)
        if self.tell() + len(piece) > LONGEST_MESSAGE:
            raise too_large("the patch")
        return super().write(piece)


def _required(request: Request, name: str) -> object:
    if name not in request.params:
        raise ProtocolError("invalid-params", f"`{name}` is missing")
    return request.params[name]


def _cancellably(function: Callable[..., object], request: Request) -> object:
    return request.call(function, **cancelling.keywords(function, request.cancel))
