"""Gathering the log's mutations into runs, one for each command, with what each came to."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from cowfs.results import LogEntry

Effect = Literal["created", "wrote", "changed", "renamed", "deleted"]
"""`wrote` is a new file that was renamed into place: the log does not tell if it replaced one."""

_EVENTS = ("commit", "abort", "undo")
_MAKING = ("create", "mkdir", "symlink", "mknod", "link")
_PAUSE_SECONDS = 60
"""After this long, what an editor or a shell does next is a run of its own."""


@dataclass(slots=True)
class Outcome:
    effect: Effect
    is_directory: bool = False
    origin: str | None = None


@dataclass
class Run:
    first: LogEntry
    last: LogEntry
    outcomes: dict[str, Outcome] = field(default_factory=dict)
    _parents: set[str] = field(default_factory=set)

    def add(self, entry: LogEntry, path: str) -> None:
        self.last = entry
        known = self.outcomes.get(path)
        if entry.op in _MAKING:
            again = known is not None and known.effect == "deleted"
            self._set(path, Outcome("changed" if again else "created", entry.op == "mkdir"))
        elif entry.op in ("unlink", "rmdir"):
            self.outcomes.pop(path, None)
            gone = Outcome("deleted", entry.op == "rmdir")
            if known is not None and known.origin is not None:
                self._vacate(known.origin, gone)
            elif known is None or known.effect != "created":
                self._set(path, gone)
        elif entry.op == "rename" and entry.detail is not None:
            self._rename(path, entry.detail)
        else:
            other = entry.detail if entry.op == "exchange" else None
            for changed in filter(None, (path, other)):
                if changed not in self.outcomes:
                    self._set(changed, Outcome("changed"))

    def _set(self, path: str, outcome: Outcome) -> None:
        self.outcomes[path] = outcome
        while (path := path.rpartition("/")[0]) and path not in self._parents:
            self._parents.add(path)

    def _vacate(self, path: str, gone: Outcome) -> None:
        """What had this name at the start is gone. Something new may have taken the name."""
        successor = self.outcomes.get(path)
        if successor is None:
            self._set(path, gone)
        elif successor.origin is None:
            successor.effect = "changed"

    def _rename(self, path: str, target: str) -> None:
        moved = self.outcomes.pop(path, Outcome("changed"))
        if moved.effect in ("created", "wrote"):
            replaced = self.outcomes.get(target)
            fresh = moved.is_directory or (replaced is not None and replaced.effect == "created")
            moved = Outcome("created" if fresh else "wrote", moved.is_directory)
        elif moved.origin == target:
            moved = Outcome("changed", moved.is_directory)
        else:
            moved = Outcome("renamed", moved.is_directory, moved.origin or path)
        self._set(target, moved)
        if path in self._parents:
            moved.is_directory = True
            for inner in [each for each in self.outcomes if each.startswith(path + "/")]:
                self._set(target + inner[len(path) :], self.outcomes.pop(inner))


def timeline(entries: Iterable[LogEntry]) -> list[Run | LogEntry]:
    """Commands that work side by side keep a run each, until one takes up another's path."""
    items: list[Run | LogEntry] = []
    going: dict[tuple[int, str | None], Run] = {}
    latest: dict[str, int] = {}
    for entry in entries:
        if entry.op == "denied":
            items.append(entry)
            continue
        if entry.path is None or entry.op in _EVENTS:
            items.append(entry)
            going.clear()
            latest.clear()
            continue
        paths = [entry.path, *([entry.detail] if entry.op == "rename" and entry.detail else [])]
        # What a directory holds must not be shown before the making of the directory.
        parents = [path.rpartition("/")[0] for path in paths]
        run = going.get((entry.pid, entry.command))
        if (
            run is None
            or entry.time - run.last.time > _PAUSE_SECONDS
            or any(latest.get(path, 0) > run.first.seq for path in paths + parents)
        ):
            run = going[entry.pid, entry.command] = Run(entry, entry)
            items.append(run)
        run.add(entry, entry.path)
        latest.update(dict.fromkeys(paths, run.first.seq))
    return items
