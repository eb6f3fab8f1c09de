"""Single keys from the terminal."""

import os
import select
import termios
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_ESCAPE, _END_OF_FILE = b"\x1b", b"\x04"
_SEQUENCE_SECONDS = 0.2


class Keyboard:
    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor

    @contextmanager
    def taken(self) -> Iterator[None]:
        self._usual = termios.tcgetattr(self._descriptor)
        try:
            self._take()
            yield
        finally:
            with suppress(termios.error):  # The terminal may have hung up.
                # Flushing keeps keys that were meant for us from the shell.
                termios.tcsetattr(self._descriptor, termios.TCSAFLUSH, self._usual)

    def discard(self) -> None:
        """Forget what has been typed so far."""
        with suppress(termios.error):
            termios.tcflush(self._descriptor, termios.TCIFLUSH)

    def key(self) -> str:
        """Raises EOFError at Ctrl-D or a hang-up. An escape sequence gives the empty string."""
        try:
            self._take()  # A shell resets the terminal when Ctrl-Z stops us.
            byte = os.read(self._descriptor, 1)
        except (OSError, termios.error):
            raise EOFError from None
        if byte in (b"", _END_OF_FILE):
            raise EOFError
        if byte != _ESCAPE:
            return byte.decode("latin-1")
        # The left arrow ends in `D`, which must not drop a file.
        if self._following() in (b"[", b"O"):
            while b" " <= self._following() < b"@":
                pass
        return ""

    def _following(self) -> bytes:
        ready = select.select([self._descriptor], [], [], _SEQUENCE_SECONDS)[0]
        return os.read(self._descriptor, 1) if ready else b""

    def _take(self) -> None:
        *modes, local, in_speed, out_speed, usual_controls = self._usual
        controls = list(usual_controls)
        controls[termios.VMIN], controls[termios.VTIME] = 1, 0
        local &= ~(termios.ICANON | termios.ECHO)
        settings = [*modes, local, in_speed, out_speed, controls]
        termios.tcsetattr(self._descriptor, termios.TCSANOW, settings)
