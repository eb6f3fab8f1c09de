"""The log as a timeline to read."""

import os
import re
import shlex
from collections import defaultdict
from collections.abc import Iterable
from datetime import date, datetime

from cowfs.cli.console import Stream, Style, count
from cowfs.cli.runs import Effect, Outcome, Run
from cowfs.results import SCANNED, LogEntry

_STYLES: dict[Effect, Style] = {
    "created": "green",
    "wrote": "yellow",
    "changed": "yellow",
    "renamed": "cyan",
    "deleted": "red",
}
_EVENT_STYLES: dict[str, Style] = {"commit": "green", "abort": "red", "power-cut": "red"}
_WORDS = {"review-begin": "review begun", "review-skip": "review skipped", "power-cut": "power cut"}
_INDENT = " " * 12
_MOST_LINES = 6
"""For each effect of a run."""
_LONGEST_COMMAND = 72
_INTERPRETER = re.compile(r"python[\d.]*|node|perl|ruby|(ba|da|z)?sh")


def show(out: Stream, items: Iterable[Run | LogEntry], *, fold: bool, today: date) -> None:
    day = None
    for item in items:
        moment = datetime.fromtimestamp(item.first.time if isinstance(item, Run) else item.time)
        if moment.date() != day:
            if day is not None:
                out.line()
            day = moment.date()
            out.line(_day(day, today), "bold")
        if isinstance(item, Run):
            out.labelled(f"{moment:%H:%M:%S} ", "dim", _heading(item))
            _outcomes(out, item.outcomes, fold=fold)
        elif item.op == "denied":
            out.labelled(f"{moment:%H:%M:%S} ", "dim", _denial(item))
        else:
            _event(out, f"{moment:%H:%M:%S}", item)


def shorten(command: str) -> str:
    """Programs go by their names, as one types them."""
    try:
        words = shlex.split(command)
    except ValueError:
        words = []
    if words and words[0].startswith("/") and (len(words) > 1 or " " not in words[0]):
        words[0] = os.path.basename(words[0])
    if len(words) > 1 and _INTERPRETER.fullmatch(words[0]) and words[1].startswith("/"):
        words[1] = os.path.basename(words[1])
    # A process that has retitled itself has one argument, which reads best unquoted.
    text = words[0] if len(words) == 1 else shlex.join(words) or command
    return text if len(text) <= _LONGEST_COMMAND else text[: _LONGEST_COMMAND - 3] + "..."


def _day(day: date, today: date) -> str:
    name = {0: "Today", 1: "Yesterday"}.get((today - day).days, f"{day:%A}")
    return f"{name}, {day.day} {day:%B}" + (f" {day.year}" if day.year != today.year else "")


def _heading(run: Run) -> str:
    entry, seconds = run.first, round(run.last.time - run.first.time)
    notes = [f"pid {entry.pid}"] if entry.pid else []
    if seconds >= 2:
        notes.append(f"{seconds // 60}m {seconds % 60}s" if seconds >= 60 else f"{seconds}s")
    if entry.command:
        name = f"$ {shorten(entry.command)}"
    elif entry.detail == SCANNED and not entry.pid:
        name = SCANNED
    else:
        name = "writes to mapped files" if entry.op == "write" and not entry.pid else "a command"
    return f"{name}  ({', '.join(notes)})" if notes else name


def _denial(entry: LogEntry) -> str:
    act, _, reason = (entry.detail or "").partition(": ")
    by = f" by `{shorten(entry.command)}`" if entry.command else ""
    return f"!! denied a {act} of {entry.path}{by}: {reason}"


def _event(out: Stream, time: str, entry: LogEntry) -> None:
    first, *rest = (entry.detail or "").strip().split("\n")
    text = _WORDS.get(entry.op, entry.op) + (f" of {entry.path}" if entry.path else "")
    if first:
        text += {"abort": " to ", "checkpoint": " ", "undo": " "}.get(entry.op, ": ") + first
    style = _EVENT_STYLES.get(entry.op, "cyan")
    out.line(f"{time}  == {text}", style)
    for line in rest:
        out.line(f"{_INDENT} {line}".rstrip(), style)


def _outcomes(out: Stream, outcomes: dict[str, Outcome], *, fold: bool) -> None:
    if not outcomes:
        out.line(f"{_INDENT}only temporary files", "dim")
    for effect, style in _STYLES.items():
        chosen = {path: each for path, each in outcomes.items() if each.effect == effect}
        many = fold and len(chosen) > _MOST_LINES
        for line in _folded(chosen) if many else map(_named, sorted(chosen.items())):
            out.labelled(f"{_INDENT}{effect:7}", style, line)


def _named(item: tuple[str, Outcome]) -> str:
    path, outcome = item
    slash = "/" if outcome.is_directory else ""
    return (f"{outcome.origin}{slash} -> " if outcome.origin else "") + path + slash


def _folded(outcomes: dict[str, Outcome]) -> list[str]:
    """A line for each topmost directory, or for a path that is alone in its own."""
    groups: dict[str, list[str]] = defaultdict(list)
    for path in outcomes:
        groups[path.partition("/")[0]].append(path)
    ranked = sorted(groups.values(), key=lambda paths: (-len(paths), paths[0]))
    shown = ranked if len(ranked) <= _MOST_LINES else ranked[: _MOST_LINES - 1]
    lines = sorted(
        f"{os.path.commonpath(paths)}/  {count(len(paths), 'path')}"
        if len(paths) > 1
        else _named((paths[0], outcomes[paths[0]]))
        for paths in shown
    )
    left = len(outcomes) - sum(map(len, shown))
    return [*lines, f"and {left:,} more"] if left else lines
