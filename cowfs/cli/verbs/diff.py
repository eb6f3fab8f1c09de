"""`cowfs diff`."""

import shutil
from argparse import ArgumentParser, Namespace
from functools import partial
from tempfile import SpooledTemporaryFile
from typing import BinaryIO, cast

from cowfs.cli import statview
from cowfs.cli.console import Console, count
from cowfs.cli.context import Context
from cowfs.cli.pager import paged
from cowfs.cli.patchview import PatchView
from cowfs.results import DiffReport

_IN_MEMORY = 32 << 20
_PIECE = 1 << 20
_PATHS_NAMED = 10


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("paths", nargs="*", metavar="PATH", help="only changes at or below these paths")
    start = parser.add_mutually_exclusive_group()
    start.add_argument("--from", dest="start", metavar="CHECKPOINT", help="default: the baseline")
    start.add_argument("--review", action="store_true", help="show what `abort` would drop")
    add("--to", dest="end", metavar="CHECKPOINT", help="default: the view as it is now")
    add("--stat", action="store_true", help="count the changed lines of each path instead")
    add("--all", action="store_true", help="include .git and the paths that git ignores")
    add("--exit-code", action="store_true", help="exit with 1 if there are changes")
    add("--no-pager", action="store_true", help="do not page the output on a terminal")


def run(context: Context, options: Namespace) -> int:
    console, view = context.console, context.view()
    paths = [context.path_in_view(path) for path in options.paths]
    start, end, review = options.start, options.end, options.review
    if console.as_json:
        diff = view.diff(start=start, end=end, review=review, paths=paths)
        console.json({"changes": diff.changes})
        return int(options.exit_code and bool(diff))
    ask = partial(
        view.report, start=start, end=end, review=review, paths=paths, everything=options.all
    )
    if options.stat or console.out.is_terminal:
        # All of it first: an unmounted view would stay locked for as long as the pager is open.
        with SpooledTemporaryFile(_IN_MEMORY) as spool:
            text = cast(BinaryIO, spool)
            report = ask(text, "stat" if options.stat else "display")
            with paged(console, enabled=report.changes > 0 and not options.no_pager):
                if options.stat:
                    statview.show(console.out, report)
                else:
                    _display(console, text, report)
    else:
        report = ask(console.out.file.buffer, "patch")
        for fold in report.folds:
            console.out.line(f"# {statview.folded(fold)}")
        _warn_of_gaps(console, report)
    _advise(console, report)
    return int(options.exit_code and report.changes > 0)


def _display(console: Console, text: BinaryIO, report: DiffReport) -> None:
    text.seek(0)
    shutil.copyfileobj(text, cast(BinaryIO, PatchView(console.out)), _PIECE)
    for fold in report.folds:
        console.out.line(statview.folded(fold), "dim")


def _warn_of_gaps(console: Console, report: DiffReport) -> None:
    if not report.left_out:
        return
    changes = count(len(report.left_out), "change")
    console.warn(f"the patch holds {changes} only as comments, which `git apply` skips")
    for path, reason in list(report.left_out.items())[:_PATHS_NAMED]:
        console.err.line(f"  {path}: {reason}")
    if len(report.left_out) > _PATHS_NAMED:
        console.err.line(f"  and {len(report.left_out) - _PATHS_NAMED:,} more")


def _advise(console: Console, report: DiffReport) -> None:
    if report.sensitive:
        console.warn(f"{count(len(report.sensitive), 'sensitive change')}, shown first")
    folds = report.folds
    if folded := sum(f.added + f.modified + f.deleted + f.directories for f in folds):
        console.hint(f"{count(folded, 'change')} in .git or ignored paths folded; see --all")
