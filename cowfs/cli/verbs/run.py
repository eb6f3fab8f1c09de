"""`cowfs run`."""

from argparse import REMAINDER, ArgumentParser, Namespace

from cowfs.cli import wishes
from cowfs.cli.context import Context
from cowfs.cli.running import flags
from cowfs.cli.verbs import commit


def configure(parser: ArgumentParser) -> None:
    configure_options(parser)
    parser.add_argument("argv", nargs=REMAINDER, metavar="-- COMMAND", help="with its arguments")


def configure_options(parser: ArgumentParser) -> None:
    settle = parser.add_mutually_exclusive_group().add_argument
    for wish, text in (
        ("commit", "keep its changes"),
        ("abort", "take its changes back"),
        ("commit-on-success", "keep them if it exits with 0, and else take them back"),
    ):
        settle(f"--{wish}", dest="settle", action="store_const", const=wish, help=text)
    flags.configure(parser, has_policy=False)
    view = parser.add_argument_group("the view")
    view.add_argument("--name", help="the view's name; default: one of its own")
    view.add_argument("--in-place", action="store_true", help="mount over the project's own path")
    wishes.configure(view)
    commit.configure_choices(parser.add_argument_group("the commit"))


def run(context: Context, options: Namespace) -> int:
    from cowfs.cli.running.errand import perform

    return perform(context, options, options.argv)
