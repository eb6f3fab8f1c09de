"""A command that takes this process's place. It gets the console itself, with its Ctrl-C."""

import os
import signal
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from cowfs.sandbox.attachment import Attachment
from cowfs.sandbox.enclosure import Process
from cowfs.sandbox.outputs import writing_to
from cowfs.sandbox.relay import Relay


class Foreground(Attachment):
    """What goes to the console can be neither timed nor capped."""

    def __init__(self, *, keeps_output: bool, limit: int | None) -> None:
        sinks = (None, None) if keeps_output else (writing_to(1), writing_to(2))
        super().__init__(sinks=sinks, limit=limit)
        self._shares_console = not keeps_output and limit is None

    def connect(self, relay: Relay, theirs: ExitStack, *, confined: bool) -> tuple[int, int, int]:
        stdout, stderr = (
            number
            if self._shares_console and os.isatty(number)
            else self._output(relay, theirs, output)
            for number, output in ((1, self.stdout), (2, self.stderr))
        )
        return 0, stdout, stderr

    @contextmanager
    def attending(self, process: Process) -> Iterator[None]:
        """In a shell, Ctrl-C is an everyday key. So only Ctrl-Break ends the command by force."""

        def hear(number: int, _: object) -> None:
            self.interrupted_by = number
            if number == signal.SIGBREAK:
                process.end()

        with ExitStack() as stack:
            for number in (signal.SIGINT, signal.SIGBREAK):
                stack.callback(signal.signal, number, signal.signal(number, hear))
            yield
