"""Making and finding views."""

import os
from typing import TYPE_CHECKING, Literal

from cowfs.api.view import View
from cowfs.service import stuck, wire
from cowfs.service.locations import StrPath, resolve, working_directory
from cowfs.service.registry import Registry
from cowfs.service.selection import select
from cowfs.service.session import Session

if TYPE_CHECKING:
    from cowfs.service.survey import Overview


def mount(
    project: StrPath = ".",
    mountpoint: StrPath | None = None,
    *,
    name: str | None = None,
    mode: str | None = None,
    durability: str | None = None,
    provider: str | None = None,
    in_place: bool = False,
    from_: str | Literal[False] | None = None,
    state_dir: StrPath | None = None,
    group_commit_ms: int | None = None,
    quota: int | str | None = None,
    review_mode: str | None = None,
    policy: StrPath | None = None,
) -> View:
    """Create or resume a view, and return once it serves.

    With `from_`, which is `VIEW` or `VIEW@CHECKPOINT`, it is a new private view that starts from
    that private view of the project. What is left as None comes from the COWFS_* variables and the
    settings files; `from_=False` overrides those with no source.

    The mount outlives this process. As a context manager the view unmounts on leaving, and aborts
    first if an exception is passing.
    """
    from cowfs.service import mounting

    registry = _registry(state_dir)
    order = mounting.Order(
        project=resolve(project),
        mountpoint=None if mountpoint is None else resolve(mountpoint),
        name=mounting.view_name(name),
        in_place=in_place,
        mode=mode,
        durability=durability,
        provider=provider,
        from_=from_,
        group_commit_ms=group_commit_ms,
        quota=quota,
        review_mode=review_mode,
        policy=None if policy is None else resolve(policy),
    )
    return View(mounting.mount(registry, order), owns_mount=True)


def open(
    directory: StrPath | None = None, *, name: str | None = None, state_dir: StrPath | None = None
) -> View:
    """Attach to the view whose mount or project holds `directory`, by default the current one.

    As a context manager the view only closes its connection on leaving.
    """
    registry = _registry(state_dir)
    where = working_directory() if directory is None else resolve(directory)
    if name is None:
        name = os.environ.get("COWFS_VIEW") or None
    with wire.os_errors_translated():
        return View(Session(select(registry, where, name)), owns_mount=False)


def views(*, state_dir: StrPath | None = None) -> "list[Overview]":
    """Every view whose record can be read. It restarts no daemon."""
    from cowfs.service.survey import overview

    with wire.os_errors_translated():
        return [overview(entry) for entry in Registry(state_dir).read().entries]


def _registry(state_dir: StrPath | None) -> Registry:
    """Comes before any path is resolved, which would hang in the mount of a stuck daemon."""
    registry = Registry(state_dir)
    stuck.free_all(registry)
    return registry
