"""Which command a request comes from.

Reading `/proc/PID/cmdline` takes that process's mmap lock, and `/proc/PID/stat` its exec lock.
Either may be held by a thread that waits for the mount. So a handler reads only `comm`, which needs
neither, and leaves the rest to another thread, for which it does not wait long.
"""

import os
import threading
import time
from contextlib import suppress
from dataclasses import dataclass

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


@dataclass(slots=True)
class _Reading:
    pid: int
    """The thread's id, until its process's has been read."""
    line: bytes = b""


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
        if name == thread.name and time.monotonic() < thread.trusted_until:
            return thread.command
        if sibling := self._sibling(thread_id, name):
            thread.command, thread.trusted_until = sibling.command, sibling.trusted_until
        else:
            read = self._ask(thread_id)
            if read.line or name != thread.name:
                thread.command = Command(read.pid, read.line or name.removesuffix(b"\n"))
            thread.trusted_until = time.monotonic() + _TRUST_SECONDS
        thread.name = name
        return thread.command

    def _sibling(self, thread_id: int, name: bytes) -> _Thread | None:
        """Another thread of the same process, whose answer is still good."""
        now = time.monotonic()
        for other in self._known.values():
            command = other.command if other.name == name and now < other.trusted_until else None
            if command is None or command.pid == thread_id:
                continue
            if os.access(f"/proc/{command.pid}/task/{thread_id}", os.F_OK):
                return other
        return None

    def _ask(self, thread_id: int) -> _Reading:
        """As much as another thread can read in a short time."""
        reading = _Reading(thread_id)
        self._readers = [reader for reader in self._readers if reader.is_alive()]
        if len(self._readers) < _MOST_READERS:
            reader = threading.Thread(target=_read, args=[reading], name="cmdline", daemon=True)
            # That no thread can be had is no reason to fail the mutation.
            with suppress(RuntimeError):
                reader.start()
                reader.join(_PATIENCE_SECONDS)
                self._readers.append(reader)
        return reading


def _read(reading: _Reading) -> None:
    directory = f"/proc/{reading.pid}"
    with suppress(OSError, ValueError):
        with open(f"{directory}/status", "rb", buffering=0) as file:
            reading.pid = int(file.read(1024).partition(b"\nTgid:")[2].partition(b"\n")[0])
        with open(f"{directory}/cmdline", "rb", buffering=0) as file:
            reading.line = file.read(LONGEST_COMMAND + 2).rstrip(b"\0")
