"""A command that other threads talk to while it runs, through pipes or a terminal of its own."""

import os
import struct
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress

from cowfs import host
from cowfs.errors import Error, UnavailableError, UsageError
from cowfs.results import TerminalSize
from cowfs.sandbox import readiness
from cowfs.sandbox.attachment import Attachment
from cowfs.sandbox.enclosure import Process
from cowfs.sandbox.outputs import Sink
from cowfs.sandbox.relay import Relay

_LOOK_SECONDS = 0.02
_PIECE = 1 << 16
_END_OF_FILE = b"\x04"

Check = Callable[[], object]
"""Raises to end a wait."""


class Conversation(Attachment):
    def __init__(
        self, sinks: tuple[Sink, Sink], size: TerminalSize | None, *, takes_input: bool
    ) -> None:
        if size is not None and host.SYSTEM == "windows":
            raise UnavailableError("a process cannot have a terminal on Windows")
        super().__init__(sinks=sinks)
        self.begun = threading.Event()
        self.has_started = False
        self._size = size
        self._takes_input = takes_input
        self._process: Process | None = None
        self._keys: int | None = None
        self._writing = threading.Lock()
        """Keeps one write whole."""
        self._using = threading.Lock()
        """Keeps the descriptor open, and is held only briefly."""

    def connect(self, relay: Relay, theirs: ExitStack, *, confined: bool) -> tuple[int, int, int]:
        if self._size is None and not self._takes_input:
            return super().connect(relay, theirs, confined=confined)
        if self._size is None:
            given, self._keys = os.pipe()
            theirs.callback(os.close, given)
            if host.SYSTEM != "windows":
                os.set_blocking(self._keys, False)
            outputs = (self._output(relay, theirs, each) for each in (self.stdout, self.stderr))
            return given, next(outputs), next(outputs)
        self._keys, terminal = os.openpty()
        theirs.callback(os.close, terminal)
        self.terminal = terminal
        self.resize(self._size)
        relay.drain(os.dup(self._keys), self.stdout)
        return terminal, terminal, terminal

    @contextmanager
    def attending(self, process: Process) -> Iterator[None]:
        self._process, self.has_started = process, True
        self.begun.set()
        try:
            yield
        finally:
            # Its monitor may go on to another command, which must get none of these signals.
            with self._using:
                self._process = None

    def write(self, data: bytes, check: Check) -> None:
        pending = memoryview(data)
        while not self._writing.acquire(timeout=_LOOK_SECONDS):
            check()
        try:
            with self._borrowed() as keys:
                while pending:
                    check()
                    pending = pending[self._offer(keys, pending[:_PIECE]) :]
        finally:
            self._writing.release()

    def end_input(self, check: Check) -> None:
        if self._size is None:
            self.close()
        else:
            with suppress(_ClosedError):
                self.write(_END_OF_FILE, check)

    def resize(self, size: TerminalSize) -> None:
        if self._size is None:
            raise UsageError("this process has no terminal")
        import fcntl
        import termios

        with suppress(_ClosedError), self._borrowed() as keys:
            fcntl.ioctl(keys, termios.TIOCSWINSZ, struct.pack("4H", size.rows, size.columns, 0, 0))

    def signal(self, number: int) -> None:
        with self._using:
            if self._process is not None:
                self._process.signal(number)

    def foreground(self, number: int | None) -> int | None:
        if self._size is None:
            raise UsageError("this process has no terminal")
        with suppress(_ClosedError, ProcessLookupError), self._borrowed() as keys:
            # A terminal that nobody has reports 0, which to killpg would mean this process.
            if (group := os.tcgetpgrp(keys)) > 0:
                if number is not None:
                    os.killpg(group, number)
                return group
        return None

    def close(self) -> None:
        with self._using:
            keys, self._keys = self._keys, None
        if keys is not None:
            os.close(keys)

    @contextmanager
    def _borrowed(self) -> Iterator[int]:
        """A descriptor of this thread's own, since the command may end at any time."""
        with self._using:
            if self._keys is None:
                raise _ClosedError
            keys = os.dup(self._keys)
        try:
            yield keys
        finally:
            os.close(keys)

    def _offer(self, keys: int, piece: memoryview) -> int:
        try:
            return os.write(keys, piece)
        except BlockingIOError:
            if self._process is None:
                raise _ClosedError from None
            readiness.wait([], [keys], _LOOK_SECONDS)
            return 0
        except OSError:
            raise _ClosedError from None


class _ClosedError(Error):
    def __init__(self) -> None:
        super().__init__("the process no longer takes input")
