"""A view's daemon: it serves the mount, and runs the verbs that clients send."""

import logging
import os
from contextlib import suppress

import trio

from cowfs.errors import BusyError, Error
from cowfs.service import control, messages, tether, verbs, wire
from cowfs.service.chores import Chore, Turn
from cowfs.service.startup import Serving

_log = logging.getLogger("cowfs")

_VACATING_SECONDS = 0.3
_CROWDED_SECONDS = 0.1


def run(serving: Serving) -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    trio.run(_run, serving)


async def _run(serving: Serving) -> None:
    await Daemon(serving).run()


class Daemon:
    """Its async methods run in trio, and the others in threads."""

    def __init__(self, serving: Serving) -> None:
        self._serving = serving
        self._view = serving.view
        self._workspace = workspace = serving.workspace
        self._mount = serving.mount
        self._clients = control.Clients(self._answer)
        # Verbs, chores and unmounting take turns. The mount's own threads do not wait for it.
        self._turn = Turn()
        self._reclaiming = Chore(workspace.reclaim, self._turn, lull=0.1, patience=1)
        self._sealing = Chore(workspace.seal, self._turn, lull=1)
        self._is_ending = self._unmounted = False

    async def run(self) -> None:
        """Serve until the mount ends. Work in a thread is never abandoned, so verbs finish."""
        self._reclaiming.request()
        try:
            async with trio.open_nursery() as nursery:
                for task in (self._listen, self._reclaiming.run, self._sealing.run, self._obey):
                    nursery.start_soon(task)
                if self._view.record.tether:
                    nursery.start_soon(self._outlive_no_holder)
                await trio.lowlevel.wait_readable(self._serving.ended.descriptor)
                self._is_ending = True
                nursery.cancel_scope.cancel()
        finally:
            self._is_ending = True
            with self._turn:
                pass  # The verb at work was the last.
            self._clients.dismiss()

    async def _listen(self) -> None:
        listener = self._serving.listener
        listener.setblocking(False)
        while True:
            await trio.lowlevel.wait_readable(listener)
            try:
                self._clients.admit(listener.accept()[0])
            except (BlockingIOError, ConnectionError):
                pass
            except OSError as error:
                _log.warning("a client has to wait: %s", error)
                await trio.sleep(_CROWDED_SECONDS)

    def _answer(self, client: control.Client, call: verbs.Call) -> None:
        if isinstance(call.request, messages.Requests):
            client.send(verbs.Reply(self._mount.requests))
            return
        if isinstance(call.request, messages.Progress):
            client.send(verbs.Reply(self._workspace.engine.progress.stage))
            return
        with self._turn:
            if self._unmounted or self._is_ending:
                # Hanging up before the start tells the client to find the view afresh.
                raise EOFError
            client.announce_start()
            outcome = self._attempt(call)
        try:
            client.send(outcome)
        finally:
            # Only now, since this may wake another thread.
            if verbs.leaves_garbage(call.request):
                self._reclaiming.request()
            self._sealing.request()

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
        with self._mount.settled():
            return verbs.perform(self._workspace, self._view, call, self._mount.watching)

    def _unmount(self, *, force: bool) -> None:
        try:
            self._mount.unmount()
        except BusyError:
            if not force:
                raise
            self._mount.unmount(force=True)
        self._unmounted = True
        self._serving.ended.ring()

    async def _obey(self) -> None:
        await trio.lowlevel.wait_readable(self._serving.signalled.descriptor)
        await trio.to_thread.run_sync(self._unmount_anyhow)
        self._serving.ended.ring()

    def _unmount_anyhow(self) -> None:
        with self._turn:
            if not self._unmounted:
                outcome = self._attempt(verbs.Call(messages.Unmount(force=True), os.getpid()))
                if isinstance(outcome, Error):
                    _log.error("cannot unmount: %s", outcome)

    async def _outlive_no_holder(self) -> None:
        if (holder := tether.holder(self._view.record)) is not None:
            try:
                await trio.lowlevel.wait_readable(holder.fileno())
            finally:
                holder.close()
        while not self._unmounted:
            await trio.sleep(_VACATING_SECONDS)
            await trio.to_thread.run_sync(self._unmount_if_vacant)

    def _unmount_if_vacant(self) -> None:
        with self._turn, suppress(Error):
            if not self._unmounted:
                self._unmount(force=False)
                # The holder's command had a mount of its own, and may not be quite dead.
                self._mount.write_back()
