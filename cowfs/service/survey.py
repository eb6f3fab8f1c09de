"""Every view at a glance, without opening a store or restarting a daemon."""

from contextlib import closing, suppress
from typing import Literal

from msgspec import Struct

from cowfs.service import stores, stuck
from cowfs.service.connection import Connection
from cowfs.service.registry import Entry

State = Literal["mounted", "unmounted", "crashed", "project-missing"]


class Overview(Struct, frozen=True, kw_only=True):
    """One line of `cowfs list`."""

    name: str
    project: str
    mountpoint: str
    mounted: bool
    pid: int | None
    mode: str
    visibility: str
    state: State


def overview(view: Entry) -> Overview:
    record = view.record
    pid = None
    state: State = "crashed" if record.state == "mounted" else "unmounted"
    if not record.has_daemon:
        state = "mounted" if record.state == "mounted" else "unmounted"
    elif not stuck.daemon_of(view.slot) and (connection := Connection.open(view.slot.directory)):
        with closing(connection):
            pid, state = connection.pid, "mounted"
    # A mount over the project hides it, and a dead one fails the stat.
    if not (record.in_place and state == "mounted"):
        with suppress(OSError):
            if stores.project_is_missing(record):
                state = "project-missing"
    return Overview(
        name=record.name,
        project=record.project,
        mountpoint=record.mountpoint,
        mounted=pid is not None or (state == "mounted" and not record.has_daemon),
        pid=pid,
        mode=record.mode,
        visibility=record.visibility,
        state=state,
    )
