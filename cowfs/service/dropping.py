"""Removing a view, which never takes pending changes' means of rewinding with it."""

import os
from contextlib import closing

from cowfs.errors import PendingChangesError, RefusedError
from cowfs.service import messages, mountpoints, stores, wire
from cowfs.service.connection import Connection, DisconnectedError
from cowfs.service.registry import Entry, Record, Slot
from cowfs.service.session import Session
from cowfs_linux import mounts


def drop(session: Session, *, force: bool) -> None:
    """`force` aborts pending changes and detaches a busy mount. It overwrites no outside edit."""
    with wire.os_errors_translated():
        _refuse_while_mounted(session, force=force)
        with session.stop(force=force):
            record = session.slot.load()
            if not stores.is_missing(record):
                if stores.project_is_missing(record):
                    _refuse_without_project(record, force=force)
                else:
                    _settle(session.slot, force=force)
            erase(Entry(session.slot, record))


def erase(view: Entry) -> None:
    """The caller holds the lock. The record goes last, so an interrupted drop can be repeated."""
    stores.remove(view.record)
    mountpoints.remove_made(view.record)
    view.slot.remove()


def _refuse_while_mounted(session: Session, *, force: bool) -> None:
    """A refusal should leave the view mounted. `_settle` decides, once nothing can write."""
    way = session.reach()
    record = session.record
    if not isinstance(way, Connection):
        way.close()
    elif not record.in_place and stores.project_is_missing(record):
        _refuse_without_project(record, force=force)
    elif not stores.is_missing(record) or record.in_place:
        mounts.flush(record.mountpoint)
        try:
            if force:
                way.call(messages.Abort(everything=True, dry_run=True))
            else:
                _refuse_pending(way.call(messages.Describe())["pending_changes"])
        except DisconnectedError:
            pass


def _settle(slot: Slot, *, force: bool) -> None:
    with closing(stores.open_workspace(slot)) as workspace:
        if force:
            workspace.abort(everything=True, pid=os.getpid())
        else:
            _refuse_pending(workspace.summary().pending_changes)


def _refuse_pending(count: int) -> None:
    if count:
        raise PendingChangesError(
            f"the view has {count} pending change{'' if count == 1 else 's'}",
            hint="`cowfs commit` keeps pending changes; `cowfs drop --force` aborts them",
        )


def _refuse_without_project(record: Record, *, force: bool) -> None:
    if not force:
        raise RefusedError(
            f"{record.project} was moved, deleted or replaced, so changes may still be pending",
            hint="move it back, or add --force to remove the view without rewinding anything",
        )
