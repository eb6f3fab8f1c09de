"""`cowfs export`."""

import os
from argparse import ArgumentParser, Namespace
from typing import BinaryIO, cast

from cowfs.cli import render
from cowfs.cli.console import Console, count
from cowfs.cli.context import Context
from cowfs.cli.patchview import PatchView
from cowfs.errors import UsageError
from cowfs.results import ExportedBranch, ExportedPatch

_NAMED = 20


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--patch", metavar="FILE", help="write a patch for `git apply`; - is standard output")
    add("--branch", metavar="NAME", help="make a new branch in the project's git repository")
    add("--all", action="store_true", help="in a patch, include .git and ignored paths")
    add("-m", "--message", metavar="TEXT", help="the message of the commit on top of a branch")


def run(context: Context, options: Namespace) -> None:
    console = context.console
    if (options.patch is None) == (options.branch is None):
        raise UsageError(
            "export takes one of --patch FILE and --branch NAME", hint="see `cowfs export --help`"
        )
    if options.branch is not None:
        if options.all:
            raise UsageError("--all belongs to --patch")
        _describe_branch(console, context.view().export_branch(options.branch, options.message))
    elif options.message is not None:
        raise UsageError("--message belongs to --branch")
    elif options.patch == "-":
        _to_standard_output(context, everything=options.all)
    else:
        file = os.path.join(context.directory or "", options.patch)
        patch = context.view().export_patch(file, everything=options.all)
        if console.as_json:
            console.json(patch)
            return
        size = render.size(patch.size)
        console.out.line(f"wrote {count(patch.files, 'file')} to {options.patch} ({size})")
        _remark_on_patch(console, patch)


def _to_standard_output(context: Context, *, everything: bool) -> None:
    console, out = context.console, context.console.out
    if console.as_json:
        raise UsageError("the patch and --json cannot share standard output", hint="name a file")
    sink = cast(BinaryIO, PatchView(out)) if out.is_terminal else out.file.buffer
    _remark_on_patch(console, context.view().export_patch(sink, everything=everything))


def _remark_on_patch(console: Console, patch: ExportedPatch) -> None:
    what = "empty directories, special files, owners, times, xattrs or modes other than +x"
    _name(console, f"a patch cannot hold {what}", patch.beyond)
    for notice in patch.notices:
        console.warn(notice)
    if patch.left_out:
        left_out = count(patch.left_out, "change")
        console.hint(f"{left_out} in .git or ignored paths left out; see --all")


def _describe_branch(console: Console, branch: ExportedBranch) -> None:
    if console.as_json:
        console.json(branch)
        return
    if branch.commit is None:
        console.out.line("nothing to export, and no commit to start a branch at")
    else:
        own = f"{count(branch.commits - bool(branch.files), 'commit')} of the view's"
        top = f", and {count(branch.files, 'file')} in one on top" if branch.files else ""
        console.out.line(f"made branch {branch.branch} at {branch.commit[:12]}: {own}{top}")
    what = "empty directories, special files or what is in a submodule"
    _name(console, f"a branch cannot hold {what}", branch.beyond)
    _name(console, "the branch also has your own uncommitted work in", branch.mixed)
    for notice in branch.notices:
        console.warn(notice)
    if branch.left_out:
        console.hint(f"{count(branch.left_out, 'change')} in ignored paths left out")


def _name(console: Console, warning: str, paths: list[str]) -> None:
    if paths:
        console.warn(f"{warning}:")
        for path in paths[:_NAMED]:
            console.err.line(f"  {path}")
        if len(paths) > _NAMED:
            console.err.line(f"  and {len(paths) - _NAMED:,} more; --json lists all")
