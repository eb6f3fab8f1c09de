"""A file's patch in hunks, and the text that some of them give."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from cowfs.review.linediff import split_lines

_HEADING = re.compile(rb"^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@", re.MULTILINE)


@dataclass(frozen=True)
class Hunk:
    text: bytes
    old: slice
    new: slice


def split(patch: bytes) -> tuple[bytes, list[Hunk]]:
    """The header, and the hunks."""
    headings = list(_HEADING.finditer(patch))
    bounds = [*(heading.start() for heading in headings), len(patch)]
    return patch[: bounds[0]], [
        Hunk(patch[found.start() : end], _lines(*found.group(1, 2)), _lines(*found.group(3, 4)))
        for found, end in zip(headings, bounds[1:], strict=True)
    ]


def applied(old: bytes, new: bytes, hunks: Iterable[Hunk]) -> bytes:
    old_lines, new_lines = split_lines(old), split_lines(new)
    for hunk in reversed(list(hunks)):
        old_lines[hunk.old] = new_lines[hunk.new]
    return b"".join(old_lines)


def _lines(first: bytes, count: bytes | None) -> slice:
    length = 1 if count is None else int(count)
    start = int(first) - 1 if length else int(first)
    return slice(start, start + length)
