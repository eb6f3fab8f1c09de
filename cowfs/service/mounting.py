"""Creating or resuming a view. A mount that fails leaves nothing behind."""

import os
import stat
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import msgspec

from cowfs.errors import BusyError, Error, UsageError
from cowfs.service import dropping, messages, mountpoints, settings, stores, wire
from cowfs.service.connection import Connection, DisconnectedError
from cowfs.service.launch import launch
from cowfs.service.locations import holds, stepping_out
from cowfs.service.lock import ViewLock
from cowfs.service.registry import Entry, Record, Registry, Slot
from cowfs.service.session import Session
from cowfs_linux import mounts

OnReady = Callable[[messages.Status, list[str]], None]


class Order(msgspec.Struct, frozen=True, kw_only=True):
    """What `mount` was asked for. Paths are resolved, and None leaves a choice open."""

    project: str
    mountpoint: str | None
    name: str
    in_place: bool
    mode: str | None
    durability: str | None
    provider: str | None


def view_name(given: str | None) -> str:
    return os.environ.get("COWFS_VIEW") or "default" if given is None else given


def mount(registry: Registry, order: Order) -> Session:
    """Return once the view serves. If it already does, that is no error."""
    with wire.os_errors_translated():
        mounting = _Mounting(registry, order)
        while True:
            way = mounting.reach()
            if isinstance(way, ViewLock):
                record = mounting.slot.load()
                with way, stepping_out(record.mountpoint, record.project):
                    try:
                        launch(mounting.slot, way)
                    except (Error, OSError):
                        mounting.undo()
                        raise
                session = Session(Entry(mounting.slot, record))
                session.warnings += session.call(messages.Warnings())
                return session
            if way is not None:
                return way


def serve(registry: Registry, order: Order, on_ready: OnReady) -> None:
    """Be the view's daemon, until it is unmounted. `on_ready` is given the warnings too."""
    from cowfs.service import daemon

    served = False

    def ready(ask: Callable[[messages.AnyRequest], Any]) -> None:
        nonlocal served
        served = True
        on_ready(ask(messages.Describe()), ask(messages.Warnings()))

    with wire.os_errors_translated():
        mounting = _Mounting(registry, order)
        while (way := mounting.reach()) is None:
            pass
        if isinstance(way, Session):
            way.close()
            raise BusyError(
                f"view {order.name} is already mounted on {way.record.mountpoint}",
                hint="`cowfs unmount` it first",
            )
        with way:
            try:
                daemon.serve(mounting.slot, ready)
            except Error:
                if not served:
                    mounting.undo()
                raise


