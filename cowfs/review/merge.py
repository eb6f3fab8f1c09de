"""Three-way merge of texts by lines."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import get_close_matches

from cowfs.review.linediff import Edit, diff_lines, split_lines

_MOST_COMPARED = 20
_OPENING = b"<<<<<<< cowfs view"
_DIVIDER = b"======="
_CLOSING = b">>>>>>> cowfs project"
# An editor may put a byte-order mark before the first line when it saves.
_MARKER = re.compile(rb"^(?:\xef\xbb\xbf)?(?:%s|%s)[ \t\r]*$" % (_OPENING, _CLOSING), re.MULTILINE)


@dataclass(frozen=True)
class Merged:
    content: bytes
    clean: bool
    """If not, `content` has conflict markers."""


@dataclass(frozen=True, slots=True)
class _Claim:
    """The lines of the base that one side's edit may concern."""

    start: int
    end: int
    is_ours: bool
    growth: int


@dataclass(frozen=True, slots=True)
class _Region:
    """A stretch of the text as each side would have it. It is in conflict if they differ."""

    ours: list[bytes]
    theirs: list[bytes]


def merge(base: bytes | None, ours: bytes, theirs: bytes) -> Merged | None:
    """None if any side is binary. Without a base, every difference is a conflict."""
    if any(b"\0" in side for side in (base or b"", ours, theirs)):
        return None
    if theirs in (ours, base):
        return Merged(ours, clean=True)
    if ours == base:
        return Merged(theirs, clean=True)
    our_lines, their_lines = split_lines(ours), split_lines(theirs)
    if base is None:
        regions = [_Region(our_lines, their_lines)]
    else:
        regions = list(_regions(split_lines(base), our_lines, their_lines))
    ending = _line_ending(ours, theirs, base or b"")
    return Merged(
        b"".join(line for region in regions for line in _spell(region, ending)),
        clean=all(region.ours == region.theirs for region in regions),
    )


def lacks_edit(base: bytes, ours: bytes, theirs: bytes) -> bool:
    """Whether one of their edits has left no trace in our text."""
    merged = merge(base, ours, theirs)
    if merged is None or merged.clean:
        return merged is not None and merged.content != ours
    lines, our_lines, their_lines = map(split_lines, (base, ours, theirs))
    our_edits = diff_lines(lines, our_lines)

    def has_left_a_trace(edit: Edit) -> bool:
        start, end = edit.old_start, edit.old_end
        if start < end:
            return any(each.old_start < end and start < each.old_end for each in our_edits)
        near = (each for each in our_edits if each.old_start <= start <= each.old_end)
        written = [line for each in near for line in our_lines[each.new_start : each.new_end]]
        return _have_a_like_line(written, their_lines[edit.new_start : edit.new_end])

    return not all(map(has_left_a_trace, diff_lines(lines, their_lines)))


def _have_a_like_line(some: list[bytes], others: list[bytes]) -> bool:
    if not set(some).isdisjoint(others):
        return True
    starts = [[line[:200].strip() for line in each[:_MOST_COMPARED]] for each in (some, others)]
    return any(get_close_matches(line, starts[0]) for line in starts[1])


def has_markers(content: bytes) -> bool:
    """Whether a line opens or closes one of our conflicts. Git's markers do not count."""
    return _MARKER.search(content) is not None


def _regions(base: list[bytes], ours: list[bytes], theirs: list[bytes]) -> Iterator[_Region]:
    claims = [*_claims(base, ours, is_ours=True), *_claims(base, theirs, is_ours=False)]
    position = our_shift = their_shift = 0
    for group in _touching(claims):
        start, end = group[0].start, max(claim.end for claim in group)
        yield _Region(base[position:start], base[position:start])
        our_start, their_start = start + our_shift, start + their_shift
        our_shift += sum(claim.growth for claim in group if claim.is_ours)
        their_shift += sum(claim.growth for claim in group if not claim.is_ours)
        our_part = ours[our_start : end + our_shift]
        their_part = theirs[their_start : end + their_shift]
        yield _Region(
            our_part if any(claim.is_ours for claim in group) else their_part,
            our_part if all(claim.is_ours for claim in group) else their_part,
        )
        position = end
    yield _Region(base[position:], base[position:])


def _claims(base: list[bytes], side: list[bytes], *, is_ours: bool) -> Iterator[_Claim]:
    """Among repeated lines an edit has no one place, so it claims all that it could slide to.

    Otherwise the same edit could be found at two places, one for each side, and be made twice.
    """
    edits = diff_lines(base, side)
    for index, edit in enumerate(edits):
        floor = edits[index - 1].old_end if index else 0
        ceiling = edits[index + 1].old_start if index + 1 < len(edits) else len(base)
        yield _Claim(
            edit.old_start - _slack(base, side, edit, -1, edit.old_start - floor),
            edit.old_end + _slack(base, side, edit, 1, ceiling - edit.old_end),
            is_ours,
            (edit.new_end - edit.new_start) - (edit.old_end - edit.old_start),
        )


def _slack(base: list[bytes], side: list[bytes], edit: Edit, step: int, room: int) -> int:
    """How far the removed lines, or the added ones, can slide in one direction."""
    return max(
        _slide(base, edit.old_start, edit.old_end, step, room),
        _slide(side, edit.new_start, edit.new_end, step, room),
    )


def _slide(lines: list[bytes], start: int, end: int, step: int, room: int) -> int:
    if start == end:
        return 0
    if step < 0:
        start, end = start - 1, end - 1
    distance = 0
    while distance < room and lines[start + step * distance] == lines[end + step * distance]:
        distance += 1
    return distance


def _touching(claims: list[_Claim]) -> list[list[_Claim]]:
    groups: list[list[_Claim]] = []
    end = -1
    for claim in sorted(claims, key=lambda claim: claim.start):
        if claim.start > end:
            groups.append([])
        groups[-1].append(claim)
        end = max(end, claim.end)
    return groups


def _spell(region: _Region, ending: bytes) -> Iterator[bytes]:
    """The region's lines, with markers around only those on which the sides differ."""
    position = 0
    for edit in diff_lines(region.ours, region.theirs):
        yield from region.ours[position : edit.old_start]
        for line in (
            _OPENING,
            *region.ours[edit.old_start : edit.old_end],
            _DIVIDER,
            *region.theirs[edit.new_start : edit.new_end],
            _CLOSING,
        ):
            yield line if line.endswith(b"\n") else line + ending
        position = edit.old_end
    yield from region.ours[position:]


def _line_ending(*texts: bytes) -> bytes:
    """The commoner ending in the first text that has any."""
    for text in texts:
        if lines := text.count(b"\n"):
            return b"\r\n" if 2 * text.count(b"\r\n") > lines else b"\n"
    return b"\n"
