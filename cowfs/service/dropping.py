"""Removing a view, which never takes pending changes' means of rewinding with it."""

import os
from contextlib import suppress

from cowfs.errors import NO_WAY_BACK, DamagedStoreError, Error, PendingChangesError, RefusedError
from cowfs.service import attendance, claim, inside, messages, mountpoints, stores, wire
from cowfs.service.connection import Connection, DisconnectedError
from cowfs.service.lock import ViewLock
from cowfs.service.registry import IMMEDIATE, Entry, Record, Registry
from cowfs.service.session import Session
from cowfs.service.system import mounts


def drop(session: Session, *, force: bool) -> None:
    """`force` aborts pending changes and detaches a busy mount. It overwrites no outside edit."""
    inside.refuse_if_covered(session.record.project)
    with attendance.whole("drop", session.stage), wire.os_errors_translated(), session.watch():
        _refuse_while_mounted(session, force=force)
        with session.stop(force=force), claim.share(session.record.project):
            record = session.slot.load()
            if not stores.is_missing(record):
                if stores.project_is_missing(record):
                    _refuse_without_project(record, force=force)
                else:
                    _settle_or_set_aside(session, force=force)
            erase(Entry(session.slot, record))
            sweep(session.registry, record.project)


def erase(view: Entry) -> None:
    """The caller holds the lock. The record goes last, so an interrupted drop can be repeated."""
    with view.slot.pinned():
        stores.remove(view.record)
        if view.record.copy_identity:
            from cowfs.service import copies

            copies.remove(view.record)
        mountpoints.remove_made(view.record)
        registry = view.slot.registry()
        with registry.changing():
            stores.remove_shared(registry, view)
            view.slot.remove()


def sweep(registry: Registry, project: str) -> None:
    """Remove what killed forks have left. One that is still under way has its lock held."""
    for slot in registry.slots(project):
        with suppress(Error, OSError):
            if slot.load().state == "forking" and (lock := ViewLock.acquire(slot.directory)):
                with lock, claim.share(project):
                    if (record := slot.load()).state == "forking":
                        erase(Entry(slot, record))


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
            if not force:
                status = way.call(messages.Describe())
                _refuse_pending(status["pending_changes"] or len(status["tainted_paths"]))
            elif record.mode == "through":
                way.call(messages.Abort(everything=True, dry_run=True))
        except (DisconnectedError, DamagedStoreError):
            pass


def _settle_or_set_aside(session: Session, *, force: bool) -> None:
    """A store whose journal is damaged can rewind nothing, but may hold a file's only copy."""
    try:
        _settle(session, force=force)
    except DamagedStoreError as error:
        if not force or error.hint != NO_WAY_BACK:
            raise
        place = stores.set_aside(session.registry, session.slot.load())
        session.warnings.append(f"nothing was rewound; the damaged store is now in {place}")


def _settle(session: Session, *, force: bool) -> None:
    slot = session.slot
    if force and slot.load().mode not in IMMEDIATE:
        # Its changes go with its store. Opening that finishes or takes back a killed publish.
        with suppress(DamagedStoreError):
            stores.open_workspace(slot).close()
        return
    with session.opened() as workspace:
        if force:
            workspace.abort(everything=True, pid=os.getpid())
        else:
            summary = workspace.summary()
            _refuse_pending(summary.pending_changes or len(summary.tainted_paths))


def _refuse_pending(count: int) -> None:
    """A taint counts too: it may be outside work that the view deleted and only the store has."""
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
