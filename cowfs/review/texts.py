"""The user's names, labels and messages, which the journal keeps as bytes."""

import os

from cowfs.errors import UsageError

LONGEST_TEXT = 64 << 10
"""Of a commit's message or a review's label, in bytes."""


def encoded(text: str) -> bytes:
    try:
        return os.fsencode(text)
    except UnicodeError:
        return text.encode(errors="backslashreplace")


def printable(text: str) -> str:
    return encoded(text).decode(errors="backslashreplace")


def bounded(text: str | None, what: str) -> bytes | None:
    whole = None if text is None else encoded(text)
    if whole is not None and len(whole) > LONGEST_TEXT:
        raise UsageError(f"{what} can have at most {LONGEST_TEXT} bytes")
    return whole


def decoded(text: bytes | None) -> str | None:
    return None if text is None else os.fsdecode(text)
