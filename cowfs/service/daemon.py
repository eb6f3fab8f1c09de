"""A view's daemon: it serves the mount, and runs the verbs that clients send."""

import logging
import os
from collections.abc import Callable
from contextlib import suppress

import trio

from cowfs.errors import BusyError, Error
from cowfs.service import control, messages, tether, verbs, wire
from cowfs.service.startup import Serving

_log = logging.getLogger("cowfs")

_FAREWELL_SECONDS = 2
_VACATING_SECONDS = 0.3
_SEALING_DELAY_SECONDS = 1
"""So that sealing does not compete with the next verb of a quick succession."""


def run(serving: Serving) -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    trio.run(Daemon(serving).run)


class Daemon:
    def __init__(self, serving: Serving) -> None:
        self._serving = serving
        self._view = serving.view
        self._workspace = serving.workspace
        self._mount = serving.mount
        self._ended = trio.Event()
        # Verbs, reclaiming and unmounting take turns. The mount's own threads do not wait for it.
        self._turn = trio.Lock()
        self._garbage = trio.Event()
        self._unsealed = trio.Event()
        self._replies: set[trio.CancelScope] = set()
        self._unmounted = False

    async def run(self) -> None:
        """Serve until the mount ends. Work in a thread is never abandoned, so verbs finish."""
        listener = trio.SocketListener(trio.socket.from_stdlib_socket(self._serving.listener))
        async with trio.open_nursery() as nursery:
            nursery.start_soon(trio.serve_listeners, self._converse, [listener])
            nursery.start_soon(self._reclaim)
            nursery.start_soon(self._seal)
            nursery.start_soon(self._obey)
            nursery.start_soon(self._await_end)
            if self._view.record.tether:
                nursery.start_soon(self._outlive_no_holder)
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
        if isinstance(call.request, messages.Progress):
            await client.send(verbs.Reply(self._workspace.engine.progress.stage))
            return
        async with self._turn:
            if self._unmounted or self._ended.is_set():
                # Hanging up before the start tells the client to find the view afresh.
                raise EOFError
            await client.announce_start()
            outcome = await trio.to_thread.run_sync(self._attempt, call)
        if verbs.leaves_garbage(call.request):
            self._garbage.set()
        self._unsealed.set()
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
                return self._perform(call)
        except Error as error:
            return error
        except Exception as error:
            _log.exception("%s failed", call.request)
            return Error(
                f"internal error: {error!r}", hint=f"the traceback is in {self._view.slot.log}"
            )

    def _perform(self, call: verbs.Call) -> verbs.Reply:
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

    async def _obey(self) -> None:
        await trio.lowlevel.wait_readable(self._serving.signalled.descriptor)
        async with self._turn:
            if not self._unmounted:
                call = verbs.Call(messages.Unmount(force=True), os.getpid())
                outcome = await trio.to_thread.run_sync(self._attempt, call)
                if isinstance(outcome, Error):
                    _log.error("cannot unmount: %s", outcome)
        self._ended.set()

    async def _outlive_no_holder(self) -> None:
        if (holder := tether.holder(self._view.record)) is not None:
            try:
                await trio.lowlevel.wait_readable(holder)
            finally:
                os.close(holder)
        while not self._unmounted:
            await trio.sleep(_VACATING_SECONDS)
            async with self._turn:
                if not self._unmounted:
                    await trio.to_thread.run_sync(self._unmount_if_vacant)
        self._ended.set()

    def _unmount_if_vacant(self) -> None:
        with suppress(Error):
            self._mount.unmount()
            self._unmounted = True
            # The holder's command had a mount of its own, and may not be quite dead.
            self._mount.write_back()

    async def _await_end(self) -> None:
        await trio.lowlevel.wait_readable(self._serving.ended.descriptor)
        self._ended.set()

    async def _reclaim(self) -> None:
        while True:
            self._garbage = trio.Event()
            await self._work_off(self._workspace.reclaim)
            await self._garbage.wait()

    async def _seal(self) -> None:
        while True:
            await self._unsealed.wait()
            while self._unsealed.is_set():
                self._unsealed = trio.Event()
                await trio.sleep(_SEALING_DELAY_SECONDS)
            await self._work_off(self._workspace.seal)

    async def _work_off(self, step: Callable[[], bool]) -> None:
        try:
            more = True
            while more:
                async with self._turn:
                    more = await trio.to_thread.run_sync(step)
        except (OSError, Error) as error:
            _log.warning(
                "%s failed, and is tried again after the next verb: %s", step.__name__, error
            )
        except Exception:
            _log.exception("%s failed", step.__name__)
