"""`cowfs unmount`."""

from argparse import ArgumentParser, Namespace

from cowfs.cli.context import Context
from cowfs.cli.restart import restart_outside


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--force", action="store_true", help="detach the mount even if processes are using it"
    )


def run(context: Context, options: Namespace) -> None:
    view = context.view()
    restart_outside(view, force=options.force)
    view.unmount(force=options.force)
    if context.console.as_json:
        context.console.json({"name": view.name, "mountpoint": str(view.path), "mounted": False})
    else:
        context.console.out.line(f"unmounted {view.path}")
