from hypothesis import given
from hypothesis import strategies as st

from cowfs.engine.spans import Spans

ranges = st.builds(range, st.integers(0, 30), st.integers(0, 30))


@given(st.lists(ranges), ranges)
def test_gaps_are_what_a_set_of_offsets_lacks(added, asked):
    spans = Spans()
    for span in added:
        spans.add(span.start, span.stop)
    gaps = spans.gaps(asked.start, asked.stop)
    assert all(gaps)
    assert [offset for gap in gaps for offset in gap] == sorted(set(asked).difference(*added))
