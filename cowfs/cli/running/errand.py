"""A view for one command: made, used, settled and dropped."""

import os
import shlex
from argparse import Namespace
from collections.abc import Sequence
from contextlib import suppress

from msgspec import structs

from cowfs.api.view import View
from cowfs.cli import wishes
from cowfs.cli.console import Console
from cowfs.cli.context import Context
from cowfs.cli.running import flags
from cowfs.cli.running.attending import attend
from cowfs.cli.running.settling import Fate, Settlement
from cowfs.errors import Error, PendingChangesError, UsageError
from cowfs.service import mounting
from cowfs.service.config import files
from cowfs.service.registry import Registry
from cowfs.service.running import borrowing
from cowfs.service.session import Session

_UNCONFINED = (
    "only the project is protected: the command can read and change everything else. "
    "--profile or --isolation confines it"
)


def perform(context: Context, options: Namespace, argv: Sequence[str] | None) -> int:
    console, project = context.console, context.resolve(".")
    if len({options.name, context.view_name} - {None}) > 1:
        raise UsageError("--name and --view name different views")
    job = flags.job(context, options, argv, [project])
    flags.output_limit(options)
    order = mounting.Order(
        project=project,
        mountpoint=None,
        name=options.name or context.view_name or f"run-{os.urandom(4).hex()}",
        in_place=options.in_place,
        **structs.asdict(wishes.read(options, context)),
    )
    session, is_confined = borrowing.mount(Registry(context.state_dir), order, job.confinement)
    view = context.adopt(View(session, owns_mount=True))
    fate: Fate | None = None
    try:
        while view.warnings:
            console.warn(view.warnings.pop(0))
        _warn_of_what_lies_above(console, project)
        if not is_confined:
            console.err.labelled("note:", "cyan", _UNCONFINED)
        console.err.file.flush()
        daemon = _daemon_pid(session)
        outcome = attend(console, options, view, job)
        view.runner.close()
        console.beside_error = {"view": view.name, **outcome.fields()}
        if _daemon_pid(session) != daemon:
            # The status then says nothing about the work, so no flag may settle it.
            raise Error("the view's daemon ended while the command ran, which cut it off")
        fate = Settlement(context, options, view).settle(outcome)
    finally:
        is_kept = _leave(context, view, fate)
    if console.as_json:
        console.json(
            {**outcome.fields(), "view": view.name, "outcome": "pending" if is_kept else fate}
        )
    return outcome.exit_code


def _warn_of_what_lies_above(console: Console, project: str) -> None:
    for name, loss in ((files.NAME, "does not apply"), (".git", "is outside the view")):
        directory = project
        while not _is_root(directory) and not os.path.lexists(os.path.join(directory, name)):
            directory = os.path.dirname(directory)
        if directory != project and not _is_root(directory):
            whole = shlex.join(["cowfs", "-C", directory, "run"])
            console.warn(f"the project is {project}, so {directory}/{name} {loss}; try `{whole}`")
            return


def _is_root(directory: str) -> bool:
    return directory == os.path.dirname(directory)


def _daemon_pid(session: Session) -> int | None:
    daemon = session.daemon()
    return None if daemon is None else daemon.pid


def _leave(context: Context, view: View, fate: Fate | None) -> bool:
    """Whether the view stays. With no fate, something has failed or was interrupted."""
    console = context.console
    view.runner.close()
    try:
        if fate == "unchanged" and view.status().visibility == "on-commit":
            view.abort(everything=True)  # What a fork has inherited.
        if fate != "pending":
            view.drop()
            return False
    except PendingChangesError:
        pass
    except Error as error:
        console.warn(f"view {view.name} was not removed: {error.message}")
    # If someone else is inside, its daemon waits for them.
    with suppress(Error):
        view.unmount()
    console.err.labelled("pending:", "yellow", f"the changes wait in view {view.name}")
    command = shlex.join(["cowfs", *context.options_for(view)])
    console.hint(f"`{command} diff` shows them; then `commit` or `abort` likewise")
    return True
