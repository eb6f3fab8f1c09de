import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cowfs.review.merge import Merged, has_markers, merge


def text(letters, ending=b"\n"):
    return b"".join(letter.encode() + ending for letter in letters)


def conflict(ours, theirs, ending=b"\n"):
    lines = ["<<<<<<< cowfs view", *ours, "=======", *theirs, ">>>>>>> cowfs project"]
    return text(lines, ending)


@pytest.fixture(scope="module")
def git_merge(tmp_path_factory):
    directory = tmp_path_factory.mktemp("merge")

    def run(base, ours, theirs):
        for name, content in {"base": base, "ours": ours, "theirs": theirs}.items():
            (directory / name).write_bytes(content)
        command = ["git", "merge-file", "-p", "ours", "base", "theirs"]
        done = subprocess.run(command, cwd=directory, capture_output=True)
        assert not done.stderr
        return Merged(done.stdout, clean=done.returncode == 0)

    return run


@st.composite
def edited(draw, base, additions):
    lines = list(base)
    for _ in range(draw(st.integers(1, 2))):
        start = draw(st.integers(0, len(lines)))
        added = draw(st.lists(st.sampled_from(additions), max_size=2))
        lines[start : start + draw(st.integers(0, 2))] = added
    return text(lines)


@st.composite
def histories(draw, bases, additions):
    base = draw(bases)
    return text(base), draw(edited(base, additions)), draw(edited(base, additions))


@settings(max_examples=120, deadline=None, derandomize=True)
@given(histories(st.just("abcdefghijkl"), "XYZ"))
def test_distinct_lines_merge_exactly_when_and_as_git_merges_them(git_merge, history):
    merged, expected = merge(*history), git_merge(*history)
    assert merged.clean == expected.clean != has_markers(merged.content)
    assert not merged.clean or merged == expected


@settings(max_examples=150, deadline=None, derandomize=True)
@given(histories(st.text("abc", min_size=8, max_size=20), "abcX"))
def test_a_clean_merge_of_repetitive_lines_never_contradicts_git(git_merge, history):
    base, ours, theirs = history
    merged = merge(base, ours, theirs)
    assert merged.clean != has_markers(merged.content)
    if merged.clean:
        assert merge(base, theirs, ours) == merged
        expected = git_merge(*history)
        assert not expected.clean or merged == expected


@pytest.mark.parametrize(
    ("base", "ours", "theirs"),
    [
        ("xaaaay", "Xaaay", "xaaay"),
        ("xaaaay", "Xaaaaay", "xaaaaay"),
        ("xababy", "Xabababy", "xabababy"),
    ],
)
def test_one_edit_among_repeated_lines_is_not_made_twice(base, ours, theirs):
    merged = merge(text(base), text(ours), text(theirs))
    assert not merged.clean or merged.content == text(ours)


def test_an_edit_made_on_both_sides_is_made_once():
    assert merge(text("abcde"), text("AbXcde"), text("abXcdE")) == Merged(text("AbXcdE"), True)


def test_edits_to_neighbouring_lines_conflict():
    expected = text("a") + conflict("Bc", "bC") + text("d")
    assert merge(text("abcd"), text("aBcd"), text("abCd")) == Merged(expected, False)


def test_edits_away_from_a_conflict_are_still_merged():
    expected = text("Ab") + conflict("X", "Y") + text("dE")
    assert merge(text("abcde"), text("AbXde"), text("abYdE")) == Merged(expected, False)


def test_bytes_are_kept_exactly():
    merged = merge(b"a\r\n\xff\r\r\nz", b"\xe9\r\n\xff\r\r\nz", b"a\r\n\xff\r\r\nend")
    assert merged == Merged(b"\xe9\r\n\xff\r\r\nend", True)


@pytest.mark.parametrize("ending", [b"\n", b"\r\n"])
def test_markers_get_lines_of_their_own_with_the_files_ending(ending):
    first = b"a" + ending
    merged = merge(first + b"b", first + b"X", first + b"Y")
    assert merged == Merged(first + conflict("X", "Y", ending), False)
    assert has_markers(merged.content)


def test_without_a_base_every_difference_conflicts():
    expected = text("a") + conflict("b", "") + text("c") + conflict("", "d")
    assert merge(None, text("abc"), text("acd")) == Merged(expected, False)
    assert merge(None, b"same", b"same") == Merged(b"same", True)


@pytest.mark.parametrize("sides", [(b"\0", b"a", b"b"), (b"a", b"\0", b"a"), (None, b"a", b"\0")])
def test_binary_content_is_not_merged(sides):
    assert merge(*sides) is None


def test_only_our_own_opening_and_closing_lines_are_markers():
    assert has_markers(b"a\n>>>>>>> cowfs project")
    assert has_markers(b"\xef\xbb\xbf<<<<<<< cowfs view\r\na")
    assert not has_markers(b"<<<<<<< HEAD\n=======\n>>>>>>> main\nsay '<<<<<<< cowfs view'\n")
