"""Which lines differ between two texts, found with work that is about linear in their length."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from io import BytesIO

from msgspec import Struct

# Steps allowed for one pair of texts. What is unresolved when they run out is replaced whole.
_BASE_STEPS = 500_000
_STEPS_PER_LINE = 8
# The search for a shortest script is quadratic in its length, so one region may not take it all.
_MAX_DISTANCE = 512


class Edit(Struct, frozen=True, gc=False):
    """`old[old_start:old_end]` gives way to `new[new_start:new_end]`. One side may be empty."""

    old_start: int
    old_end: int
    new_start: int
    new_end: int


def split_lines(text: bytes) -> list[bytes]:
    """Lines with their endings. As in git, a carriage return alone ends no line."""
    return BytesIO(text).readlines()


def diff_lines(old: Sequence[bytes], new: Sequence[bytes]) -> list[Edit]:
    """The edits that turn `old` into `new`, in order, with a common line between any two."""
    steps = _BASE_STEPS + _STEPS_PER_LINE * (len(old) + len(new))
    edits: list[Edit] = []
    regions = [Edit(0, len(old), 0, len(new))]
    while regions:
        region = _trim(old, new, regions.pop())
        old_size, new_size = region.old_end - region.old_start, region.new_end - region.new_start
        if not (old_size and new_size and steps > 0):
            if old_size or new_size:
                edits.append(region)
            continue
        before = old[region.old_start : region.old_end]
        after = new[region.new_start : region.new_end]
        steps -= old_size + new_size
        common = _unique_anchors(before, after)
        if not common and not set(before).isdisjoint(after):
            common, steps = _longest_common(before, after, steps)
        if common:
            regions += reversed(_gaps(region, common))
        else:
            edits.append(region)
    return edits


def _trim(old: Sequence[bytes], new: Sequence[bytes], region: Edit) -> Edit:
    x, x_end, y, y_end = region.old_start, region.old_end, region.new_start, region.new_end
    while x < x_end and y < y_end and old[x] == new[y]:
        x, y = x + 1, y + 1
    while x < x_end and y < y_end and old[x_end - 1] == new[y_end - 1]:
        x_end, y_end = x_end - 1, y_end - 1
    return Edit(x, x_end, y, y_end)


def _gaps(region: Edit, common: list[tuple[int, int]]) -> list[Edit]:
    """What is left of a region around its common lines, which are counted from its start."""
    gaps = []
    x, y = region.old_start, region.new_start
    ends = [(x + old_index, y + new_index) for old_index, new_index in common]
    for x_end, y_end in [*ends, (region.old_end, region.new_end)]:
        if x < x_end or y < y_end:
            gaps.append(Edit(x, x_end, y, y_end))
        x, y = x_end + 1, y_end + 1
    return gaps


def _unique_anchors(old: Sequence[bytes], new: Sequence[bytes]) -> list[tuple[int, int]]:
    """The longest chain, in order on both sides, of lines that occur once on each."""
    old_counts, new_counts = Counter(old), Counter(new)
    position = {line: x for x, line in enumerate(old) if old_counts[line] == 1}
    pairs = [
        (position[line], y)
        for y, line in enumerate(new)
        if line in position and new_counts[line] == 1
    ]
    # `ends[n]` is the earliest old line on which a chain of n + 1 pairs can end so far.
    ends: list[int] = []
    ranks = []
    for x, _ in pairs:
        rank = bisect_left(ends, x)
        ends[rank : rank + 1] = [x]
        ranks.append(rank)
    chain: list[tuple[int, int]] = []
    for pair, rank in zip(reversed(pairs), reversed(ranks), strict=True):
        if rank == len(ends) - len(chain) - 1:
            chain.append(pair)
    return chain[::-1]


def _longest_common(
    old: Sequence[bytes], new: Sequence[bytes], steps: int
) -> tuple[list[tuple[int, int]], int]:
    """Myers' search: the common lines, none if it gives up, and the steps that remain."""
    old_size, new_size = len(old), len(new)
    # `fronts[d][i]` is the furthest old line reached with d edits, of which i are deletions.
    fronts: list[list[int]] = []
    for distance in range(_MAX_DISTANCE + 1):
        front: list[int] = []
        for deletions in range(distance + 1):
            start = x = _enter(fronts[-1], deletions)[0] if fronts else 0
            y = x + distance - 2 * deletions
            while x < old_size and y < new_size and old[x] == new[y]:
                x, y = x + 1, y + 1
            front.append(x)
            steps -= 1 + x - start
            if x >= old_size and y >= new_size:
                return _retrace([*fronts, front], deletions), steps
            if steps <= 0:
                return [], steps
        fronts.append(front)
    return [], steps


def _enter(previous: list[int], deletions: int) -> tuple[int, int]:
    """The old line reached by the better of an insertion and a deletion, and its origin."""
    if deletions == 0 or (
        deletions < len(previous) and previous[deletions] > previous[deletions - 1]
    ):
        return previous[deletions], deletions
    return previous[deletions - 1] + 1, deletions - 1


def _retrace(fronts: list[list[int]], deletions: int) -> list[tuple[int, int]]:
    common: list[tuple[int, int]] = []
    for distance in reversed(range(len(fronts))):
        start, origin = _enter(fronts[distance - 1], deletions) if distance else (0, 0)
        shift = distance - 2 * deletions
        common += [(x, x + shift) for x in reversed(range(start, fronts[distance][deletions]))]
        deletions = origin
    return common[::-1]
