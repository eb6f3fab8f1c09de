"""Cutting a command's output into lines."""

from collections.abc import Callable

from cowfs.results import Output, Stream

LONGEST_LINE = 1 << 20
"""A longer one comes in parts, of which only the last has a newline."""


class Lines:
    """Takes pieces of both streams, and hands on lines, each with its newline."""

    def __init__(self, on_line: Callable[[Output], object]) -> None:
        self._on_line = on_line
        self._begun: dict[Stream, bytes] = {}

    def take(self, stream: Stream, piece: bytes) -> None:
        *lines, rest = (self._begun.pop(stream, b"") + piece).split(b"\n")
        for line in lines:
            self._on_line(Output(stream, line + b"\n"))
        if len(rest) >= LONGEST_LINE:
            self._on_line(Output(stream, rest))
        elif rest:
            self._begun[stream] = rest

    def finish(self) -> None:
        for stream in list(self._begun):
            self._on_line(Output(stream, self._begun.pop(stream)))
