"""Running verbs on one view, whether it is mounted, unmounted or crashed."""

import os
import threading
import time
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from typing import TYPE_CHECKING, Any

import msgspec

from cowfs.errors import BusyError, Error
from cowfs.results import Change
from cowfs.service import (
    attendance,
    claim,
    interrupts,
    messages,
    mountpoints,
    stores,
    stuck,
    wire,
    withdrawal,
)
from cowfs.service.connection import Connection, DisconnectedError, Sink
from cowfs.service.locations import stepping_out
from cowfs.service.lock import ViewLock
from cowfs.service.registry import Entry, Record, Slot
from cowfs.service.system import mounts, processes

if TYPE_CHECKING:
    from cowfs.engine.progress import Progress, Stage
    from cowfs.review.workspace import Workspace

_ATTEMPTS = 8
_POLL_SECONDS = 0.02
_STUCK_SECONDS = 10
_OCCUPANTS_NAMED = 8


class Session:
    """One lasting connection to the view's daemon, made anew when that daemon has gone."""

    def __init__(self, view: Entry) -> None:
        self.slot: Slot = view.slot
        self.record = view.record
        self.registry = view.slot.registry()
        self.warnings: list[str] = []
        self._connection: Connection | None = None
        self._progress_here: Progress | None = None
        self._turn = threading.RLock()
        self._lookout = stuck.Lookout(self.registry, _weakly(self._hang_up_on_stuck_daemon))
        self._flusher = mounts.Flusher(self.record.mountpoint)

    def call(
        self, request: messages.AnyRequest, payload: bytes = b"", sink: Sink | None = None
    ) -> Any:
        """The request's result, as plain lists and dicts. Its payload goes to `sink`."""
        sink = sink and _answering(sink)
        with withdrawal.taking(self._turn), attendance.current.waiting(self.stage), self.watch():
            for _ in range(_ATTEMPTS):
                with wire.os_errors_translated():
                    way = self.reach()
                try:
                    if isinstance(way, Connection):
                        return self._ask(way, request, payload, sink)
                    with way:
                        with interrupts.held():
                            restarted = self._recover(way)
                        if not restarted:
                            return self._run_here(request, payload, sink)
                except DisconnectedError as lost:
                    # Part of a payload may have reached the sink, and cannot be taken back.
                    if lost.started and (sink is not None or not request.repeatable):
                        break
            raise self._died()

    def daemon(self) -> Connection | None:
        """The connection, which is another for each daemon. None if the view is unmounted."""
        with self._turn:
            known = self._connection
            if known is None or not known.is_alive():
                self.call(messages.Progress())
            return self._connection

    def current_record(self) -> Record:
        """Nobody can change it while a daemon has the view's lock."""
        with self._turn:
            known = self._connection
            return self.record if known is not None and known.is_alive() else self.slot.load()

    def announce(self, changes: Sequence[Change], *, taken_back: bool = False) -> None:
        """After a verb that changed the view behind the kernel's back, make the calls through the
        mount that the daemon cannot make."""
        if self._connection is None or not changes:
            return
        from cowfs.service.announcing import announce

        with self.watch():
            moved = (each for each in changes if each.old_path and each.type == "directory")
            self.revisit(path for each in moved for path in (each.old_path, each.path) if path)
            announce(self.record.mountpoint, changes, taken_back=taken_back)

    def revisit(self, paths: Iterable[str]) -> None:
        """The kernel learns a moved directory's name only from a lookup, which the daemon cannot
        make. Until then `getcwd` inside it gives the former name."""
        for path in paths if self._connection is not None else ():
            with suppress(OSError):
                os.lstat(os.path.join(self.record.mountpoint, path))

    def stage(self) -> "Stage | None":
        """How far the view's verb has come. For another thread than the one that waits for it."""
        from cowfs.engine.progress import Stage

        if (progress := self._progress_here) is not None:
            return progress.stage
        with suppress(Error, OSError, DisconnectedError):
            if (daemon := Connection.open(self.slot.directory)) is not None:
                with closing(daemon):
                    stage = daemon.call(messages.Progress())
                return None if stage is None else msgspec.convert(stage, Stage)
        return None

    @contextmanager
    def opened(self) -> Iterator["Workspace"]:
        """The view, in this process. The caller holds its lock."""
        with interrupts.held(), closing(stores.open_workspace(self.slot)) as workspace:
            workspace.engine.log.identify = processes.command_line
            self._progress_here = workspace.engine.progress
            try:
                interrupts.admit()  # The last moment at which the verb can be left undone.
                yield workspace
            finally:
                self._progress_here = None

    def unmount(self, *, force: bool = False) -> None:
        whole = attendance.whole("unmount")
        with self._turn, whole, wire.os_errors_translated(), self.stop(force=force):
            self._lookout.close()
            self.record = self.slot.load()
            if self.record.state == "mounted":
                self.record = self.slot.update(state="unmounted")

    def stop(self, *, force: bool) -> ViewLock:
        """End the daemon, or clear what a dead one left, and return the view's lock."""
        with self._turn, self.watch(), stepping_out(self.record.mountpoint, self.record.project):
            for _ in range(_ATTEMPTS):
                way = self.reach()
                if isinstance(way, ViewLock):
                    try:
                        mountpoints.clear_if_dead(self.record.mountpoint)
                    except BaseException:
                        way.close()
                        raise
                    return way
                try:
                    mounts.flush(self.record.mountpoint)
                    self._delegate(way, messages.Unmount(force))
                except DisconnectedError:
                    continue
                except BusyError:
                    raise self._busy() from None
                self.close()
                way.wait_for_exit()
            raise self._died()

    def reach(self) -> Connection | ViewLock:
        """A connection to the daemon, or else the view's lock, which the caller must close.

        It polls: the lock's holder may be a daemon that is only starting, and will never let go.
        """
        known = self._connection
        if known is not None and known.usable:
            return known  # Should its daemon be stuck, the lookout hangs up.
        self.close()
        while True:
            self._outwait_stuck_daemon()
            way: Connection | ViewLock | None = Connection.open(self.slot.directory)
            try:
                way = way or ViewLock.acquire(self.slot.directory)
            except FileNotFoundError:
                raise self.slot.dropped() from None
            if way is not None:
                break
            with interrupts.allowed():
                time.sleep(_POLL_SECONDS)
        try:
            self.record = self.slot.load()
        except BaseException:
            way.close()
            raise
        if isinstance(way, Connection):
            self._connection, self._flusher = way, mounts.Flusher(self.record.mountpoint)
        return way

    def watch(self) -> AbstractContextManager[None]:
        """For as long as this thread may wait for a daemon, a mount or a lock."""
        return self._lookout

    def close(self) -> None:
        with self._turn:
            if self._connection is not None:
                self._connection.close()
                self._connection = None
            self._lookout.close()

    def _hang_up_on_stuck_daemon(self) -> None:
        connection = self._connection
        if connection is not None and stuck.daemon_of(self.slot) == connection.pid:
            connection.hang_up()

    def _outwait_stuck_daemon(self) -> None:
        deadline = time.monotonic() + _STUCK_SECONDS
        while pid := stuck.daemon_of(self.slot):
            if time.monotonic() > deadline:
                raise BusyError(
                    f"the view's daemon, pid {pid}, was killed but cannot exit",
                    hint="write 1 to its connection's `abort` file in /sys/fs/fuse/connections, "
                    "where a filesystem of type fusectl has to be mounted",
                )
            stuck.free(Entry(self.slot, self.slot.load()))
            time.sleep(_POLL_SECONDS)

    def _ask(
        self, daemon: Connection, request: messages.AnyRequest, payload: bytes, sink: Sink | None
    ) -> Any:
        with wire.os_errors_translated():
            if not self.record.in_place:
                stores.require_project(self.record)
            if request.flushes:
                self._flusher.flush()
        return self._delegate(daemon, request, payload, sink)

    def _delegate(
        self,
        daemon: Connection,
        request: messages.AnyRequest,
        payload: bytes = b"",
        sink: Sink | None = None,
    ) -> Any:
        verb, attendant = _changing_verb(request), attendance.current
        if verb is None:
            return daemon.call(request, payload, sink)
        try:
            result = daemon.call(request, payload, sink, lambda: attendant.delegated(verb))
        except Exception:
            attendant.delegated(None)
            raise
        attendant.completed(verb)
        attendant.delegated(None)
        return result

    def _recover(self, lock: ViewLock) -> bool:
        """Clear what a dead daemon left. True if a new one serves the view now."""
        from cowfs.service.launch import launch

        record = self.record
        if not record.has_daemon:
            return False
        with wire.os_errors_translated():
            if record.state != "mounted":
                mountpoints.clear_if_dead(record.mountpoint)
                return False
            with stepping_out(record.mountpoint, record.project):
                mountpoints.clear_if_dead(record.mountpoint)
                stores.require_project(record)
                try:
                    mountpoints.check(record.mountpoint, record.project)
                    mountpoints.make(record.mountpoint)
                    launch(self.slot, lock)
                except Error as error:
                    # Commit and abort need no mount, and must not be lost along with it.
                    self.warnings.append(f"the view's daemon died and cannot restart: {error}")
                    return False
        self.warnings.append(
            "the view's daemon had died, and was restarted; "
            f"processes inside {record.mountpoint} must enter it again"
        )
        return True

    def _run_here(self, request: messages.AnyRequest, payload: bytes, sink: Sink | None) -> Any:
        from cowfs.service import verbs

        call = verbs.Call(request, os.getpid(), payload)
        verb, attendant = _changing_verb(request), attendance.current
        with (
            interrupts.held(),
            wire.os_errors_translated(),
            claim.share(self.record.project),
            self.opened() as workspace,
        ):
            with attendant.expendable() if _only_reads(request) else nullcontext():
                reply = verbs.perform(workspace, Entry(self.slot, self.record), call)
            if verb is not None:
                attendant.completed(verb)
            try:
                while verbs.leaves_garbage(request) and workspace.reclaim():
                    if interrupts.pending():
                        break
            except (Error, OSError) as error:
                # The verb is done, and must not be reported as failed.
                self.warnings.append(f"some space in the store was not reclaimed: {error}")
        with reply.payload as file:
            file.seek(0)
            while sink is not None and (piece := file.read(wire.CHUNK)):
                sink(piece)
        return msgspec.to_builtins(reply.result)

    def _died(self) -> Error:
        return Error(
            "the view's daemon died while it was working; what it did is all or nothing",
            hint=f"`cowfs status` recovers the view and shows which; see also {self.slot.log}",
        )

    def _busy(self) -> BusyError:
        occupants = processes.occupants(self.record.mountpoint)
        names = [f"{name} (pid {pid})" for pid, name in occupants.items()]
        if len(names) > _OCCUPANTS_NAMED:
            names[_OCCUPANTS_NAMED:] = [f"{len(names) - _OCCUPANTS_NAMED} more"]
        return BusyError(
            f"{self.record.mountpoint} is in use" + (f" by {', '.join(names)}" if names else ""),
            hint="leave the directory and close its files, or detach it with "
            "`cowfs unmount --force`",
        )


def _only_reads(request: messages.AnyRequest) -> bool:
    if isinstance(request, messages.Collect):
        return False  # A query only in that it can be repeated.
    return isinstance(request, messages.Query) or getattr(request, "dry_run", False)


def _changing_verb(request: messages.AnyRequest) -> str | None:
    """A fork is only a step of a mount, which tells of itself."""
    if _only_reads(request) or isinstance(request, messages.Fork):
        return None
    return str(request.__struct_config__.tag)


def _weakly(method: Callable[[], None]) -> Callable[[], None]:
    """A handle that is no longer used must lose its connection at once."""
    reference = weakref.WeakMethod(method)

    def call() -> None:
        if (alive := reference()) is not None:
            alive()

    return call


def _answering(sink: Sink) -> Sink:
    def take(piece: bytes) -> object:
        attendance.current.answering()
        return sink(piece)

    return take
