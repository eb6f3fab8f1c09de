"""Bash hands over the line as it was typed, and inserts a candidate as it is."""

import re

from msgspec import Struct


class Line(Struct, frozen=True):
    """The words without their quoting, and the quote that is open at the end of the last."""

    words: list[str]
    quote: str


def split(text: str) -> Line:
    words, quote, begun = [""], "", False
    characters = iter(text)
    for character in characters:
        if character.isspace() and not quote:
            words += [""] * begun
            begun = False
            continue
        begun = True
        if character == "\\" and quote != "'":
            following = next(characters, "")
            words[-1] += "\\" * bool(quote and following not in '$`"\\') + following
        elif character in "'\"" and quote in ("", character):
            quote = "" if quote else character
        else:
            words[-1] += character
    return Line(words, quote)


def insertions(candidates: list[str], text: str, replaced: str) -> list[str]:
    """`replaced` is the end of `text` that readline replaces: it also breaks at `=` and `:`."""
    kept = split(text.removesuffix(replaced))
    ends = [candidate.removeprefix(kept.words[-1]) for candidate in candidates]
    # Readline drops or adds a quote beside one of ours, which could leave the rest unquoted.
    if kept.quote == "'":
        return [end for end in ends if "'" not in end]
    if kept.quote == '"':
        return [re.sub(r"[$`\\]", r"\\\g<0>", end) for end in ends if not re.search('["!]', end)]
    return [re.sub(r"[^\w@%+=:,./-]", r"\\\g<0>", end) for end in ends]
