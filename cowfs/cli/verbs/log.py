"""`cowfs log`."""

from argparse import ArgumentParser, Namespace
from datetime import date

from cowfs.cli import logview, render, runs
from cowfs.cli.context import Context
from cowfs.cli.pager import paged
from cowfs.errors import UsageError
from cowfs.results import LogEntry


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("paths", nargs="*", metavar="PATH", help="only what concerns these files or directories")
    add("-n", "--limit", type=int, metavar="N", help="only the newest N commands, or entries")
    add("--all", action="store_true", help="name every path instead of folding long lists")
    add("--entries", action="store_true", help="a table of every entry instead of the timeline")
    add("--no-pager", action="store_true", help="do not page the output")


def run(context: Context, options: Namespace) -> None:
    console, limit = context.console, options.limit
    if limit is not None and limit < 0:
        raise UsageError("the limit cannot be negative")
    by_entry = options.entries or console.as_json
    paths = [context.path_in_view(path) for path in options.paths]
    entries = context.view().log(limit=limit if by_entry else None, paths=paths)
    if console.as_json:
        console.json({"entries": entries})
    elif entries:
        with paged(console, enabled=not options.no_pager):
            if by_entry:
                heading = ("SEQ", "TIME", "PID", "OP", "PATH")
                console.out.table([heading, *map(_row, entries)], heading=True)
            else:
                items = runs.timeline(entries)
                newest = items if limit is None else items[max(0, len(items) - limit) :]
                logview.show(console.out, newest, fold=not options.all, today=date.today())


def _row(entry: LogEntry) -> tuple[str, ...]:
    between = "  " if entry.op == "denied" else " -> "
    subject = between.join(part for part in (entry.path, entry.detail) if part)
    return str(entry.seq), render.moment(entry.time), str(entry.pid), entry.op, subject
