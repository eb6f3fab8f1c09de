"""`cowfs commit`."""

import sys
from argparse import ArgumentParser, Namespace, _ActionsContainer
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

from cowfs.cli import render
from cowfs.cli.console import Console, Stream, count
from cowfs.cli.context import Context
from cowfs.errors import ConflictError, SensitiveError
from cowfs.results import Committed

if TYPE_CHECKING:
    from cowfs.api.view import View

_WAYS_OUT = (
    "`cowfs update` brings the project's edits into the view, to resolve there; "
    "`cowfs commit --ours` keeps the view's side, and `--theirs` the project's"
)


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("paths", nargs="*", metavar="PATH", help="only changes at or below these")
    configure_choices(parser)
    parser.add_argument("--dry-run", action="store_true", help="only show what would happen")


def configure_choices(parser: _ActionsContainer) -> None:
    parser.add_argument("-m", "--message", metavar="TEXT", help="a note for `cowfs log`")
    side = parser.add_mutually_exclusive_group().add_argument
    side("--ours", action="store_true", help="settle conflicts for the view")
    side("--theirs", action="store_true", help="settle conflicts for the project")
    parser.add_argument(
        "--allow-sensitive", action="store_true", help="publish git hooks and the like too"
    )


def run(context: Context, options: Namespace) -> None:
    paths = [context.path_in_view(path) for path in options.paths]
    committed = perform(context.console, context.view(), options, paths, dry_run=options.dry_run)
    if context.console.as_json:
        context.console.json(committed)
    else:
        describe(context.console.out, committed, options)


def perform(
    console: Console,
    view: "View",
    options: Namespace,
    paths: Sequence[str] = (),
    *,
    dry_run: bool = False,
) -> Committed:
    commit = partial(
        view.commit,
        options.message,
        ours=options.ours,
        theirs=options.theirs,
        dry_run=dry_run,
        paths=paths or None,
    )
    try:
        return _with_consent(console, commit, given=options.allow_sensitive)
    except ConflictError as error:
        error.hint = error.hint or _WAYS_OUT
        raise


def _with_consent(console: Console, commit: Callable[..., Committed], *, given: bool) -> Committed:
    """A yes holds for what was shown, and the view may have changed while it was awaited."""
    shown: dict[str, str] = {}
    while True:
        try:
            return commit(allow_sensitive=given)
        except SensitiveError as error:
            if console.as_json or not (sys.stdin.isatty() and console.err.is_terminal):
                raise
            given = error.reasons.items() <= shown.items()
            if not given and not _agrees(console.err, error.reasons):
                raise
            shown |= error.reasons


def _agrees(err: Stream, reasons: dict[str, str]) -> bool:
    err.labelled("warning:", "yellow", "these can run commands or reach beyond the project:")
    for path, reason in reasons.items():
        err.line(f"  {path}: {reason}")
    err.file.write("publish them? [y/N] ")
    err.file.flush()
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def describe(out: Stream, committed: Committed, options: Namespace) -> None:
    side = "theirs" if options.theirs else "ours"
    verb = "would commit" if committed.dry_run else "committed"
    if committed.changes:
        out.line(f"{verb} {count(len(committed.changes), 'change')}")
    elif committed.mutations:
        out.line(f"{verb} {count(committed.mutations, 'mutation')}")
    elif committed.merged or committed.settled or committed.notices:
        out.line(verb)
    else:
        out.line("nothing to commit")
    render.some_changes(out, committed.changes, everything=committed.dry_run)
    render.completed(out, committed.completed)
    render.merged(out, committed.merged)
    render.conflicts(out, side, "yellow", committed.settled)
    for notice in committed.notices:
        out.labelled("note:", "cyan", notice)
