"""How the records that several verbs print are worded."""

import time
from collections.abc import Iterable

from cowfs.cli.console import Stream, Style, count
from cowfs.results import Change, Checkpoint, Conflict, Review

_STYLES: dict[str, Style] = {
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
        out.labelled(label, _STYLES[change.change], f"{origin}{change.path}{slash}")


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
