"""A view's daemon: it serves the mount, and runs the verbs that clients send."""

import json
import logging
import os
import signal
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import ExitStack, closing, suppress
from typing import Any

import trio

from cowfs.errors import BusyError, Error
from cowfs.review.workspace import Workspace
from cowfs.service import control, messages, process, stores, verbs, wire
from cowfs.service.claim import claim
from cowfs.service.registry import Entry, Slot
from cowfs_linux import mounts
from cowfs_linux.mount import Mount

_log = logging.getLogger("cowfs")

_FAREWELL_SECONDS = 2

# Called once the mount serves, with a way to ask the view a question.
OnReady = Callable[[Callable[[messages.AnyRequest], Any]], None]


class Daemon:
    def __init__(self, view: Entry, workspace: Workspace, mount: Mount, ended: trio.Event) -> None:
        self._view = view
        self._workspace = workspace
        self._mount = mount
        self._ended = ended
        # Verbs, reclaiming and unmounting take turns. The mount's own threads do not wait for it.
        self._turn = trio.Lock()
        self._garbage = trio.Event()
        self._replies: set[trio.CancelScope] = set()
        self._unmounted = False

    async def run(self, listener: trio.SocketListener, signals: AsyncIterator[int]) -> None:
        """Serve until the mount ends. Work in a thread is never abandoned, so verbs finish."""
        async with trio.open_nursery() as nursery:
            nursery.start_soon(trio.serve_listeners, self._converse, [listener])
            nursery.start_soon(self._reclaim)
            nursery.start_soon(self._obey, signals)
            await self._ended.wait()
            async with self._turn:
                self._unmounted = True
                for sending in self._replies:
                    sending.deadline = trio.current_time() + _FAREWELL_SECONDS
                nursery.cancel_scope.cancel()

    async def _converse(self, stream: trio.SocketStream) -> None:
        try:
            await control.Client(stream).serve(self._answer)
        except Exception:
            _log.exception("dropping a client")

    async def _answer(self, client: control.Client, call: verbs.Call) -> None:
        if isinstance(call.request, messages.Requests):
            await client.send(verbs.Reply(self._mount.requests))
            return
        async with self._turn:
            if self._unmounted or self._ended.is_set():
                # Hanging up before the start tells the client to find the view afresh.
                raise EOFError
            await client.announce_start()
            outcome = await trio.to_thread.run_sync(self._attempt, call)
        if verbs.leaves_garbage(call.request):
            self._garbage.set()
        # A verb that was done is reported, even if the daemon is about to exit.
        with trio.CancelScope(shield=True) as sending:
            self._replies.add(sending)
            try:
                await client.send(outcome)
            finally:
                self._replies.remove(sending)
        if self._unmounted:
            self._ended.set()

    def _attempt(self, call: verbs.Call) -> verbs.Reply | Error:
        try:
            with wire.os_errors_translated():
                return self.perform(call)
        except Error as error:
            return error
        except Exception as error:
            _log.exception("%s failed", call.request)
            return Error(
                f"internal error: {error!r}", hint=f"the traceback is in {self._view.slot.log}"
            )

    def perform(self, call: verbs.Call) -> verbs.Reply:
        if isinstance(call.request, messages.Unmount):
            self._unmount(force=call.request.force)
            return verbs.Reply()
        self._mount.settle()
        try:
            return verbs.perform(self._workspace, self._view, call, self._mount.watching)
        finally:
            self._mount.settle()

    def _unmount(self, *, force: bool) -> None:
        try:
            self._mount.unmount()
        except BusyError:
            if not force:
                raise
            self._mount.unmount(force=True)
        self._unmounted = True

    async def _obey(self, signals: AsyncIterator[int]) -> None:
        async for _ in signals:
            async with self._turn:
                if not self._unmounted:
                    call = verbs.Call(messages.Unmount(force=True), os.getpid())
                    outcome = await trio.to_thread.run_sync(self._attempt, call)
                    if isinstance(outcome, Error):
                        _log.error("cannot unmount: %s", outcome)
            self._ended.set()

    async def _reclaim(self) -> None:
        while True:
            self._garbage = trio.Event()
            try:
                while await self._reclaim_step():
                    pass
            except Exception:
                _log.exception("reclaiming space failed; trying again after the next verb")
            await self._garbage.wait()

    async def _reclaim_step(self) -> bool:
        async with self._turn:
            return await trio.to_thread.run_sync(self._workspace.reclaim)


def serve(slot: Slot, on_ready: OnReady) -> None:
    """Turn this process into the view's daemon. The caller holds the view's lock."""
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    with wire.os_errors_translated():
        process.prepare(slot.load())
        trio.run(_serve, slot, on_ready)


async def _serve(slot: Slot, on_ready: OnReady) -> None:
    ended = trio.Event()
    token = trio.lowlevel.current_trio_token()

    def on_end() -> None:
        with suppress(trio.RunFinishedError):
            token.run_sync_soon(ended.set)

    with ExitStack() as stack:
        wanted = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)
        heard = [number for number in wanted if not _hangups_ignored(number)]
        signals = stack.enter_context(trio.open_signal_receiver(*heard))
        stack.enter_context(claim(slot.load().project))
        workspace = stack.enter_context(closing(stores.open_workspace(slot)))
        record = slot.update(state="mounted")
        with control.listening(slot.directory) as listener:
            mount = stack.enter_context(closing(Mount(workspace.engine, record.mountpoint, on_end)))
            try:
                daemon = Daemon(Entry(slot, record), workspace, mount, ended)
                on_ready(lambda request: daemon.perform(verbs.Call(request, os.getpid())).result)
                await daemon.run(listener, signals)
            except BaseException:
                with suppress(Error, OSError):
                    mount.unmount(force=True)
                raise
        # A mount that is still there has only lost its connection. That counts as a crash, so
        # the next verb brings it back.
        if record.mountpoint not in mounts.mountpoints():
            slot.update(state="unmounted")


def _hangups_ignored(number: int) -> bool:
    """As `nohup` arranges."""
    return number == signal.SIGHUP and signal.getsignal(number) == signal.SIG_IGN


def main(directory: str, lock: int, report: int) -> int:
    """The process that `launch` starts. It writes one JSON object to `report`."""
    if os.fork():
        os._exit(0)
    for descriptor in (lock, report):
        os.set_inheritable(descriptor, False)
    with open(report, "w") as pipe:

        def tell(message: object) -> None:
            # Whoever started us may have been interrupted since.
            with suppress(BrokenPipeError), pipe:
                json.dump(message, pipe)

        try:
            serve(Slot(directory), lambda _: tell({"ready": True}))
        except Error as error:
            _log.error("%s", error)
            if not pipe.closed:
                tell(wire.encode_error(error))
            return error.exit_code
        except Exception:
            # Logged before the pipe closes, which is when the starter reads the log.
            _log.exception("the daemon failed")
            return 1
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3])))
