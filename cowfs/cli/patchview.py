"""A patch as a terminal shows it."""

import io
import re
from typing import TYPE_CHECKING

from cowfs.cli import words
from cowfs.cli.console import Stream, Style

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

LONGEST_LINE = 10_000
"""In bytes. The rest of a longer line is counted, not shown."""

_IN_HUNK: dict[str, Style] = {"+": "green", "-": "red", "@": "cyan", "\\": "dim"}
_CHANGED: dict[str, Style] = {"+": "on green", "-": "on red"}
_MOST_PAIRED = 40
# Comparing words is slow, and nobody reads on this far.
_MOST_COMPARISONS = 5000
_OCTAL_OR_OTHER_ESCAPE = re.compile(rb"\\(?:([23][0-7][0-7])|.)")


class PatchView(io.RawIOBase):
    """Takes a patch in pieces of any size, and writes it coloured, with its controls escaped."""

    def __init__(self, out: Stream) -> None:
        self._out = out
        self._partial = b""
        self._cut = 0
        self._part = "header"
        self._run: list[str] = []
        self._comparisons = 0

    def write(self, piece: "ReadableBuffer") -> int:
        data = bytes(piece)
        *lines, rest = (self._partial + data).split(b"\n")
        for line in lines:
            self._show(line[:LONGEST_LINE], self._cut + max(0, len(line) - LONGEST_LINE))
            self._cut = 0
        self._partial = rest[:LONGEST_LINE]
        self._cut += len(rest) - len(self._partial)
        # A caller may have no more to write, and the last line of a hunk is often a change.
        self._show_run()
        return len(data)

    def _show(self, raw: bytes, cut: int) -> None:
        if raw.startswith((b"diff --git ", b"#")):
            self._part = "header"
        elif self._part == "header" and raw.startswith(b"@@"):
            self._part = "hunks"
        if self._part == "header" and not raw.startswith(b"#"):
            raw = _OCTAL_OR_OTHER_ESCAPE.sub(_unescape_high_byte, raw)
        line = raw.decode(errors="surrogateescape")
        if self._part == "hunks" and line[:1] in _CHANGED and not cut:
            self._run.append(line)
            return
        self._show_run()
        if self._part == "header" and line == "GIT binary patch":
            self._part = "binary"
            self._out.line("binary contents differ", "dim")
        elif self._part != "binary":
            more = f" [and {cut:,} more bytes]" if cut else ""
            self._out.spans((line, self._style(line)), (more, "yellow"), keep="\t")

    def _style(self, line: str) -> Style | None:
        if line.startswith("#"):
            return "on red" if line.startswith("# sensitive: ") else "yellow"
        return "bold" if self._part == "header" else _IN_HUNK.get(line[:1])

    def _show_run(self) -> None:
        """Removed lines, then added ones. As many of each are taken to be pairs."""
        run, self._run = self._run, []
        half = len(run) // 2
        marks: dict[int, words.Marked] = {}
        if (
            0 < half <= _MOST_PAIRED
            and self._comparisons < _MOST_COMPARISONS
            and "".join(line[0] for line in run) == "-" * half + "+" * half
        ):
            self._comparisons += half
            for index in range(half):
                if pair := words.compare(run[index][1:], run[half + index][1:]):
                    marks[index], marks[half + index] = pair
        for index, line in enumerate(run):
            plain, strong = _IN_HUNK[line[0]], _CHANGED[line[0]]
            if index in marks:
                pieces = [(text, strong if changed else plain) for text, changed in marks[index]]
                self._out.spans((line[0], plain), *pieces, keep="\t")
            else:
                self._out.line(line, plain, keep="\t")


def _unescape_high_byte(escape: re.Match[bytes]) -> bytes:
    """So that a name in any script is legible."""
    return bytes([int(escape[1], 8)]) if escape[1] else escape[0]
