"""`cowfs gc`."""

from argparse import ArgumentParser, Namespace

from cowfs.cli import render
from cowfs.cli.console import count
from cowfs.cli.context import Context


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("--all", action="store_true", help="give up all that `undo` would need")


def run(context: Context, options: Namespace) -> None:
    console = context.console
    done = context.view().gc(everything=options.all)
    if console.as_json:
        console.json(done)
        return
    console.out.line(
        f"freed {render.size(done.freed_bytes)}; {count(done.undoable, 'step')} to undo"
    )
    if done.undoable:
        console.hint("`cowfs gc --all` frees their space too")
