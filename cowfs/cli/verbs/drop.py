"""`cowfs drop`."""

from argparse import ArgumentParser, Namespace

from cowfs.cli.context import Context
from cowfs.cli.restart import restart_outside


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--force", action="store_true", help="abort pending changes, and detach a mount in use"
    )


def run(context: Context, options: Namespace) -> None:
    view = context.view()
    restart_outside(view, force=options.force, dropping=True)
    view.drop(force=options.force)
    if context.console.as_json:
        context.console.json({"name": view.name, "project": str(view.project), "dropped": True})
    else:
        context.console.out.line(f"dropped view {view.name} of {view.project}")