class _Mounting:
    def __init__(self, registry: Registry, order: Order) -> None:
        settings.check_name(order.name)
        if order.in_place and order.mountpoint not in (None, order.project):
            raise UsageError("--in-place mounts on the project's own path, so give no mountpoint")
        if order.mountpoint == order.project and not order.in_place:
            raise UsageError(
                "the mountpoint is the project itself", hint="use --in-place to mount over it"
            )
        self._registry = registry
        self._order = order
        self._wanted = order.project if order.in_place else order.mountpoint
        self._before: Record | None = None
        self.slot: Slot = registry.slot(order.project, order.name)

    def reach(self) -> Session | ViewLock | None:
        """The view if it serves; else its lock, with all set for a daemon; None after a race."""
        order = self._order
        listing = self._registry.read()
        existing = self.slot.find()
        chosen = settings.choose(existing, order.mode, order.durability, order.provider)
        mounts.require_fuse()
        if existing is not None:
            return self._resume(Session(Entry(self.slot, existing)))
        self._check_rivals(listing.entries)
        return self._create(chosen)

    def undo(self) -> None:
        """Take back what `reach` did, after a daemon failed to start. The lock is still held."""
        with suppress(Error, OSError):
            record = self.slot.load()
            mountpoints.clear_if_dead(record.mountpoint)
            if self._before is None:
                dropping.erase(Entry(self.slot, record))
            else:
                mountpoints.remove_made(record, keep=self._before.made_directories)
                self.slot.update(**msgspec.structs.asdict(self._before))

    def _create(self, chosen: settings.Settings) -> ViewLock | None:
        order, registry, slot = self._order, self._registry, self.slot
        mountpoint = self._wanted or registry.default_mountpoint(slot)
        for path in (order.project, mountpoint):
            mountpoints.clear_if_dead(path)
        inode = self._check_project()
        self._check_mountpoint(mountpoint)
        with registry.adding():
            if slot.find() is not None:
                return None
            self._check_rivals(registry.read().entries)
            record = Record(
                name=order.name,
                project=order.project,
                project_inode=inode,
                store=stores.place(registry, slot, order.project, order.name),
                mountpoint=mountpoint,
                made_directories=mountpoints.missing_directories(mountpoint),
                **msgspec.structs.asdict(chosen),
            )
            os.makedirs(slot.directory, 0o700, exist_ok=True)
            try:
                lock = ViewLock.acquire(slot.directory, wait=True)
            except FileNotFoundError:
                return None
            if lock is None:
                return None
            try:
                slot.save(record)
                mountpoints.make(mountpoint)
            except BaseException:
                with lock:
                    dropping.erase(Entry(slot, record))
                raise
        self._before = None
        return lock

    def _resume(self, session: Session) -> Session | ViewLock | None:
        way = session.reach()
        record = session.record
        mountpoint = self._wanted or record.mountpoint
        if isinstance(way, Connection):
            try:
                session.warnings += way.call(messages.Warnings())
            except DisconnectedError:
                return None
            if mountpoint != record.mountpoint:
                raise UsageError(
                    f"view {record.name} is already mounted on {record.mountpoint}",
                    hint="`cowfs unmount` it first",
                )
            if not record.in_place:
                stores.require_project(record)
            return session
        self._before = record
        try:
            for path in (record.mountpoint, mountpoint):
                mountpoints.clear_if_dead(path)
            stores.require_project(record)
            self._check_project()
            self._check_mountpoint(mountpoint)
            made = (*record.made_directories, *mountpoints.missing_directories(mountpoint))
            self.slot.update(mountpoint=mountpoint, made_directories=tuple(dict.fromkeys(made)))
            mountpoints.make(mountpoint)
        except BaseException:
            with way:
                self.undo()
            raise
        return way

    def _check_project(self) -> int:
        project, registry = self._order.project, self._registry
        if mount := mountpoints.mount_holding(project):
            raise UsageError(
                f"{project} is inside the view mounted on {mount}",
                hint="name the real project; `cowfs list` shows it",
            )
        try:
            status = os.stat(project)
        except FileNotFoundError:
            raise UsageError(f"the project {project} does not exist") from None
        except OSError as error:
            raise UsageError(f"cannot use {project} as a project: {error.strerror}") from None
        if not stat.S_ISDIR(status.st_mode):
            raise UsageError(f"the project {project} is not a directory")
        elsewhere = "put it elsewhere with --state-dir or COWFS_STATE_DIR"
        if holds(project, registry.directory):
            raise UsageError(
                f"the state directory {registry.directory} is inside the project", hint=elsewhere
            )
        if mountpoints.mount_holding(registry.directory):
            raise UsageError(
                f"the state directory {registry.directory} is inside a view", hint=elsewhere
            )
        if holds(registry.views, project) or holds(registry.mounts, project):
            raise UsageError(f"{project} belongs to cowfs's state, and cannot be a project")
        return status.st_ino

    def _check_mountpoint(self, mountpoint: str) -> None:
        registry = self._registry
        if holds(registry.views, mountpoint) or holds(mountpoint, registry.mounts):
            raise UsageError(
                f"a mount on {mountpoint} would cover cowfs's state", hint="choose another"
            )
        mountpoints.check(mountpoint, self._order.project)

    def _check_rivals(self, entries: list[Entry]) -> None:
        """Unmounted views count too: their pending changes are in the project."""
        project = self._order.project
        for entry in entries:
            rival = entry.record
            overlaps = holds(rival.project, project) or holds(project, rival.project)
            if overlaps and rival.mode == "through" and entry.slot.directory != self.slot.directory:
                raise BusyError(
                    f"{rival.project} already has a through view, {rival.name}"
                    + ("" if rival.project == project else f", which overlaps {project}"),
                    hint=f"use it with `cowfs mount {rival.project} --name {rival.name}`, "
                    "or drop it first",
                )
