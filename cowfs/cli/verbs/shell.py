"""`cowfs shell`."""

import os
from argparse import ArgumentParser, Namespace

from msgspec.structs import replace

from cowfs.cli import wishes
from cowfs.cli.context import Context
from cowfs.cli.verbs import exec as exec_verb
from cowfs.cli.verbs import run as run_verb
from cowfs.errors import UsageError
from cowfs.service import selection
from cowfs.service.registry import Registry
from cowfs.service.settings import Wishes

_OF_A_NEW_VIEW = ("settle", "name", "in_place", "message", "ours", "theirs", "allow_sensitive")


def configure(parser: ArgumentParser) -> None:
    run_verb.configure_options(parser)


def run(context: Context, options: Namespace) -> int:
    from cowfs.cli.running.errand import perform

    wants_new = any(getattr(options, name) for name in _OF_A_NEW_VIEW)
    wants_new |= replace(wishes.read(options), policy=None) != Wishes()
    if wants_new and context.view_name:
        raise UsageError("these flags are for a new view, and --view names one that exists")
    if wants_new or not _has_view(context):
        return perform(context, options, argv=None)
    if context.console.err.is_terminal:
        context.console.hint(f"this shell is in view {context.view().name}; `exit` leaves it")
    return exec_verb.perform(context, options, argv=None)


def _has_view(context: Context) -> bool:
    if context.view_name or os.environ.get("COWFS_VIEW"):
        return True
    views = Registry(context.state_dir).read().entries
    return bool(selection.holding(views, context.resolve(".")))
