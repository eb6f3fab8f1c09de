"""`cowfs update`."""

from argparse import ArgumentParser, Namespace

from cowfs.cli import render
from cowfs.cli.console import count
from cowfs.cli.context import Context


def configure(parser: ArgumentParser) -> None:
    """It has only the options of every command."""


def run(context: Context, options: Namespace) -> int:
    console, view = context.console, context.view()
    updated = view.update()
    if console.as_json:
        console.json(updated)
    elif updated.merged or updated.conflicts:
        merged, conflicts = len(updated.merged), len(updated.conflicts)
        left = f", with {count(conflicts, 'conflict')} to resolve" if conflicts else ""
        console.out.line(f"merged {count(merged, 'path')}{left}")
        render.merged(console.out, updated.merged)
        render.conflicts(console.out, "conflict", "red", updated.conflicts)
    else:
        is_copy = view.status().mode == "copy"
        console.out.line("the working copy is up to date" if is_copy else "nothing to update")
    if not updated.conflicts:
        return 0
    console.hint("resolve the conflicts in the view, then `cowfs commit`")
    return 1
