"""Output. Names and contents come from the project, so none reaches a terminal as a control."""

import json
import os
import re
import sys
from collections.abc import Sequence
from typing import Literal, TextIO

from cowfs.errors import ConflictError, Error, SensitiveError

Style = Literal["bold", "dim", "red", "green", "yellow", "cyan", "on red", "on green"]

_CODES = {
    "bold": 1,
    "dim": 2,
    "red": 31,
    "green": 32,
    "yellow": 33,
    "cyan": 36,
    "on red": "7;31",
    "on green": "7;32",
}
# C0 and C1 controls, line separators, marks that reorder text, and bytes that are not UTF-8.
_UNSAFE = "[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
_SHORT = {"\n": "\\n", "\r": "\\r", "\t": "\\t"}
_PATHS_SHOWN = 20


def escape(text: str, *, keep: str = "") -> str:
    if text.isprintable():
        return text

    def spell(match: re.Match[str]) -> str:
        character = match[0]
        code = ord(character)
        if character in keep:
            return character
        if code < 0x80 or 0xDC80 <= code <= 0xDCFF:
            return _SHORT.get(character, f"\\x{code & 0xFF:02x}")
        return f"\\u{code:04x}"

    return re.sub(_UNSAFE, spell, text)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


class Stream:
    """Standard output or standard error. Everything written through it is escaped."""

    def __init__(self, file: TextIO) -> None:
        self.file = file
        self.is_terminal = file.isatty()
        plain = os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
        self._coloured = self.is_terminal and not plain

    def line(self, text: str = "", style: Style | None = None, *, keep: str = "") -> None:
        self.file.write(self._paint(escape(text, keep=keep), style) + "\n")

    def spans(self, *spans: tuple[str, Style | None], keep: str = "") -> None:
        """One line, in several styles."""
        if not self._coloured:
            self.line("".join([text for text, _ in spans]), keep=keep)
            return
        painted = [self._paint(escape(text, keep=keep), style) for text, style in spans if text]
        self.file.write("".join(painted) + "\n")

    def labelled(self, label: str, style: Style | None, text: str) -> None:
        self.file.write(f"{self._paint(escape(label), style)} {escape(text)}\n")

    def prompt(self, question: str) -> None:
        self.file.write(self._paint(escape(question), "cyan") + " ")
        self.file.flush()

    def table(self, rows: Sequence[Sequence[str]], *, heading: bool = False) -> None:
        cells = [[escape(cell) for cell in row] for row in rows]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        for index, row in enumerate(cells):
            text = "  ".join(map(str.ljust, row, widths)).rstrip()
            self.line(text, "bold" if heading and index == 0 else None)

    def _paint(self, text: str, style: Style | None) -> str:
        return f"\x1b[{_CODES[style]}m{text}\x1b[0m" if style and self._coloured else text


class Console:
    """Results go to `out`; warnings, hints and errors to `err`."""

    def __init__(self, *, as_json: bool) -> None:
        self.as_json = as_json
        self.answered = False
        """Whether the one JSON object has been printed."""
        self.beside_error: dict[str, object] = {}
        """What it still has to tell if the verb fails."""
        self.out = Stream(sys.stdout)
        self.err = Stream(sys.stderr)

    def json(self, value: object) -> None:
        from msgspec import to_builtins

        indent = 2 if self.out.is_terminal else None
        # json leaves DEL as it is.
        text = json.dumps(to_builtins(value), indent=indent).replace("\x7f", "\\u007f")
        self.answered = True
        self.out.file.write(text + "\n")

    def warn(self, text: str) -> None:
        self._aside("warning:", "yellow", text)

    def hint(self, text: str) -> None:
        if not self.as_json:
            self._aside("hint:", "cyan", text)

    def fail(self, error: Error, **beside: object) -> int:
        """Report an error, and return its exit status. `beside` adds to the JSON object."""
        if self.as_json:
            from cowfs.service.wire import encode_error

            self.json({**encode_error(error), **self.beside_error, **beside})
            return error.exit_code
        self._aside("error:", "red", error.message)
        reasons = error.reasons if isinstance(error, ConflictError | SensitiveError) else {}
        # Each conflict needs a decision, so none is left out.
        shown = error.paths if reasons else error.paths[:_PATHS_SHOWN]
        for path in shown:
            self.err.line(f"  {path}: {reasons[path]}" if path in reasons else f"  {path}")
        if len(error.paths) > len(shown):
            self.err.line(f"  and {len(error.paths) - len(shown):,} more; --json lists all")
        if error.hint:
            self.hint(error.hint)
        return error.exit_code

    def _aside(self, label: str, style: Style, text: str) -> None:
        # Keeps the order where both streams go to one place.
        self.out.file.flush()
        self.err.labelled(label, style, text)
