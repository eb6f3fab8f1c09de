"""`cowfs checkpoint`."""

from argparse import ArgumentParser, Namespace

from cowfs.cli import render
from cowfs.cli.context import Context
from cowfs.errors import UsageError


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("name", nargs="?", metavar="NAME", help="a name to use beside its number")
    parser.add_argument("--list", action="store_true", help="list the checkpoints instead")


def run(context: Context, options: Namespace) -> None:
    console = context.console
    if not options.list:
        made = context.view().checkpoint(options.name)
        if console.as_json:
            console.json(made)
        else:
            console.out.line(render.checkpoint(made))
        return
    if options.name is not None:
        raise UsageError("--list takes no name", hint="see `cowfs checkpoint --help`")
    points = context.view().checkpoints()
    if console.as_json:
        console.json({"checkpoints": points})
    elif points:
        rows = [(str(point.id), render.moment(point.time), point.name or "") for point in points]
        console.out.table([("ID", "TIME", "NAME"), *rows], heading=True)
