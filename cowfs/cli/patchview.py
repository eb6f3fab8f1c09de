"""A patch as a terminal shows it."""

import io
from typing import TYPE_CHECKING

from cowfs.cli.console import Stream, Style

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

_IN_HUNK: dict[str, Style] = {"+": "green", "-": "red", "@": "cyan", "\\": "dim"}


class PatchView(io.RawIOBase):
    """Takes a patch in pieces of any size, and writes it coloured, with its controls escaped."""

    def __init__(self, out: Stream) -> None:
        self._out = out
        self._partial = b""
        self._part = "header"

    def write(self, piece: "ReadableBuffer") -> int:
        data = bytes(piece)
        *lines, self._partial = (self._partial + data).split(b"\n")
        for line in lines:
            self._show(line.decode(errors="surrogateescape"))
        return len(data)

    def _show(self, line: str) -> None:
        if line.startswith("diff --git "):
            self._part = "header"
        elif self._part == "header" and line.startswith("@@"):
            self._part = "hunks"
        elif self._part == "header" and line == "GIT binary patch":
            self._part = "binary"
            self._out.line("binary contents differ", "dim")
        if self._part == "header":
            self._out.line(line, "bold", keep="\t")
        elif self._part == "hunks":
            self._out.line(line, _IN_HUNK.get(line[:1]), keep="\t")
