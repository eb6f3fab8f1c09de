"""Cutting TOML into its statements, since tomllib tells no key's line."""

import re

from msgspec import Struct

# Strings need no end, so that broken text is cut in linear time too.
_TOKEN = re.compile(
    r'''"""(?:[^"\\]|\\.|"(?!""))*+"{0,5}|"(?:[^"\\\n]|\\[^\n])*+"?'''
    r"""|'''(?:[^']|'(?!''))*+'{0,5}|'[^'\n]*+'?"""
    r"|#[^\n]*|[\w-]+|.",
    re.DOTALL,
)
_DEEPEST = 8
_LONGEST_WORD = 200


class Statement(Struct, frozen=True):
    """A table's heading, or a key with its value."""

    line: int
    text: str


class ExcessError(Exception):
    """No settings look like this, and tomllib might take long over it, or overflow."""

    def __init__(self, line: int, cause: str) -> None:
        self.line = line
        self.cause = cause


def statements(text: str) -> list[Statement]:
    found: list[Statement] = []
    pieces: list[str] = []
    line = first = 1
    depth = dots = 0
    for token in _TOKEN.findall(text):
        depth += (token in ("[", "{")) - (token in ("]", "}"))
        dots = 0 if token in ("=", ",", "\n") else dots + (token == ".")
        if max(depth, dots) > _DEEPEST:
            raise ExcessError(line, "this is nested too deeply")
        if len(token) > _LONGEST_WORD and token[0] not in "\"'#":
            raise ExcessError(line, "this word or number is too long")
        if token == "\n" and depth <= 0:
            found += [Statement(first, "".join(pieces))] if pieces else []
            pieces, depth = [], 0
        elif pieces or not (token.isspace() or token.startswith("#")):
            first = first if pieces else line
            pieces.append(token)
        line += token.count("\n")
    return [*found, Statement(first, "".join(pieces))] if pieces else found
