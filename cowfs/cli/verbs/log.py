"""`cowfs log`."""

from argparse import ArgumentParser, Namespace

from cowfs.cli import render
from cowfs.cli.context import Context
from cowfs.results import LogEntry


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("-n", "--limit", type=int, metavar="N", help="only the newest N entries")


def run(context: Context, options: Namespace) -> None:
    entries = context.view().log(limit=options.limit)
    if context.console.as_json:
        context.console.json({"entries": entries})
    elif entries:
        heading = ("SEQ", "TIME", "PID", "OP", "PATH")
        context.console.out.table([heading, *map(_row, entries)], heading=True)


def _row(entry: LogEntry) -> tuple[str, ...]:
    subject = " -> ".join(part for part in (entry.path, entry.detail) if part)
    return str(entry.seq), render.moment(entry.time), str(entry.pid), entry.op, subject
