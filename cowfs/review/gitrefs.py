"""The text of git's refs and reflogs, and the rules for refs' names."""

import re
from collections.abc import Collection, Iterator, Mapping
from itertools import count

_OBJECT_ID = re.compile(rb"[0-9a-f]{40}(?:[0-9a-f]{24})?")
_PACKED = re.compile(rb"^([0-9a-f]+) (refs/[^\n]+)\n(?:\^[0-9a-f]+\n)?", re.MULTILINE)
_FORBIDDEN = re.compile(rb"[\x00-\x20\x7f~^:?*\[\\/]|@\{|\A\.|\.(?=\.|\Z|lock\Z)")
# A name is also a file's name, with room to spare for a number and `.lock`.
_MAX_COMPONENT = 100


def is_object_id(value: bytes) -> bool:
    return _OBJECT_ID.fullmatch(value) is not None


def target(value: bytes | None) -> bytes | None:
    """The ref that a symbolic ref names."""
    return value[4:].strip() if value and value.startswith(b"ref:") else None


def parse_packed(content: bytes | None) -> dict[bytes, bytes]:
    return {name: value for value, name in _PACKED.findall(content or b"")}


def find_packed(content: bytes, name: bytes) -> bytes | None:
    """One ref's value, without parsing the others."""
    end = content.find(b" " + name + b"\n")
    return None if end < 0 else content[content.rfind(b"\n", 0, end) + 1 : end]


def edit_packed(content: bytes, edits: Mapping[bytes, bytes | None]) -> bytes:
    """The file with some refs set or removed."""
    records = {found[2]: found[0] for found in _PACKED.finditer(content) if found[2] not in edits}
    added = {name: b"%s %s\n" % (value, name) for name, value in edits.items() if value}
    header = content[: content.find(b"\n") + 1] if content.startswith(b"#") else b""
    if added:
        # The usual header promises that every annotated tag is followed by what it points to.
        header = b"# pack-refs with: sorted \n"
    return header + b"".join(record for _, record in sorted((records | added).items()))


def logged_values(log: bytes | None) -> list[bytes]:
    """The values that a reflog's ref has taken, oldest first."""
    entries = (line.split(b" ", 2) for line in (log or b"").split(b"\n"))
    return [entry[1] for entry in entries if len(entry) == 3 and entry[1].strip(b"0")]


def extend_log(base: bytes | None, ours: bytes, theirs: bytes | None) -> bytes:
    """Their reflog, then the entries that are ours alone.

    Old entries that they have expired stay out, since the commits may have been pruned.
    """
    known = {*(base or b"").split(b"\n"), *(theirs or b"").split(b"\n")}
    return (theirs or b"") + b"".join(
        line + b"\n" for line in ours.split(b"\n") if line and line not in known
    )


def component(text: bytes) -> bytes:
    """The nearest thing to `text` that git accepts between two slashes of a ref's name."""
    short = text[:_MAX_COMPONENT].decode(errors="ignore").encode()
    return _FORBIDDEN.sub(b"-", short) or b"view"


def parents(name: bytes) -> Iterator[bytes]:
    while name := name.rpartition(b"/")[0]:
        yield name


class Namespace:
    """A repository's refs. No ref may lie below another, as if they were files."""

    def __init__(self, values: Mapping[bytes, bytes]) -> None:
        self.values: dict[bytes, bytes] = {}
        self._directories: set[bytes] = set()
        for name, value in values.items():
            self.set(name, value)

    def set(self, name: bytes, value: bytes) -> None:
        self.values[name] = value
        self._directories.update(parents(name))

    def admits(self, name: bytes) -> bool:
        return name not in self._directories and self.values.keys().isdisjoint(parents(name))

    def vacancy(self, area: bytes, label: bytes, value: bytes, avoid: Collection[bytes]) -> bytes:
        """`<area>/cowfs/<label>` or a numbered variant, which is free or has this value already."""
        stem = area + b"/cowfs"
        stem += (b"-" if stem in self.values else b"/") + label
        names = (stem if number == 1 else b"%s-%d" % (stem, number) for number in count(1))
        return next(
            name
            for name in names
            if name not in avoid
            and name not in self._directories
            and self.values.get(name, value) == value
        )
