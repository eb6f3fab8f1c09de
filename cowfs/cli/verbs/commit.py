"""`cowfs commit`."""

from argparse import ArgumentParser, Namespace

from cowfs.cli import render
from cowfs.cli.console import Stream, count
from cowfs.cli.context import Context
from cowfs.errors import ConflictError
from cowfs.results import Committed

_WAYS_OUT = (
    "`cowfs update` brings the project's edits into the view, to resolve there; "
    "`cowfs commit --ours` keeps the view's side, and `--theirs` the project's"
)


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("-m", "--message", metavar="TEXT", help="a note for `cowfs log`")
    side = parser.add_mutually_exclusive_group().add_argument
    side("--ours", action="store_true", help="settle conflicts for the view")
    side("--theirs", action="store_true", help="settle conflicts for the project")
    parser.add_argument("--dry-run", action="store_true", help="only show what would happen")


def run(context: Context, options: Namespace) -> None:
    try:
        committed = context.view().commit(
            options.message, ours=options.ours, theirs=options.theirs, dry_run=options.dry_run
        )
    except ConflictError as error:
        error.hint = error.hint or _WAYS_OUT
        raise
    if context.console.as_json:
        context.console.json(committed)
    else:
        _describe(context.console.out, committed, "theirs" if options.theirs else "ours")


def _describe(out: Stream, committed: Committed, side: str) -> None:
    verb = "would commit" if committed.dry_run else "committed"
    if committed.mutations:
        out.line(f"{verb} {count(committed.mutations, 'mutation')}")
    elif committed.merged or committed.settled or committed.notices:
        out.line(verb)
    else:
        out.line("nothing to commit")
    render.merged(out, committed.merged)
    render.conflicts(out, side, "yellow", committed.settled)
    for notice in committed.notices:
        out.labelled("note:", "cyan", notice)
