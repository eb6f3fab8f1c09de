"""`cowfs review begin` and `cowfs review skip`."""

from argparse import ArgumentParser, Namespace
from typing import get_args

from cowfs.cli import render
from cowfs.cli.context import Context
from cowfs.errors import UnavailableError, UsageError
from cowfs.results import Review, ReviewKind


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("action", nargs="?", choices=("begin", "skip"), help="open a review, or leave it open")
    add("--kind", choices=get_args(ReviewKind), help="for begin; default: task")
    add("--label", metavar="TEXT", help="for begin: what the review is about")


def run(context: Context, options: Namespace) -> None:
    console = context.console
    scope: Review | None
    if options.action is None:
        raise UnavailableError(
            "interactive review is not available in this release",
            hint="use `cowfs review begin` or `skip`; `cowfs diff --review` shows the changes",
        )
    if options.action == "begin":
        scope = context.view().review.begin(options.kind or "task", options.label)
    elif options.kind is None and options.label is None:
        scope = context.view().review.skip()
    else:
        raise UsageError("--kind and --label belong to `cowfs review begin`")
    if console.as_json:
        console.json({"review": scope})
    else:
        console.out.line(f"open review: {render.review(scope)}" if scope else "no review is open")
