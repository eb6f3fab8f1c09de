"""Where a command is about to run, and with what."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial

from msgspec import Struct

from cowfs.errors import RefusedError, UnavailableError
from cowfs.results import Denial
from cowfs.sandbox.enclosure import Enclosure
from cowfs.service import inside
from cowfs.service.registry import Record, Registry
from cowfs.service.running.enclosing import Enclosures
from cowfs.service.running.hosting import Keeper
from cowfs.service.running.variables import inherited


class Stage(Struct, frozen=True):
    """`root` is where the command finds the view. `missed` reads denials from its last output."""

    enclosure: Enclosure
    root: str
    environment: dict[str, str]
    warnings: list[str] = []
    denials: list[Denial] = []
    missed: Callable[[tuple[bytes, bytes]], list[Denial]] = lambda _: []


@contextmanager
def unconfined(
    enclosures: Enclosures, record: Record, registry: Registry, mount: object, *, may_bypass: bool
) -> Iterator[Stage]:
    """`mount` tells this mount from the view's earlier ones, whose keepers hold a dead one."""
    environment = {**inherited(), "COWFS_VIEW": record.name}
    if registry.explicit:
        environment["COWFS_STATE_DIR"] = registry.directory
    cover = None if record.mountpoint == record.project else (record.mountpoint, record.project)
    with ExitStack() as stack:
        try:
            keeper = stack.enter_context(enclosures.using(mount, partial(Keeper, cover=cover)))
        except UnavailableError as error:
            if not may_bypass:
                _refuse_bypass(record, environment, error)
            keeper = stack.enter_context(enclosures.using(None, Keeper))
            warning = (
                f"{error.message}, so the command runs at {record.mountpoint}; "
                f"what it writes under {record.project} bypasses the view"
            )
            stage = Stage(keeper, record.mountpoint, environment, [warning])
        else:
            if cover is not None:
                environment[inside.VARIABLE] = record.project
            stage = Stage(keeper, record.project, environment)
        yield stage


def _refuse_bypass(record: Record, environ: Mapping[str, str], cause: UnavailableError) -> None:
    from cowfs.service.running.environments import leading_back

    if found := leading_back(record.mountpoint, record.project, environ):
        raise RefusedError(
            f"{cause.message}, and the virtual environment {found} would lead the command "
            "back to the real project",
            hint=f"mount with --in-place, or accept that with --allow-bypass; {cause.hint}",
            paths=[found],
        )
