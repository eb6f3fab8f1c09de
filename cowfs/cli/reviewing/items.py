"""What the review asks about: a file, a rename, or a folded directory."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Literal

from cowfs.cli.reviewing.hunks import Hunk, applied
from cowfs.review.inventory import Entry

Decision = Literal["keep", "drop", "skip"]


@dataclass(frozen=True)
class Text:
    """A change as it was shown. None is a side that is absent, too large, lost or no file."""

    old: bytes | None
    new: bytes | None
    patch: bytes | None


@dataclass(eq=False)
class Item:
    entries: list[Entry]
    earlier: list[Entry] = field(default_factory=list)
    """Pending at these paths since before the review. A commit would take them along."""
    text: Text | None = None
    hunks: list[Hunk] = field(default_factory=list)
    """Only where they can be decided one by one."""
    decisions: list[Decision | None] = field(default_factory=lambda: [None])

    @property
    def fold(self) -> str | None:
        return self.entries[0].fold

    @property
    def name(self) -> str:
        change = self.entries[0].change
        slash = "/" if change.type == "directory" else ""
        origin = f"{change.old_path}{slash} -> " if change.old_path else ""
        return f"{self.fold}/" if self.fold else f"{origin}{change.path}{slash}"

    @property
    def paths(self) -> set[str]:
        return paths_of(self.entries)

    @property
    def sensitive(self) -> str | None:
        reasons = (entry.change.sensitive for entry in (*self.entries, *self.earlier))
        return next(filter(None, reasons), None)

    @property
    def needs_own_yes(self) -> bool:
        return bool(self.sensitive or self.earlier)

    def is_all(self, *decisions: Decision) -> bool:
        return all(each in decisions for each in self.decisions)

    def text_with(self, *decisions: Decision) -> bytes:
        """The old text, changed by the hunks with these decisions."""
        assert self.text is not None
        pairs = zip(self.hunks, self.decisions, strict=True)
        chosen = (hunk for hunk, decision in pairs if decision in decisions)
        return applied(self.text.old or b"", self.text.new or b"", chosen)


def gather(entries: list[Entry], earlier: list[Entry]) -> list[Item]:
    """Files first, and then the folds."""
    items = [Item(group) for group in grouped(entries).values()]
    by_place = defaultdict(list)
    for entry in without_holders(earlier):
        for place in _places(entry):
            by_place[place].append(entry)
    for item in items:
        found = (entry for place in _places(item.entries[0]) for entry in by_place[place])
        item.earlier = list(dict.fromkeys(found))
    return sorted(items, key=lambda item: item.fold is not None)


def grouped(entries: list[Entry]) -> dict[tuple[str, ...], list[Entry]]:
    """Each item's entries, under a key that another listing gives too."""
    groups = defaultdict(list)
    for entry in without_holders(entries):
        groups[_places(entry)].append(entry)
    return groups


def key(item: Item) -> tuple[str, ...]:
    return _places(item.entries[0])


def without_holders(entries: list[Entry]) -> list[Entry]:
    """A directory that came or went with files in it needs no decision: it follows theirs."""
    occupied = above(paths_of(entries))
    return [
        entry
        for entry in entries
        if entry.change.type != "directory"
        or entry.change.change not in ("added", "deleted")
        or entry.change.path not in occupied
        or entry.change.sensitive
    ]


def paths_of(entries: Iterable[Entry]) -> set[str]:
    return {path for entry in entries for path in entry.paths}


def parents(path: str) -> Iterator[str]:
    while path != ".":
        path = path.rpartition("/")[0] or "."
        yield path


def above(paths: Iterable[str]) -> set[str]:
    found: set[str] = set()
    for path in paths:
        for parent in parents(path):
            if parent in found:
                break
            found.add(parent)
    return found


def _places(entry: Entry) -> tuple[str, ...]:
    return (f"{entry.fold}/",) if entry.fold else entry.paths
