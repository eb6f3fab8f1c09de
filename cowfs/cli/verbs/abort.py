"""`cowfs abort`."""

from argparse import ArgumentParser, Namespace

from cowfs.cli import render
from cowfs.cli.console import Stream, count
from cowfs.cli.context import Context
from cowfs.results import Aborted


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("paths", nargs="*", metavar="PATH", help="only changes at or below these")
    target = parser.add_mutually_exclusive_group().add_argument
    target("--to", metavar="CHECKPOINT", help="default: the open review's, else the baseline")
    target("--all", action="store_true", help="rewind to the baseline even if a review is open")
    outside = parser.add_mutually_exclusive_group().add_argument
    outside("--force", action="store_true", help="also rewind paths that were edited outside")
    outside("--keep-outside", action="store_true", help="leave those paths as they are")
    parser.add_argument("--touch", action="store_true", help="give restored files a new mtime")
    parser.add_argument("--dry-run", action="store_true", help="only show what would be rewound")


def run(context: Context, options: Namespace) -> None:
    aborted = context.view().abort(
        to=options.to,
        everything=options.all,
        force=options.force,
        keep_outside=options.keep_outside,
        dry_run=options.dry_run,
        paths=[context.path_in_view(path) for path in options.paths] or None,
        touch=options.touch,
    )
    for notice in aborted.notices:
        context.console.warn(notice)
    if context.console.as_json:
        context.console.json(aborted)
    else:
        _describe(context.console.out, aborted)
        if aborted.changes and not aborted.dry_run and context.console.out.is_terminal:
            context.console.hint("`cowfs undo` brings them back")


def _describe(out: Stream, aborted: Aborted) -> None:
    target = render.checkpoint(aborted.to) if aborted.to else "the baseline"
    changes = aborted.changes
    if changes:
        verb = "would rewind" if aborted.dry_run else "rewound"
        out.line(f"{verb} {count(len(changes), 'change')} to {target}")
    else:
        out.line(f"nothing to rewind since {target}")
    render.some_changes(out, changes, everything=aborted.dry_run)
    render.completed(out, aborted.completed)
    if aborted.kept:
        verb = "would keep" if aborted.dry_run else "kept"
        out.line(f"{verb} {count(len(aborted.kept), 'path')} for the sake of outside edits")
        for path in aborted.kept:
            out.line(f"  {path}")
