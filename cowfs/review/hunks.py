"""The hunks of a unified diff, in memory that does not grow with the number of lines."""

from collections.abc import Iterator

from msgspec import Struct

from cowfs.review.linediff import Edit, diff_lines, split_lines

MOST_LINES = 400_000
"""Where more lines than this lie between the first change and the last, one hunk replaces all."""

_CONTEXT = 3
_BLOCK = 1 << 16


class _Lines(Struct, frozen=True):
    """Two texts from line `skipped` on. One entry may hold many lines, if it is replaced."""

    skipped: int
    old: list[bytes]
    new: list[bytes]
    edits: list[Edit]


def hunks(before: bytes, after: bytes) -> Iterator[bytes]:
    """The texts must differ."""
    if not (before and after):
        yield _heading(0, _count(before), 0, _count(after))
        yield _signed(b"+", after) if after else _signed(b"-", before)
        return
    lines = _compare(before, after)
    for edits in _group_by_context(lines.edits):
        yield from _hunk(lines, edits)


def whole_hunk(text: bytes) -> bytes:
    """The one hunk of a new text, which must not be empty."""
    return b"@@ -0,0 +%s @@\n%s" % (_range(0, _count(text)), _signed(b"+", text))


def line_counts(before: bytes, after: bytes) -> tuple[int, int]:
    """How many lines the hunks insert, and how many they delete."""
    if not (before and after):
        return _count(after), _count(before)
    lines = _compare(before, after)
    return (
        sum(_count(b"".join(lines.new[e.new_start : e.new_end])) for e in lines.edits),
        sum(_count(b"".join(lines.old[e.old_start : e.old_end])) for e in lines.edits),
    )


def _compare(before: bytes, after: bytes) -> _Lines:
    if _count(before) + _count(after) <= MOST_LINES:
        old, new = split_lines(before), split_lines(after)
        return _Lines(0, old, new, diff_lines(old, new))
    start = before.rfind(b"\n", 0, _common_length(before, after)) + 1
    shared = _common_length(before[start:][::-1], after[start:][::-1])
    # The common end starts after a line ending that is itself common.
    end = before.find(b"\n", len(before) - shared) + 1 or len(before)
    first, last = start, end
    for _ in range(_CONTEXT):
        first = before.rfind(b"\n", 0, max(0, first - 1)) + 1
        last = before.find(b"\n", last) + 1 or len(before)
    lead, trail = split_lines(before[first:start]), split_lines(before[end:last])
    gone, come = before[start:end], after[start : end + len(after) - len(before)]
    few = _count(gone) + _count(come) <= MOST_LINES
    old, new = (split_lines(text) if few else [text] * bool(text) for text in (gone, come))
    shift = len(lead)
    edits = [
        Edit(e.old_start + shift, e.old_end + shift, e.new_start + shift, e.new_end + shift)
        for e in diff_lines(old, new)
    ]
    return _Lines(before.count(b"\n", 0, first), lead + old + trail, lead + new + trail, edits)


def _common_length(a: bytes, b: bytes) -> int:
    length, step, limit = 0, _BLOCK, min(len(a), len(b))
    while step:
        if length + step <= limit and a[length : length + step] == b[length : length + step]:
            length += step
        else:
            step //= 2
    return length


def _group_by_context(edits: list[Edit]) -> Iterator[list[Edit]]:
    group: list[Edit] = []
    for edit in edits:
        if group and edit.old_start - group[-1].old_end > 2 * _CONTEXT:
            yield group
            group = []
        group.append(edit)
    yield group


def _hunk(lines: _Lines, edits: list[Edit]) -> Iterator[bytes]:
    old, new, first, last = lines.old, lines.new, edits[0], edits[-1]
    lead, trail = min(_CONTEXT, first.old_start), min(_CONTEXT, len(old) - last.old_end)
    position = first.old_start - lead
    yield _heading(
        lines.skipped + position,
        _count(b"".join(old[position : last.old_end + trail])),
        lines.skipped + first.new_start - lead,
        _count(b"".join(new[first.new_start - lead : last.new_end + trail])),
    )
    for edit in edits:
        yield _signed(b" ", b"".join(old[position : edit.old_start]))
        yield _signed(b"-", b"".join(old[edit.old_start : edit.old_end]))
        yield _signed(b"+", b"".join(new[edit.new_start : edit.new_end]))
        position = edit.old_end
    yield _signed(b" ", b"".join(old[position : position + trail]))


def _count(text: bytes) -> int:
    return text.count(b"\n") + (text[-1:] not in (b"", b"\n"))


def _heading(old_start: int, old_count: int, new_start: int, new_count: int) -> bytes:
    return b"@@ -%s +%s @@\n" % (_range(old_start, old_count), _range(new_start, new_count))


def _range(start: int, count: int) -> bytes:
    if count == 1:
        return b"%d" % (start + 1)
    # An empty range is named after the line before it.
    return b"%d,%d" % (start + 1 if count else start, count)


def _signed(sign: bytes, text: bytes) -> bytes:
    if not text:
        return b""
    ending = b"\n" if text.endswith(b"\n") else b"\n\\ No newline at end of file\n"
    return b"".join([sign, text.removesuffix(b"\n").replace(b"\n", b"\n" + sign), ending])
