"""A command that runs while its caller goes on."""

import signal
import threading
from collections import deque
from collections.abc import Iterator
from functools import partial
from typing import Self

from msgspec.structs import replace

from cowfs.api.commands import Sinks
from cowfs.api.handle import as_bytes
from cowfs.api.lines import Lines
from cowfs.api.unread import Unread
from cowfs.errors import UsageError
from cowfs.results import Executed, Output, TerminalSize
from cowfs.sandbox.conversation import Conversation
from cowfs.service import wire, withdrawal
from cowfs.service.running.runner import Job, Runner

_LARGEST_SIDE = 0xFFFF


class Process:
    """A command and all that it starts, from `View.spawn`. Any thread may use it.

    As a context manager it ends them on leaving.
    """

    def __init__(
        self,
        runner: Runner,
        job: Job,
        size: TerminalSize | None,
        sinks: Sinks,
        limit: int | None,
        running: "set[Process]",
        *,
        takes_input: bool,
    ) -> None:
        if size is not None:
            _check(size)
        unread = self._unread = Unread(limit)
        stdout = sinks.stdout or partial(unread.add, "stdout")
        stderr = sinks.stderr or partial(unread.add, "stderr")
        talk = self._talk = Conversation((stdout, stderr), size, takes_input=takes_input)
        self._cancel = job.deadlines.cancel or threading.Event()
        self._outcome: Executed | BaseException | None = None
        self._lines: deque[Output] = deque()
        self._cutter = Lines(self._lines.append)

        def run() -> None:
            try:
                self._outcome = runner.run(job, talk)
                sinks.finish()
            except BaseException as error:
                self._outcome = error
            finally:
                running.discard(self)
                unread.complete()
                talk.begun.set()

        self._thread = threading.Thread(target=run, name="cowfs-process", daemon=True)
        running.add(self)
        self._thread.start()
        try:
            talk.begun.wait()
            if not talk.has_started:
                self.wait()
        except BaseException:
            self.end()
            raise

    def write(self, data: bytes, *, cancel: threading.Event | None = None) -> None:
        """Send input. It returns once the pipe or the terminal has taken all of it."""
        with wire.os_errors_translated():
            self._talk.write(as_bytes(data), partial(withdrawal.check, cancel))

    def close_stdin(self, *, cancel: threading.Event | None = None) -> None:
        """End its input. A terminal gets Ctrl-D."""
        with wire.os_errors_translated():
            self._talk.end_input(partial(withdrawal.check, cancel))

    def resize(self, rows: int, columns: int) -> None:
        with wire.os_errors_translated():
            self._talk.resize(_check(TerminalSize(rows, columns)))

    def signal(self, signal: int | str) -> None:
        """To the command's process group, by number or as in "SIGINT"."""
        self._talk.signal(_number(signal))

    def foreground(self, signal: int | str | None = None) -> int | None:
        """The process group that has its terminal, such as a shell's job. `signal` goes there."""
        with wire.os_errors_translated():
            return self._talk.foreground(None if signal is None else _number(signal))

    def end(self) -> None:
        """Ask all its processes to end, and make them soon after. It does not wait."""
        self._cancel.set()

    def read(
        self, *, timeout: float | None = None, cancel: threading.Event | None = None
    ) -> Output | None:
        """The next piece of output. None at its end, and after the timeout."""
        self._cutter.finish()
        return self._lines.popleft() if self._lines else self._unread.take(timeout, cancel)

    def read_line(self, *, cancel: threading.Event | None = None) -> Output | None:
        """The next line of either stream, with its newline. None at the end."""
        while not self._lines:
            if (piece := self._unread.take(None, cancel)) is None:
                self._cutter.finish()
                break
            self._cutter.take(piece.stream, piece.data)
        return self._lines.popleft() if self._lines else None

    def lines(self) -> Iterator[Output]:
        return iter(self.read_line, None)

    def wait(
        self, timeout: float | None = None, *, cancel: threading.Event | None = None
    ) -> Executed | None:
        """Its result, with the output that has not been read. None if it runs on."""
        unread = self._unread
        if not unread.wait_for_end(timeout, cancel):
            return None
        if isinstance(self._outcome, BaseException):
            raise self._outcome
        assert self._outcome is not None
        stdout, stderr = unread.joined("stdout"), unread.joined("stderr")
        return replace(self._outcome, stdout=stdout, stderr=stderr, truncated=unread.truncated)

    def close(self) -> None:
        """End it, and wait for that."""
        self.end()
        if threading.current_thread() is not self._thread:
            self._thread.join()

    def _put_back(self, output: Output) -> None:
        self._lines.appendleft(output)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _check(size: TerminalSize) -> TerminalSize:
    if not all(0 < side <= _LARGEST_SIDE for side in (size.rows, size.columns)):
        raise UsageError(f"a terminal has 1 to {_LARGEST_SIDE} rows and columns")
    return size


def _number(given: int | str) -> int:
    number = signal.Signals.__members__.get(given, 0) if isinstance(given, str) else given
    if number not in signal.valid_signals():
        raise UsageError(f"{given!r} is not a signal")
    return int(number)
