"""A command that takes this process's place: its streams, its terminal and its signals."""

import os
import signal
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from cowfs.sandbox.attachment import Attachment
from cowfs.sandbox.enclosure import Process
from cowfs.sandbox.outputs import Output, writing_to
from cowfs.sandbox.relay import Feed, Relay
from cowfs.sandbox.terminal import Terminal

_ENDING = (signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGHUP)
_PASSED_ON = (signal.SIGTSTP, signal.SIGUSR1, signal.SIGUSR2)
_LOOK_SECONDS = 0.2
"""A shell's `fg` tells a running job nothing."""


class Foreground(Attachment):
    """For the main thread. With `keeps_output`, output is kept rather than shown."""

    def __init__(self, *, keeps_output: bool, limit: int | None) -> None:
        sinks = (None, None) if keeps_output else (writing_to(1), writing_to(2))
        super().__init__(sinks=sinks, limit=limit)
        self._keeps_output = keeps_output
        self._limit = limit
        self._screen: Terminal | None = None
        self._wants_keys = self._was_asked_to_stop = False

    def connect(self, relay: Relay, theirs: ExitStack, *, confined: bool) -> tuple[int, int, int]:
        ttys = [n for n in ((0,) if self._keeps_output else (0, 1, 2)) if os.isatty(n)]
        streams = dict.fromkeys(ttys, self._open_terminal(relay, ttys)) if ttys else {}
        if 0 not in streams:
            # Through /proc, a file's descriptor could be opened anew for writing.
            is_pipe = stat.S_ISFIFO(os.fstat(0).st_mode)
            streams[0] = self._input(relay, theirs, b"", 0) if confined and not is_pipe else 0
        if 1 not in streams:
            streams[1] = self._output(relay, theirs, self.stdout)
        if 2 not in streams:
            # One pipe keeps the order that `2>&1` asks for.
            together = not self._keeps_output and os.path.sameopenfile(1, 2)
            streams[2] = streams[1] if together else self._output(relay, theirs, self.stderr)
        return streams[0], streams[1], streams[2]

    def _open_terminal(self, relay: Relay, ttys: list[int]) -> int:
        screen = self._screen = Terminal(ttys[0])
        self.terminal = screen.secondary
        # In a pipeline the keys may be a pager's, so they are taken only once they are asked for.
        self._wants_keys = ttys[:2] == [0, 1] and screen.is_ours()
        self.background = not self._wants_keys
        shown_at = next((number for number in ttys if number), 0)
        output = {1: self.stdout, 2: self.stderr}.get(shown_at)
        relay.drain(os.dup(screen.primary), output or Output(_echo, self._limit))
        keys = Feed(os.dup(screen.primary), source=screen.users)
        keys.is_open = lambda: screen.is_taken
        relay.feed(keys)
        return screen.secondary

    @contextmanager
    def attending(self, process: Process) -> Iterator[None]:
        def end(number: int, _: object) -> None:
            insists = self.interrupted_by is not None or number in (signal.SIGTERM, signal.SIGHUP)
            self.interrupted_by = number
            if insists:
                process.end()
            else:
                process.signal(number)

        def pass_on(number: int, _: object) -> None:
            self._was_asked_to_stop |= number == signal.SIGTSTP
            process.signal(number)

        handlers = dict.fromkeys(_ENDING, end) | dict.fromkeys(_PASSED_ON, pass_on)
        with ExitStack() as stack:
            for number, handler in handlers.items():
                if signal.getsignal(number) != signal.SIG_IGN:
                    stack.callback(signal.signal, number, signal.signal(number, handler))
            if screen := self._screen:
                before = signal.signal(signal.SIGWINCH, lambda *_: screen.resize())
                stack.callback(signal.signal, signal.SIGWINCH, before)
                stack.callback(screen.release)
            yield

    def patience(self, process: Process) -> float | None:
        screen = self._screen
        if screen is None or screen.is_taken or not self._wants_keys:
            return None
        if not screen.is_ours():
            return _LOOK_SECONDS
        screen.take()
        return None

    def stopped(self, process: Process, number: int) -> None:
        screen = self._screen
        if screen is None:
            if not self._was_asked_to_stop:
                return
            os.kill(os.getpid(), signal.SIGSTOP)
        elif number in (signal.SIGTTIN, signal.SIGTTOU):
            self._wants_keys = True
            screen.take()
        else:
            screen.suspend()
        self._was_asked_to_stop = False
        process.signal(signal.SIGCONT)

    def close(self) -> None:
        if self._screen is not None:
            self._screen.close()


def _echo(piece: bytes) -> None:
    with suppress(OSError):  # Standard input may be open for reading alone.
        os.write(0, piece)
