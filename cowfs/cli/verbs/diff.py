"""`cowfs diff`."""

from argparse import ArgumentParser, Namespace
from collections import Counter
from typing import BinaryIO, cast

from cowfs.cli import render
from cowfs.cli.console import Console, count
from cowfs.cli.context import Context
from cowfs.cli.patchview import PatchView
from cowfs.results import Change


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("paths", nargs="*", metavar="PATH", help="only changes at or below these paths")
    start = parser.add_mutually_exclusive_group()
    start.add_argument("--from", dest="start", metavar="CHECKPOINT", help="default: the baseline")
    start.add_argument("--review", action="store_true", help="show what `abort` would drop")
    add("--to", dest="end", metavar="CHECKPOINT", help="default: the view as it is now")
    add("--stat", action="store_true", help="list the changed paths instead of a patch")
    add("--all", action="store_true", help="include .git and the paths that git ignores")
    add("--exit-code", action="store_true", help="exit with 1 if there are changes")


def run(context: Context, options: Namespace) -> int:
    console = context.console
    diff = context.view().diff(
        start=options.start,
        end=options.end,
        review=options.review,
        paths=[context.path_in_view(path) for path in options.paths],
    )
    shown = [change for change in diff.changes if options.all or not _is_noise(change)]
    if console.as_json:
        console.json({"changes": diff.changes})
    elif options.stat:
        _list(console, shown)
    elif diff:
        out = console.out
        sink = cast(BinaryIO, PatchView(out)) if out.is_terminal else out.file.buffer
        diff.write_patch(sink, everything=options.all)
        if beyond := sum(map(_is_beyond_a_patch, shown)):
            console.hint(f"a patch may not show {count(beyond, 'change')}; --stat lists all kinds")
    if hidden := len(diff.changes) - len(shown):
        console.hint(f"{count(hidden, 'change')} in .git or ignored paths left out; see --all")
    return int(options.exit_code and bool(diff))


def _is_noise(change: Change) -> bool:
    return change.ignored or ".git" in change.path.split("/")


def _is_beyond_a_patch(change: Change) -> bool:
    if change.type == "directory":
        return change.change == "metadata"
    return change.change == "metadata" or change.type not in ("file", "symlink")


def _list(console: Console, changes: list[Change]) -> None:
    render.changes(console.out, changes)
    if changes:
        kinds = Counter(change.change for change in changes)
        totals = ", ".join(f"{number:,} {kind}" for kind, number in sorted(kinds.items()))
        console.out.line(f"{count(len(changes), 'change')}: {totals}")
