"""`cowfs undo`."""

from argparse import ArgumentParser, Namespace

from cowfs.cli import render
from cowfs.cli.console import Stream
from cowfs.cli.context import Context
from cowfs.results import Undone


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--force", action="store_true", help="in a through view, go past newer changes")
    add("--touch", action="store_true", help="give the files that return a new mtime")
    add("--dry-run", action="store_true", help="only show what would be undone")


def run(context: Context, options: Namespace) -> None:
    undone = context.view().undo(force=options.force, touch=options.touch, dry_run=options.dry_run)
    if context.console.as_json:
        context.console.json(undone)
    else:
        _describe(context.console.out, undone)
        if undone.checkpoint is not None:
            context.console.hint(
                f"`cowfs abort --to {undone.checkpoint}` returns to the newer changes"
            )


def _describe(out: Stream, undone: Undone) -> None:
    if undone.op is None or undone.time is None:
        out.line("nothing to undo")
        return
    verb = "would undo" if undone.dry_run else "undid"
    note = f" ({undone.message})" if undone.message else ""
    out.line(f"{verb} the {undone.op} of {render.moment(undone.time)}{note}")
    render.some_changes(out, undone.changes, everything=undone.dry_run)
