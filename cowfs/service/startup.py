"""Becoming a view's daemon: from a new process to a mount that serves, and its end.

Whoever mounts waits for all that comes before the report of readiness. The mount's own threads
need neither trio nor the verbs, so those load afterwards; a client's request waits in the socket.
"""

import gc
import json
import signal
import socket
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from importlib import import_module

import msgspec

from cowfs.errors import Error
from cowfs.review.workspace import Workspace
from cowfs.service import claim, process, providers, stores, stuck, wire
from cowfs.service.registry import Entry, Slot
from cowfs.service.system import channel, mounts, processes

_YOUNG_OBJECTS = 2000
"""Between two collections. A command, which this process may have been, allows far more."""


class Bell:
    """Rung by a thread or a signal handler, and heard by a loop that may start only later."""

    def __init__(self) -> None:
        self._ear, self._rope = socket.socketpair()
        self._rope.setblocking(False)
        self.descriptor = self._ear.fileno()

    def ring(self, *_: object) -> None:
        with suppress(BlockingIOError):
            self._rope.send(b"!")

    def close(self) -> None:
        self._rope.close()
        self._ear.close()


class Serving(msgspec.Struct, frozen=True):
    """A mounted view. `ended` rings when its connection has ended, `signalled` on a signal."""

    view: Entry
    workspace: Workspace
    mount: providers.Mount
    listener: socket.socket
    ended: Bell
    signalled: Bell

    def warnings(self) -> list[str]:
        record = self.view.record
        return self.workspace.warnings(in_place=record.in_place, for_command=bool(record.tether))


def serve(slot: Slot, on_ready: Callable[[Serving], None]) -> None:
    """Turn this process into the view's daemon. The caller holds the view's lock."""
    gc.set_threshold(_YOUNG_OBJECTS)
    with wire.os_errors_translated(), ExitStack() as stack:
        record = slot.load()
        attach = providers.load(record.provider)
        process.prepare(record)
        stuck.sign(slot)
        ended, signalled = (stack.enter_context(closing(Bell())) for _ in range(2))
        stack.enter_context(_ringing_on_signals(signalled))
        if record.mode == "through":
            stack.enter_context(claim.claim(record.project))
        stack.enter_context((claim.cover if record.in_place else claim.share)(record.project))
        workspace = stack.enter_context(closing(stores.open_workspace(slot, becomes="mounted")))
        record = slot.update(state="mounted")
        with channel.listening(slot.directory) as listener:
            mount = attach(workspace.engine, record.mountpoint, ended.ring)
            stack.callback(mount.close)
            try:
                serving = Serving(Entry(slot, record), workspace, mount, listener, ended, signalled)
                on_ready(serving)
                import_module("cowfs.service.daemon").run(serving)
            except BaseException:
                with suppress(Error, OSError):
                    mount.unmount(force=True)
                raise
        # A mount that is still there has only lost its connection. That counts as a crash, so
        # the next verb brings it back.
        if record.mountpoint not in mounts.mountpoints():
            slot.update(state="unmounted")


@contextmanager
def _ringing_on_signals(bell: Bell) -> Iterator[None]:
    with ExitStack() as stack:
        for number in signal.Signals:
            # `nohup` arranges that hangups are ignored.
            hangs_up = number.name == "SIGHUP" and signal.getsignal(number) != signal.SIG_IGN
            if hangs_up or number in (signal.SIGTERM, signal.SIGINT):
                stack.callback(signal.signal, number, signal.signal(number, bell.ring))
        yield


def main(directory: str, lock: int, line: int) -> int:
    """The process that `launch` starts. It waits for its cue on `line`, and answers there."""
    slot = Slot(directory)
    with processes.settle_in(lock, line) as starter:

        def tell(message: object) -> None:
            # Whoever started us may have been interrupted since.
            with suppress(OSError), starter:
                starter.sendall(json.dumps(message).encode())
                starter.shutdown(socket.SHUT_WR)  # On Windows, a venv's launcher holds it too.

        try:
            record = slot.load()
            stores.load_engine(record.mode)
            providers.load(record.provider)
            gc.freeze()
            gc.enable()
            if starter.recv(1):
                serve(slot, lambda serving: tell({"warnings": serving.warnings()}))
        except Error as error:
            print(f"error: {error}", file=sys.stderr, flush=True)
            tell(wire.encode_error(error))
            return error.exit_code
        except Exception:
            import traceback

            # Logged before the line closes, which is when the starter reads the log.
            traceback.print_exc()
            return 1
    return 0
