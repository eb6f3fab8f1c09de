"""Checking the arguments of `View.exec` and `View.spawn`."""

import math
import os
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, TypedDict

from msgspec import Struct

from cowfs.api.lines import Lines
from cowfs.errors import UsageError
from cowfs.results import Output
from cowfs.sandbox.outputs import Sink
from cowfs.sandbox.supervision import Deadlines
from cowfs.service.locations import StrPath, resolve
from cowfs.service.running.confinement import Confinement

_MOST_BYTES = 16 << 20


class Grants(TypedDict, total=False):
    """Each means what the flag of `cowfs exec` does. One entry may stand for a list."""

    isolation: str | None
    policy: StrPath | None
    profile: str | Iterable[str]
    allow_read: StrPath | Iterable[StrPath]
    allow_write: StrPath | Iterable[StrPath]
    allow_host: str | Iterable[str]
    allow_env: str | Iterable[str]
    publish: int | str | Iterable[int | str]
    network: str | None
    image: str | None
    memory: int | str | None
    cpus: float | None
    pids: int | None
    unenforced: str | None
    allow_bypass: bool


class Sinks(Struct, frozen=True):
    """`finish` hands on the last lines, which lack a newline."""

    stdout: Sink | None
    stderr: Sink | None
    finish: Callable[[], None] = lambda: None


def sinks(
    stdout: Sink | None, stderr: Sink | None, on_line: Callable[[Output], object] | None
) -> Sinks:
    if on_line is None:
        return Sinks(stdout, stderr)
    lines = Lines(on_line)
    return Sinks(
        stdout or partial(lines.take, "stdout"),
        stderr or partial(lines.take, "stderr"),
        lines.finish,
    )


def check_output_limit(limit: int | None) -> None:
    if limit is not None and limit < 0:
        raise UsageError("max_output cannot be negative")


def confinement(grants: Mapping[str, object]) -> Confinement:
    fields: dict[str, Any] = {}
    plain = Confinement()
    for name, given in grants.items():
        if name not in Confinement.__struct_fields__:
            raise TypeError(f"exec() got an unexpected keyword argument {name!r}")
        if given is None:
            continue
        if name == "policy":
            fields[name] = resolve(_text(given))
        elif getattr(plain, name) == ():
            fields[name] = _texts(given)
        else:
            fields[name] = given
    return Confinement(**fields)


def words(argv: Sequence[StrPath]) -> tuple[str, ...]:
    if isinstance(argv, str | bytes | os.PathLike):
        raise UsageError(
            "a command is a list of words, not one string",
            hint='use ["sh", "-c", text] for a shell',
        )
    found = tuple(map(_text, argv))
    if not found or not found[0]:
        raise UsageError("no command was given")
    if sum(map(len, found)) > _MOST_BYTES:
        raise UsageError(f"a command's arguments are limited to {_MOST_BYTES >> 20} MiB")
    return found


def variables(env: Mapping[str, str | None]) -> dict[str, str | None]:
    for name in env:
        if not _text(name) or "=" in name:
            raise UsageError(f"{name!r} cannot be a variable's name")
    return {name: None if value is None else _text(value) for name, value in env.items()}


def deadlines(wall: float | None, idle: float | None, cancel: threading.Event | None) -> Deadlines:
    for seconds in (wall, idle):
        if seconds is not None and not 0 < seconds < math.inf:
            raise UsageError(f"a timeout is a number of seconds above 0, not {seconds}")
    return Deadlines(wall, idle, cancel)


def _texts(given: object) -> tuple[str, ...]:
    if isinstance(given, Iterable) and not isinstance(given, str | bytes):
        return tuple(map(_text, given))
    return (_text(given),)


def _text(given: object) -> str:
    text = os.fsdecode(given) if isinstance(given, bytes | os.PathLike) else str(given)
    try:
        if b"\0" not in os.fsencode(text):
            return text
    except UnicodeError:
        pass
    raise UsageError(f"{text[:60]!r} cannot be passed to a command")
