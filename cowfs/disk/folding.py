"""Which spellings of a name the project's filesystem takes for the same."""

import contextlib
import itertools
import os
import stat
from collections.abc import Callable

from cowfs import host
from cowfs.disk import entries

Fold = Callable[[bytes], bytes]
"""Gives all the spellings of one name the same value."""

_PC_CASE_SENSITIVE = 11
_MOST_TRIED = 16


def normalized(name: bytes) -> bytes:
    """As case-sensitive APFS compares."""
    return name if name.isascii() else _encoded(_decomposed(_decoded(name)))


def caseless(name: bytes) -> bytes:
    """As APFS and ext4's `casefold` compare."""
    if name.isascii():
        return name.lower()
    return _encoded(_decomposed(_decomposed(_decoded(name)).casefold()))


def upcased(name: bytes) -> bytes:
    """As Windows compares: one UTF-16 unit at a time, so that ß is not SS, nor is any other
    letter an ASCII one."""
    if name.isascii():
        return name.upper()

    def upper(letter: str) -> str:
        capital = letter.upper()
        is_pair = len(capital) == 1 and capital.lower() == letter and letter <= "\uffff"
        return capital if is_pair else letter

    return _encoded("".join(map(upper, _decoded(name))))


def of(root: int) -> Fold | None:
    """None where every spelling is a name of its own."""
    if host.SYSTEM == "windows":
        return upcased
    if host.SYSTEM == "macos":
        with contextlib.suppress(OSError):
            if os.fpathconf(root, _PC_CASE_SENSITIVE) == 1:
                return normalized
        return caseless
    return caseless if _finds_by_other_case(root) else None


def _finds_by_other_case(root: int) -> bool:
    """Linux has no call that tells, so try one of the first names."""
    from cowfs.disk.libc import through

    with contextlib.suppress(OSError), os.scandir(through(root)) as listing:
        for entry in itertools.islice(listing, _MOST_TRIED):
            status, other = entry.stat(follow_symlinks=False), entry.name.swapcase()
            if other != entry.name and (status.st_nlink == 1 or stat.S_ISDIR(status.st_mode)):
                return os.path.samestat(status, entries.status(root, other))
    return False


def _decomposed(text: str) -> str:
    from unicodedata import normalize

    return normalize("NFD", text)


def _decoded(name: bytes) -> str:
    return name.decode("utf-8", "surrogateescape")


def _encoded(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")
