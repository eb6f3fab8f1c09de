"""Commands and processes, whose output goes out as notifications."""

import itertools
import threading
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import get_args

from cowfs.api.process import Process
from cowfs.api.rpc import faults
from cowfs.api.rpc.channel import Channel
from cowfs.api.rpc.request import Request
from cowfs.api.view import View
from cowfs.errors import UsageError
from cowfs.results import Executed, Stream

MOST_KEPT_OUTPUT = 4 << 20
"""Of each stream, so that a reply holds both even if every byte needs an escape."""
_MOST_ENDED = 1024


class _Announcer:
    def __init__(self, channel: Channel, request: Request, method: str, **tag: object) -> None:
        self._notify = partial(channel.notify, method, encoding=request.encoding)
        self._encoding = request.encoding
        self._tag = tag
        self.before: Callable[[], object] = lambda: None

    def sinks(self, *, lines: bool) -> dict[str, object]:
        if lines:
            return {"on_line": lambda line: self._send(line.stream, line.data)}
        return {f"on_{stream}": partial(self._send, stream) for stream in get_args(Stream)}

    def finish(self) -> None:
        for stream in get_args(Stream):
            self._send(stream, b"")

    def _send(self, stream: Stream, piece: bytes) -> None:
        self.before()
        if data := self._encoding.next_text(stream, piece):
            self._notify({**self._tag, "stream": stream, "data": data})


def execute(channel: Channel, view: View, request: Request) -> Executed:
    stream, lines = request.take("stream", bool), request.take("lines", bool)
    request.params.setdefault("max_output", None if stream or lines else MOST_KEPT_OUTPUT)
    announcer = _Announcer(channel, request, "output", id=request.id)
    sinks = announcer.sinks(lines=bool(lines)) if stream or lines else {}
    executed = request.call(view.exec, cancel=request.cancel, **sinks)
    announcer.finish()
    return executed


class Processes:
    """Those that were spawned, by their handles. One that has ended is kept for a while."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._known: dict[str, Process] = {}
        self._ended: deque[str] = deque()
        self._watchers: dict[str, threading.Thread] = {}
        self._numbers = itertools.count(1)

    def spawn(self, view: View, request: Request) -> dict[str, str]:
        handle = f"p{next(self._numbers)}"
        announcer = _Announcer(self._channel, request, "process.output", process=handle)
        announcer.before = request.replied.wait
        sinks = announcer.sinks(lines=bool(request.take("lines", bool)))
        self._known[handle] = request.call(view.spawn, **sinks)
        watch = partial(self._watch, handle, request, announcer)
        watcher = self._watchers[handle] = threading.Thread(target=watch, daemon=True)
        watcher.start()
        return {"process": handle}

    def get(self, handle: str | None) -> Process:
        if (process := self._known.get(handle or "")) is None:
            raise UsageError(f"no process has the handle {handle!r}", hint="`spawn` gives one")
        return process

    def close(self) -> None:
        for process in list(self._known.values()):
            process.end()
        for watcher in list(self._watchers.values()):
            watcher.join()

    def _watch(self, handle: str, request: Request, announcer: _Announcer) -> None:
        notify = partial(self._channel.notify, "process.exit", encoding=request.encoding)
        try:
            try:
                result = self._known[handle].wait()
            finally:
                announcer.finish()
            notify({"process": handle, "result": result})
        except Exception as error:
            notify({"process": handle, "error": faults.described(error)})
        del self._watchers[handle]
        self._ended.append(handle)
        if len(self._ended) > _MOST_ENDED:
            del self._known[self._ended.popleft()]
