"""One command from its start to its end, within its deadlines."""

import errno
import os
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from cowfs.errors import PathError
from cowfs.sandbox.attachment import Attachment
from cowfs.sandbox.enclosure import Enclosure, Event, Launch, Process
from cowfs.sandbox.relay import Relay

TIMED_OUT, CANNOT_RUN, NOT_FOUND = 124, 126, 127
_LOOK_SECONDS = 0.02

Cause = Literal["timeout", "idle", "cancel"]


class Deadlines(Struct, frozen=True):
    """In seconds: in all, and without output."""

    wall: float | None = None
    idle: float | None = None
    cancel: threading.Event | None = None


class Ending(Struct, frozen=True):
    """`cause` is why the command was ended, and `failure` why it never started."""

    exit_code: int
    duration: float
    signal: int | None = None
    cause: Cause | None = None
    failure: str | None = None


def supervise(
    enclosure: Enclosure,
    launch: Launch,
    attachment: Attachment,
    deadlines: Deadlines,
    relay: Relay,
    *,
    confined: bool,
) -> Ending:
    """The attachment fills in the launch's streams. An exception kills the command."""
    began, causes = time.monotonic(), list[Cause]()
    with closing(attachment), closing(relay):
        with ExitStack() as theirs:
            streams = attachment.connect(relay, theirs, confined=confined)
            terminal, background = attachment.terminal, attachment.background
            process = enclosure.start(
                replace(launch, streams=streams, terminal=terminal, background=background)
            )
        with (
            closing(process),
            _enforcing(deadlines, process, relay, causes),
            attachment.attending(process),
        ):
            while True:
                event = relay.step(process, attachment.patience(process))
                if event is not None and event.kind == "stopped":
                    attachment.stopped(process, event.value)
                    relay.last_output = time.monotonic()
                elif event is not None:
                    break
            cause = causes[0] if causes else None
    return _ending(event, launch, time.monotonic() - began, cause)


def _ending(event: Event, launch: Launch, duration: float, cause: Cause | None) -> Ending:
    if event.kind == "misplaced":
        raise PathError(f"cannot enter {launch.directory} in the view: {os.strerror(event.value)}")
    if event.kind == "unstartable":
        program, is_missing = launch.argv[0], event.value == errno.ENOENT
        why = "command not found" if is_missing and "/" not in program else os.strerror(event.value)
        return Ending(
            NOT_FOUND if is_missing else CANNOT_RUN, duration, None, None, f"{program}: {why}"
        )
    number = event.value if event.kind == "killed" else None
    code = event.value if number is None else 128 + number
    return Ending(TIMED_OUT if cause in ("timeout", "idle") else code, duration, number, cause)


@contextmanager
def _enforcing(
    deadlines: Deadlines, process: Process, relay: Relay, causes: list[Cause]
) -> Iterator[None]:
    """From another thread, since this one may be waiting for whoever reads the output."""
    if deadlines == Deadlines():
        yield
        return
    done, began = threading.Event(), time.monotonic()

    def watch() -> None:
        while True:
            now = time.monotonic()
            left: dict[Cause, float] = {}
            if deadlines.cancel is not None:
                left["cancel"] = 0 if deadlines.cancel.is_set() else _LOOK_SECONDS
            if deadlines.wall is not None:
                left["timeout"] = began + deadlines.wall - now
            if deadlines.idle is not None:
                left["idle"] = min(relay.last_output, now) + deadlines.idle - now
            causes.extend(cause for cause, seconds in left.items() if seconds <= 0)
            if causes:
                process.end()
            if causes or done.wait(min(*left.values(), threading.TIMEOUT_MAX)):
                return

    watcher = threading.Thread(target=watch, name="cowfs-deadline", daemon=True)
    watcher.start()
    try:
        yield
    finally:
        done.set()
        watcher.join()
