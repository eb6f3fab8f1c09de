"""`cowfs list`."""

from argparse import ArgumentParser, Namespace

import cowfs
from cowfs.cli.context import Context
from cowfs.service.registry import Registry


def configure(parser: ArgumentParser) -> None:
    """It has only the options of every command."""


def run(context: Context, options: Namespace) -> None:
    console = context.console
    views = cowfs.views(state_dir=context.state_dir)
    for error in Registry(context.state_dir).read().unreadable:
        console.warn(f"{error.message}; {error.hint}")
    if console.as_json:
        console.json({"views": views})
    elif views:
        heading = ("NAME", "MODE", "STATE", "VISIBILITY", "PROJECT", "MOUNTPOINT")
        rows = [[getattr(view, column.lower()) for column in heading] for view in views]
        console.out.table([heading, *rows], heading=True)
    else:
        console.hint("there are no views; `cowfs mount` makes one")
