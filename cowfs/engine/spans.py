"""Sets of byte ranges."""

import bisect


class Spans:
    def __init__(self) -> None:
        self._edges: list[int] = []  # start, end, start, end, ...

    def gaps(self, start: int, end: int) -> list[range]:
        """The parts of a range that are not in the set."""
        if start >= end:
            return []
        low, high = bisect.bisect_right(self._edges, start), bisect.bisect_left(self._edges, end)
        edges = [start, *self._edges[low:high], end][low % 2 :]
        return [range(a, b) for a, b in zip(edges[::2], edges[1::2], strict=False)]

    def add(self, start: int, end: int) -> None:
        if start < end:
            low = bisect.bisect_left(self._edges, start)
            high = bisect.bisect_right(self._edges, end)
            self._edges[low:high] = [start][low % 2 :] + [end][high % 2 :]

    def total(self) -> int:
        return sum(self._edges[1::2]) - sum(self._edges[::2])

    def covered_from(self, end: int) -> int:
        """The lowest offset from which the set reaches `end` without a gap."""
        return self._edges[-2] if self._edges and self._edges[-1] >= end else end
