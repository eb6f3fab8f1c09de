"""`cowfs exec`."""

from argparse import REMAINDER, ArgumentParser, Namespace
from collections.abc import Sequence

from cowfs.cli.context import Context
from cowfs.cli.running import flags


def configure(parser: ArgumentParser) -> None:
    flags.configure(parser)
    parser.add_argument("argv", nargs=REMAINDER, metavar="-- COMMAND", help="with its arguments")


def run(context: Context, options: Namespace) -> int:
    return perform(context, options, options.argv)


def perform(context: Context, options: Namespace, argv: Sequence[str] | None) -> int:
    from cowfs.cli.running.attending import attend

    view = context.view()
    job = flags.job(context, options, argv, (str(view.path), str(view.project)))
    outcome = attend(context.console, options, view, job)
    if context.console.as_json:
        context.console.json(outcome.fields())
    return outcome.exit_code
