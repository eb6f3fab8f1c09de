"""Creating or resuming a view. A mount that fails leaves nothing behind."""

import os
import stat
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from typing import TYPE_CHECKING

import msgspec

from cowfs.errors import BusyError, Error, UnavailableError, UnknownViewError, UsageError
from cowfs.service import (
    attendance,
    claim,
    dropping,
    forking,
    inside,
    interrupts,
    messages,
    mountpoints,
    settings,
    stores,
    stuck,
    wire,
)
from cowfs.service.config import layers
from cowfs.service.config.setting import Layer, Setting
from cowfs.service.connection import Connection, DisconnectedError
from cowfs.service.launch import launch
from cowfs.service.locations import holds, stepping_out
from cowfs.service.lock import ViewLock
from cowfs.service.registry import IMMEDIATE, SCANNING, Entry, Record, Registry, Slot
from cowfs.service.session import Session
from cowfs.service.tether import sweep as sweep_settled

if TYPE_CHECKING:
    from cowfs.service.startup import Serving

OnReady = Callable[[messages.Status, list[str]], None]


class Order(settings.Wishes, frozen=True, kw_only=True):
    """What `mount` was asked for. Paths are resolved, and None leaves a choice open."""

    project: str
    mountpoint: str | None
    name: str
    in_place: bool


def view_name(given: str | None) -> str:
    return os.environ.get("COWFS_VIEW") or "default" if given is None else given


def mount(
    registry: Registry, order: Order, *, extra: Layer | None = None, tether: str = ""
) -> Session:
    """Return once the view serves. If it already does, that is no error.

    `extra` settings go over those of the order. `tether` is for the view's record.
    """
    with attendance.whole("mount"), wire.os_errors_translated(), stuck.watch(registry):
        mounting = _Mounting(registry, order, extra, tether)
        split = attendance.current.may_split()
        while True:
            way = mounting.reach()
            if isinstance(way, ViewLock):
                record = mounting.slot.load()
                with way, stepping_out(record.mountpoint, record.project):
                    try:
                        if record.has_daemon:
                            warnings = launch(mounting.slot, way, mounting.fill, split=split)
                        else:
                            warnings = mounting.open_here()
                    except (Error, OSError, KeyboardInterrupt) as error:
                        # Ctrl-C is held, except while a fork waits for its source.
                        mounting.undo()
                        if mounting.tries_again(error):
                            continue
                        raise
                session = Session(Entry(mounting.slot, mounting.slot.load()))
                session.warnings += mounting.warnings + warnings
                return session
            if way is not None:
                return way


def serve(registry: Registry, order: Order, on_ready: OnReady) -> None:
    """Be the view's daemon, until it is unmounted. `on_ready` is given the warnings too."""
    from cowfs.service import startup, verbs

    served = False

    def ready(serving: "Serving") -> None:
        nonlocal served
        served = True
        if interrupts.pending():
            # It came before the daemon took over the signal, and means the same as one after.
            serving.signalled.ring()
        status = verbs.status(serving.workspace, serving.view, serving.mount.watching)
        on_ready(status, mounting.warnings + serving.warnings())

    with interrupts.held(), wire.os_errors_translated():
        mounting = _Mounting(registry, order)
        with stuck.watch(registry):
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
                if not (record := mounting.slot.load()).has_daemon:
                    raise UsageError(
                        f"a {record.mode} view has no daemon to run in the foreground",
                        hint=record.fallback_reason or "leave out --foreground",
                    )
                mounting.fill()
                startup.serve(mounting.slot, ready)
            except (Error, KeyboardInterrupt):
                if not served:
                    mounting.undo()
                raise
        attendance.current.completed("unmount")


