"""`cowfs commit`."""

from argparse import ArgumentParser, Namespace

from cowfs.cli.console import count
from cowfs.cli.context import Context


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("-m", "--message", metavar="TEXT", help="a note for `cowfs log`")


def run(context: Context, options: Namespace) -> None:
    console = context.console
    committed = context.view().commit(options.message)
    if console.as_json:
        console.json(committed)
    elif committed.mutations:
        console.out.line(f"committed {count(committed.mutations, 'mutation')}")
    else:
        console.out.line("nothing to commit")
