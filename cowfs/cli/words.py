"""Which words of a changed line are the change."""

import re
from difflib import SequenceMatcher

Marked = list[tuple[str, bool]]
"""A line in pieces, each with whether it changed."""

_WORD = re.compile(r"\w+|\s+|.", re.DOTALL)
_LONGEST_LINE = 400
_LEAST_LIKENESS = 0.5


def compare(old: str, new: str) -> tuple[Marked, Marked] | None:
    """None for lines too long to compare quickly, or so unlike that marks would not help."""
    if max(len(old), len(new)) > _LONGEST_LINE:
        return None
    before, after = _WORD.findall(old), _WORD.findall(new)
    marked: tuple[Marked, Marked] = [], []
    for tag, i, j, k, n in SequenceMatcher(None, before, after).get_opcodes():
        marked[0].append(("".join(before[i:j]), tag != "equal"))
        marked[1].append(("".join(after[k:n]), tag != "equal"))
    common = sum(len(text.strip()) for text, changed in marked[0] if not changed)
    shorter = min(len(old.strip()), len(new.strip()))
    return marked if common and common >= _LEAST_LIKENESS * shorter else None
