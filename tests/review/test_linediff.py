import random
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cowfs.review.linediff import Edit, diff_lines, split_lines

texts = st.lists(st.sampled_from([b"a", b"a", b"b", b"b", b"c", b"d", b"e", b"f"]), max_size=30)


def apply(old, new, edits):
    result, position = [], 0
    for edit in edits:
        result += old[position : edit.old_start]
        assert len(result) == edit.new_start
        result += new[edit.new_start : edit.new_end]
        position = edit.old_end
    return result + old[position:]


def numbered(numbers):
    return [b"%d\n" % number for number in numbers]


@settings(max_examples=300, deadline=None)
@given(texts, texts)
def test_edits_rebuild_the_new_text_and_never_touch(old, new):
    edits = diff_lines(old, new)
    assert apply(old, new, edits) == new
    assert all(first.old_end < second.old_start for first, second in pairwise(edits))
    assert all(old[e.old_start : e.old_end] != new[e.new_start : e.new_end] for e in edits)


def test_only_a_line_feed_ends_a_line():
    assert split_lines(b"a\rb\r\n\x0c\nc") == [b"a\rb\r\n", b"\x0c\n", b"c"]


def test_a_moved_line_is_one_deletion_and_one_insertion():
    edits = diff_lines(numbered([0, 1, 2, 3]), numbered([1, 2, 3, 0]))
    assert edits == [Edit(0, 1, 0, 0), Edit(4, 4, 3, 4)]


@pytest.mark.parametrize("period", [7, 50_000], ids=["repetitive", "unique"])
def test_scattered_edits_to_a_large_text_stay_small(period):
    old = numbered(number % period for number in range(50_000))
    new = list(old)
    places = range(500, 50_000, 1000)
    for place in places:
        new[place] = b"edited\n"
    assert diff_lines(old, new) == [Edit(place, place + 1, place, place + 1) for place in places]


class Counted(bytes):
    """A line that counts how often it is looked at."""

    looks = 0

    def __eq__(self, other):
        Counted.looks += 1
        return bytes.__eq__(self, other)

    def __hash__(self):
        Counted.looks += 1
        return bytes.__hash__(self)


@pytest.mark.parametrize("shape", ["noise", "nested"])
def test_hard_texts_take_bounded_work(shape):
    size = 10_000
    if shape == "noise":
        old, new = (random.Random(seed).choices(range(3), k=size) for seed in (1, 2))
    else:
        # Each anchor makes just one more line unique, so unbounded anchoring is quadratic.
        old = [line for n in range(size // 3) for line in (n + 1, n, -1)]
        new = [-2 if line == -1 else line for line in old]
    old, new = ([Counted(line) for line in numbered(side)] for side in (old, new))
    Counted.looks = 0
    edits = diff_lines(old, new)
    assert Counted.looks < size * size // 20
    assert apply(old, new, edits) == new
