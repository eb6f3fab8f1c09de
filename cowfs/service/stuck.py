"""Freeing a killed daemon that cannot exit.

A thread that is telling the kernel of a stale cache may wait, deaf to signals, for a lock held by a
request that the dead daemon will never answer. That thread keeps every descriptor open: the socket
still accepts, the locks stay held, and the mount hangs. Aborting the connection ends the wait.
"""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress

from cowfs.errors import Error
from cowfs.service.registry import Entry, Registry, Slot
from cowfs.service.system import mounts, processes

_LOOK_SECONDS = 0.25
_SIGNATURE_SIZE = 40


def sign(slot: Slot) -> None:
    """Record that this process is the view's daemon. Overwriting in place needs no free space."""
    with suppress(OSError):
        own = processes.signature(os.getpid()).encode()
        with open(os.open(slot.pid_file, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
            file.write(own.ljust(_SIGNATURE_SIZE))


def daemon_of(slot: Slot) -> int | None:
    """The pid of the view's daemon, if that is stuck."""
    with suppress(OSError, ValueError), open(slot.pid_file, "rb") as file:
        signed = file.read().strip()
        pid = int(signed.partition(b" ")[0])
        if processes.is_stuck(pid) and processes.signature(pid).encode() == signed:
            return pid
    return None


def free(view: Entry) -> None:
    """Abort the connection of the view's daemon, if that is stuck.

    What remains is an ordinary dead mount, which recovery clears. Detaching it here would leave the
    processes inside, perhaps this one, unable to tell where they are.
    """
    with suppress(OSError):
        # A stuck daemon has the view's lock, so the mount is no successor's.
        mounts.abort_connection(view.record.mountpoint, lambda: daemon_of(view.slot))


def free_all(registry: Registry) -> None:
    """Any of them may hold a path that the caller is about to resolve, or a publish lock."""
    with suppress(Error, OSError):
        for view in registry.read().entries:
            if daemon_of(view.slot):
                free(view)


class Lookout:
    """Looks from another thread while one is inside it, and may come to wait in the kernel.

    Starting that thread costs more than most requests, so it lingers for one interval.
    """

    def __init__(self, registry: Registry, also: Callable[[], None] | None = None) -> None:
        self._registry = registry
        self._also = also
        self._reset()

    def _reset(self) -> None:
        self._changing = threading.Lock()
        self._inside = 0
        self._thread: threading.Thread | None = None
        self._dismissed = threading.Event()
        self._owner = os.getpid()

    def __enter__(self) -> None:
        if self._owner != os.getpid():
            self._reset()  # A fork has none of the threads.
        with self._changing:
            if self._thread is None:
                self._dismissed = dismissed = threading.Event()
                thread = threading.Thread(
                    target=self._look, args=[dismissed], name="cowfs-watch", daemon=True
                )
                # None can start while Python exits, and an `atexit` function may still unmount.
                with suppress(RuntimeError):
                    thread.start()
                    self._thread = thread
            self._inside += 1

    def __exit__(self, *_: object) -> None:
        with self._changing:
            self._inside -= 1

    def close(self) -> None:
        """End the thread now, unless it is needed."""
        if self._owner != os.getpid():
            return
        with self._changing:
            if self._inside or (thread := self._thread) is None:
                return
            self._thread = None
            self._dismissed.set()
        thread.join()

    def _look(self, dismissed: threading.Event) -> None:
        while not dismissed.wait(_LOOK_SECONDS):
            with self._changing:
                if dismissed.is_set():
                    return
                if not self._inside:
                    self._thread = None
                    return
            free_all(self._registry)
            if self._also is not None:
                self._also()


@contextmanager
def watch(registry: Registry) -> Iterator[None]:
    lookout = Lookout(registry)
    with closing(lookout), lookout:
        yield