class _Mounting:
    def __init__(
        self, registry: Registry, order: Order, extra: Layer | None = None, tether: str = ""
    ) -> None:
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
        self._source: Entry | None = None
        self._origin = ""
        self._asked = settings.given(order, registry) | (extra or {})
        self._tether = tether
        self._obstacle: UnavailableError | None = None
        self.warnings: list[str] = []
        self.slot: Slot = registry.slot(order.project, order.name)

    def reach(self) -> Session | ViewLock | None:
        """The view if it serves; else its lock, with all set for a daemon; None after a race."""
        order = self._order
        dropping.sweep(self._registry, order.project)
        existing = self.slot.find()
        if existing is not None and existing.state == "forking":
            self._outwait_fork(existing)
            return None
        if existing is not None and order.from_:
            raise UsageError(
                f"view {order.name} exists already, and --from makes a new one",
                hint="choose another --name, or leave out --from to resume it",
            )
        chosen = self._choose(existing)
        self.warnings = list(chosen.warnings)
        if existing is not None:
            return self._resume(Session(Entry(self.slot, existing)), chosen)
        sweep_settled(self._registry, order.project)
        self._check_rivals(chosen)
        return self._create(chosen)

    def fill(self) -> None:
        """Make a fork's store, after `reach` gave its lock. Other views make their own."""
        if self._source is not None:
            self.warnings += forking.fill(self.slot, self._source, self._origin)

    def open_here(self) -> list[str]:
        """Make or recover a view that has no daemon, after `reach` gave its lock."""
        self.fill()
        with (
            claim.share(self._order.project),
            closing(stores.open_workspace(self.slot, becomes="mounted")) as workspace,
        ):
            self.slot.update(state="mounted")
            return workspace.warnings(in_place=False, for_command=bool(self._tether))

    def tries_again(self, error: BaseException) -> bool:
        """A container can have every part and still forbid the mount. `auto` falls back then."""
        is_first = self._before is None and self._obstacle is None
        if is_first and isinstance(error, UnavailableError) and not self._order.in_place:
            self._obstacle = error
            return True
        return False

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

    def _choose(self, existing: Record | None) -> settings.Settings:
        project, asked = self._order.project, self._asked
        self._source = None
        if existing is None:
            # First, since clearing a dead view from there would let the command into the project.
            inside.refuse_if_covered(project)
            mountpoints.clear_if_dead(project)
            self._check_project()
        written = layers.written(self._registry, project, self.slot.directory)
        if existing is None:
            asked, origin = settings.settle_origin(self._order.name, written, asked)
            if origin is not None:
                self._origin = str(origin.value)
                self._source = self._find_source(origin)
                wanted = (written.settings | self._asked)["mode"]
                asked = asked | {"mode": settings.mode_of_fork(self._source.record, wanted, asked)}
        source = self._source.record if self._source else None
        chosen = settings.choose(existing, written, asked, source, self._obstacle)
        if chosen.mode in SCANNING:
            self._check_scanning(chosen, existing)
            self._check_rules(chosen)
        return chosen

    def _check_scanning(self, chosen: settings.Settings, existing: Record | None) -> None:
        order, reason = self._order, chosen.adjustable["fallback_reason"]
        if chosen.mode == "git":
            if order.mountpoint not in (None, order.project):
                raise UsageError("a git view is the project itself, so give no mountpoint")
            self._wanted = order.project
        elif order.in_place and reason:
            raise UnavailableError(reason, hint="`--mode git` works in the project without a mount")
        elif order.in_place:
            raise UsageError("a copy cannot lie on the project's own path", hint="use --mode git")
        elif existing is not None and self._wanted not in (None, existing.mountpoint):
            raise UsageError(f"the working copy of view {order.name} is {existing.mountpoint}")

    def _check_rules(self, chosen: settings.Settings) -> None:
        """It is the mount that enforces them, on all but the API's own file tools."""
        layer = chosen.adjustable["settings"]
        if stores.rules_in(self._order.project, layer) == stores.rules_in(self._order.project, {}):
            return
        text = f"a {chosen.mode} view has no mount to enforce the rules inside the project"
        if layer["unenforced"].value != "warn":
            way = "use --mode through or private"
            if chosen.adjustable["fallback_reason"]:
                way = "`cowfs doctor` says what a mount lacks here"
            raise UnavailableError(text, hint=f"{way}; COWFS_UNENFORCED=warn goes on without")
        chosen.warnings.append(text)

    def _find_source(self, origin: Setting) -> Entry:
        try:
            return forking.find_source(self._registry, self._order.project, self._origin)
        except UsageError as error:
            if origin.source == "flag":
                raise
            name = self._origin.partition("@")[0]
            raise type(error)(
                f"{origin.origin} starts new views from {name}, but {error.message}",
                hint=f"`cowfs mount --name {name}` makes it; --no-from starts from the project"
                if isinstance(error, UnknownViewError)
                else error.hint,
            ) from None

    def _outwait_fork(self, record: Record) -> None:
        """The name is taken until that fork is finished, or found to have been killed."""
        with suppress(UnknownViewError), closing(Session(Entry(self.slot, record))) as session:
            if isinstance(way := session.reach(), ViewLock):
                with way, claim.share(record.project):
                    if session.record.state == "forking":
                        dropping.erase(Entry(self.slot, session.record))

    def _create(self, chosen: settings.Settings) -> ViewLock | None:
        order, registry, slot = self._order, self._registry, self.slot
        mountpoint = self._wanted or registry.default_mountpoint(slot)
        for path in (order.project, mountpoint):
            mountpoints.clear_if_dead(path)
        inode = self._check_project()
        self._check_mountpoint(mountpoint)
        self._before = None
        with ExitStack() as failure:
            with registry.changing():
                if slot.find() is not None:
                    return None
                self._check_rivals(chosen)
                record = Record(
                    name=order.name,
                    project=order.project,
                    project_inode=inode,
                    store="",
                    mountpoint=mountpoint,
                    state="new" if self._source is None else "forking",
                    made_directories=mountpoints.missing_directories(mountpoint),
                    requested_mode=chosen.requested_mode,
                    mode=chosen.mode,
                    durability=chosen.durability,
                    tether=self._tether,
                    **chosen.adjustable,
                )
                record = stores.place(registry, Entry(slot, record), self._source)
                os.makedirs(slot.directory, 0o700, exist_ok=True)
                try:
                    lock = ViewLock.acquire(slot.directory, wait=True)
                except FileNotFoundError:
                    return None
                if lock is None:
                    return None
                # These run once the registry is free again, since erasing locks it too.
                failure.enter_context(lock)
                failure.callback(dropping.erase, Entry(slot, record))
                slot.save(record)
                stores.make_shared(record)
                mountpoints.make(mountpoint)
            failure.pop_all()
        return lock

    def _resume(self, session: Session, chosen: settings.Settings) -> Session | ViewLock | None:
        way = session.reach()
        record = session.record
        if record.state == "forking":
            way.close()
            return None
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
            changed = settings.changes(record, chosen.adjustable["settings"])
            refused, provider = [key for key in changed if key in self._asked], self._order.provider
            if provider not in (None, "auto", record.provider):
                refused.append("provider")
            if refused:
                raise UsageError(
                    f"view {record.name} is already mounted, with another {' and '.join(refused)}",
                    hint="`cowfs unmount` it first",
                )
            session.warnings += chosen.warnings + settings.postponed(changed)
            if not record.in_place:
                stores.require_project(record)
            return session
        self._before = record
        try:
            for path in (record.mountpoint, mountpoint):
                mountpoints.clear_if_dead(path)
            stores.require_project(record)
            self._check_project()
            if record.has_daemon:
                self._check_mountpoint(mountpoint)
            made = (*record.made_directories, *mountpoints.missing_directories(mountpoint))
            self.slot.update(
                mountpoint=mountpoint,
                made_directories=tuple(dict.fromkeys(made)),
                tether=self._tether,
                **chosen.adjustable,
            )
            mountpoints.make(mountpoint)
        except BaseException:
            with way:
                self.undo()
            raise
        return way

    def _check_project(self) -> int:
        project, registry = self._order.project, self._registry
        if mount := mountpoints.mount_holding(project):
            views = (entry.record for entry in registry.read().entries)
            if any(view.in_place and view.project == mount for view in views):
                raise UsageError(
                    f"{project} is inside the view mounted in place on {mount}, "
                    "which hides the project from every other view",
                    hint=f"run `cowfs -C {mount} unmount` first",
                )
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
        if any(holds(own, project) for own in (registry.views, registry.projects, registry.mounts)):
            raise UsageError(f"{project} belongs to cowfs's state, and cannot be a project")
        return status.st_ino

    def _check_mountpoint(self, mountpoint: str) -> None:
        registry = self._registry
        inside = holds(registry.views, mountpoint) or holds(registry.projects, mountpoint)
        if inside or holds(mountpoint, registry.mounts):
            raise UsageError(
                f"a mount on {mountpoint} would cover cowfs's state", hint="choose another"
            )
        for record in (entry.record for entry in registry.read().entries):
            if record.mode == "copy" and holds(record.mountpoint, mountpoint):
                raise UsageError(
                    f"{record.mountpoint} is the working copy of view {record.name}",
                    hint="choose a mountpoint outside it",
                )
        mountpoints.check(mountpoint, self._order.project)

    def _check_rivals(self, chosen: settings.Settings) -> None:
        """Unmounted views count too: their pending changes are in the project."""
        project = self._order.project
        for entry in self._registry.read().entries if chosen.mode in IMMEDIATE else ():
            rival = entry.record
            overlaps = holds(rival.project, project) or holds(project, rival.project)
            if overlaps and rival.mode in IMMEDIATE and entry.slot.directory != self.slot.directory:
                raise BusyError(
                    f"{rival.project} already has a {rival.mode} view, {rival.name}"
                    + ("" if rival.project == project else f", which overlaps {project}"),
                    hint=f"`cowfs run` made it; settle it with `cowfs --view {rival.name} commit` "
                    "or `abort`, or add `--mode private`"
                    if rival.tether
                    else f"use it with `cowfs mount {rival.project} --name {rival.name}`, "
                    "or drop it first",
                )
