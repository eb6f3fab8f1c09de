"""How a command is tied to its caller: its streams, and what becomes of signals and stops."""

import os
from contextlib import AbstractContextManager, ExitStack, nullcontext

from cowfs.sandbox.enclosure import Process
from cowfs.sandbox.outputs import Output, Sink
from cowfs.sandbox.relay import Feed, Relay


class Attachment:
    """A program's: bytes go in, and output is kept or handed to its sinks. Use it once."""

    def __init__(
        self,
        stdin: bytes = b"",
        sinks: tuple[Sink | None, Sink | None] = (None, None),
        limit: int | None = None,
    ) -> None:
        self.stdout, self.stderr = (Output(sink, limit) for sink in sinks)
        self.terminal: int | None = None
        self.background = False
        self.interrupted_by: int | None = None
        """The signal that asked the caller to stop."""
        self._stdin = stdin

    def connect(self, relay: Relay, theirs: ExitStack, *, confined: bool) -> tuple[int, int, int]:
        """The command's streams. `theirs` closes them once the command has them."""
        return (
            self._input(relay, theirs, self._stdin),
            self._output(relay, theirs, self.stdout),
            self._output(relay, theirs, self.stderr),
        )

    def attending(self, process: Process) -> AbstractContextManager[None]:
        """Around the command's life."""
        return nullcontext()

    def patience(self, process: Process) -> float | None:
        """Before each wait: for how long at most."""
        return None

    def stopped(self, process: Process, number: int) -> None:
        """Whoever stopped the command is left to continue it."""

    def close(self) -> None:
        pass

    def _input(
        self, relay: Relay, theirs: ExitStack, data: bytes, source: int | None = None
    ) -> int:
        if data or source is not None:
            given, ours = os.pipe()
            relay.feed(Feed(ours, data, source))
        else:
            given = os.open(os.devnull, os.O_RDONLY)
        theirs.callback(os.close, given)
        return given

    def _output(self, relay: Relay, theirs: ExitStack, output: Output) -> int:
        ours, given = os.pipe()
        relay.drain(ours, output)
        theirs.callback(os.close, given)
        return given
