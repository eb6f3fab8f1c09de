"""Picking from the log what concerns some paths."""

from collections.abc import Sequence

from cowfs.results import LogEntry

_MOVES = ("rename", "exchange")
_SETTLING = ("commit", "abort", "undo")


def concerning(entries: list[LogEntry], paths: Sequence[str], limit: int | None) -> list[LogEntry]:
    """The mutations at or below these paths, the moves of the directories above them, and the
    commits, aborts and undos that followed. Checkpoints and reviews are left out."""
    found: list[LogEntry] = []
    pending = False
    for entry in entries:
        if "." in paths:
            wanted = True
        elif entry.op in _SETTLING and entry.path is None:
            wanted = pending or (entry.op == "undo" and bool(found))
            # An abort to a checkpoint leaves what came before that.
            pending = wanted and entry.op != "commit" and entry.detail != "baseline"
        else:
            wanted = any(_touches(entry, path) for path in paths)
            pending |= wanted and entry.op != "denied"
        if wanted:
            found.append(entry)
    return found if limit is None else found[max(0, len(found) - limit) :]


def _touches(entry: LogEntry, path: str) -> bool:
    moves = entry.op in _MOVES
    for named in filter(None, (entry.path, entry.detail if moves else None)):
        if _within(named, path) or ((moves or entry.op in _SETTLING) and _within(path, named)):
            return True
    return False


def _within(path: str, top: str) -> bool:
    return path == top or path.startswith(top + "/")
