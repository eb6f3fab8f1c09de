"""Which command a request comes from.

Reading `/proc/PID/cmdline` takes that process's mmap lock, and `/proc/PID/stat` its exec lock.
Either may be held by a thread that waits for the mount. So a handler reads only `comm`, which needs
neither, and leaves the rest to another thread, for which it does not wait long.
"""

import os
import sys
import threading
import time
from dataclasses import dataclass
from queue import Empty, SimpleQueue

from cowfs.engine.log import LONGEST_COMMAND, Command

_MOST_KNOWN = 16
_MOST_READERS = 4
_PATIENCE_SECONDS = 0.5
_TRUST_SECONDS = 2
"""An exec shows as a new name. One that keeps the name is noticed only after this long."""
_NAME_SIZE = 64


@dataclass(slots=True)
class _Thread:
    comm: int
    """The descriptor stays with this thread, and fails once another has its id."""
    name: bytes = b""
    command: Command | None = None
    trusted_until: float = 0


class Commands:
    """Used under the engine's lock. A thread that was seen lately costs one system call."""

    def __init__(self) -> None:
        self._known: dict[int, _Thread] = {}
        self._readers: list[threading.Thread] = []

    def of(self, thread_id: int) -> Command | None:
        """None for the kernel's own write-back, and for a process that /proc does not show."""
        if thread_id <= 0:
            return None
        thread = self._known.get(thread_id)
        if thread is not None:
            try:
                return self._current(thread_id, thread)
            except OSError:
                self._forget(thread_id)
        if len(self._known) >= _MOST_KNOWN:
            self._forget(next(iter(self._known)))
        try:
            thread = _Thread(os.open(f"/proc/{thread_id}/comm", os.O_RDONLY))
            self._known[thread_id] = thread
            return self._current(thread_id, thread)
        except OSError:
            return None

    def close(self) -> None:
        for thread_id in list(self._known):
            self._forget(thread_id)

    def _forget(self, thread_id: int) -> None:
        os.close(self._known.pop(thread_id).comm)

    def _current(self, thread_id: int, thread: _Thread) -> Command | None:
        name = os.pread(thread.comm, _NAME_SIZE, 0)
        if name != thread.name or time.monotonic() > thread.trusted_until:
            thread.command = self._ask(thread_id) or Command(thread_id, name.removesuffix(b"\n"))
            thread.name, thread.trusted_until = name, time.monotonic() + _TRUST_SECONDS
        return thread.command

    def _ask(self, thread_id: int) -> Command | None:
        self._readers = [reader for reader in self._readers if reader.is_alive()]
        if len(self._readers) >= _MOST_READERS:
            return None
        answer: SimpleQueue[Command | None] = SimpleQueue()
        reader = threading.Thread(
            target=lambda: answer.put(_read(thread_id)), name="cmdline", daemon=True
        )
        try:
            reader.start()
            return answer.get(timeout=_PATIENCE_SECONDS)
        except Empty:
            self._readers.append(reader)
        except RuntimeError:
            pass  # No thread can be had, which is no reason to fail the mutation.
        return None


def own(pid: int) -> Command | None:
    """For a view that is not mounted, where every mutation is this process's."""
    if pid != os.getpid():
        return None
    return Command(pid, b"\0".join(map(os.fsencode, sys.orig_argv)))


def _read(thread_id: int) -> Command | None:
    try:
        with open(f"/proc/{thread_id}/cmdline", "rb", buffering=0) as file:
            line = file.read(LONGEST_COMMAND + 2).rstrip(b"\0")
        with open(f"/proc/{thread_id}/status", "rb", buffering=0) as file:
            pid = int(file.read(1024).partition(b"\nTgid:")[2].partition(b"\n")[0])
    except (OSError, ValueError):
        return None
    return Command(pid, line) if line else None
