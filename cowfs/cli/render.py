"""How the records that several verbs print are worded."""

import time
from collections import Counter
from collections.abc import Iterable, Sequence

from cowfs.cli.console import Stream, Style, count
from cowfs.results import Change, Checkpoint, Conflict, Review

_NAMED_ON_A_TERMINAL = 40
STYLES: dict[str, Style] = {
    "added": "green",
    "modified": "yellow",
    "deleted": "red",
    "renamed": "cyan",
    "metadata": "dim",
}


def changes(out: Stream, listed: Iterable[Change], *, indent: str = "") -> None:
    for change in listed:
        slash = "/" if change.type == "directory" else ""
        origin = f"{change.old_path}{slash} -> " if change.old_path else ""
        label = f"{indent}{change.change:8}"
        out.labelled(label, STYLES[change.change], f"{origin}{change.path}{slash}")


def some_changes(out: Stream, listed: Sequence[Change], *, everything: bool) -> None:
    """On a terminal only the first, unless `everything`. Each `.git` is one line, at the end."""
    named = [change for change in listed if _git_fold(change) is None]
    limit = len(named) if everything or not out.is_terminal else _NAMED_ON_A_TERMINAL
    changes(out, named[:limit], indent="  ")
    if len(named) > limit:
        out.line(f"  and {len(named) - limit:,} more")
    for fold, number in sorted(Counter(filter(None, map(_git_fold, listed))).items()):
        out.labelled("  modified", STYLES["modified"], f"{fold}  {count(number, 'change')}")


def _git_fold(change: Change) -> str | None:
    """The `.git` that a change stays within. A sensitive change is never folded."""
    above, git, _ = f"/{change.path}".partition("/.git/")
    fold = (above + git)[1:]
    stays = (change.old_path or change.path).startswith(fold)
    return fold if git and stays and not change.sensitive else None


def completed(out: Stream, paths: Sequence[str]) -> None:
    if paths:
        shown = ", ".join(paths[:_NAMED_ON_A_TERMINAL])
        more = ", and more" if len(paths) > _NAMED_ON_A_TERMINAL else ""
        out.labelled("note:", "cyan", f"these cannot be settled apart from it: {shown}{more}")


def merged(out: Stream, paths: Iterable[str]) -> None:
    for path in paths:
        out.labelled("  merged  ", "green", path)


def conflicts(out: Stream, label: str, style: Style, listed: Iterable[Conflict]) -> None:
    for conflict in listed:
        out.labelled(f"  {label:8}", style, f"{conflict.path}: {conflict.reason}")


def checkpoint(point: Checkpoint) -> str:
    return f"checkpoint {point.id}" + (f" ({point.name})" if point.name else "")


def review(scope: Review) -> str:
    label = f' "{scope.label}"' if scope.label else ""
    skipped = f", skipped {count(scope.skipped, 'time')}" if scope.skipped else ""
    return f"{scope.kind}{label}, anchored at checkpoint {scope.checkpoint}{skipped}"


def moment(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(seconds))


def size(number: float) -> str:
    for unit in ("B", "KiB", "MiB", "GiB"):
        if number < 1024:
            return f"{number:.{0 if unit == 'B' else 1}f} {unit}"
        number /= 1024
    return f"{number:.1f} TiB"
