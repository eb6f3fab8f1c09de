"""`cowfs review`, `cowfs review begin` and `cowfs review skip`."""

from argparse import ArgumentParser, Namespace
from typing import get_args

from cowfs.cli import render
from cowfs.cli.context import Context
from cowfs.errors import UsageError
from cowfs.results import Review, ReviewKind


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "action",
        nargs="?",
        choices=("begin", "skip"),
        help="open a review, or leave it open; with neither, go through the changes",
    )
    add("--kind", choices=get_args(ReviewKind), help="for begin; default: the review mode")
    add("--label", metavar="TEXT", help="for begin: what the review is about")


def run(context: Context, options: Namespace) -> int:
    console = context.console
    scope: Review | None
    if options.action == "begin":
        scope = context.view().review.begin(options.kind, options.label)
    elif options.kind is not None or options.label is not None:
        raise UsageError("--kind and --label belong to `cowfs review begin`")
    elif options.action == "skip":
        scope = context.view().review.skip()
    else:
        from cowfs.cli.reviewing import session

        return session.run(context)
    if console.as_json:
        console.json({"review": scope})
    else:
        console.out.line(f"open review: {render.review(scope)}" if scope else "no review is open")
    return 0
