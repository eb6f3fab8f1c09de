"""A pseudo-terminal that stands in for the user's.

A command never gets the user's own: it could push keys into the shell that comes after it, and
its output could be neither timed nor capped.
"""

import fcntl
import os
import signal
import termios
import tty
from contextlib import suppress
from typing import Any


class Terminal:
    def __init__(self, users: int) -> None:
        self.users = users
        self.primary, self.secondary = os.openpty()
        os.set_blocking(self.primary, False)
        self._usual: list[Any] | None = None
        # In the background, the settings would be those of the shell's line editor.
        if self.is_ours():
            termios.tcsetattr(self.secondary, termios.TCSANOW, termios.tcgetattr(users))
        self.resize()

    @property
    def is_taken(self) -> bool:
        return self._usual is not None

    def is_ours(self) -> bool:
        """Whether this process is in the foreground, or outside job control."""
        try:
            return os.tcgetpgrp(self.users) == os.getpgrp()
        except OSError:
            return True

    def take(self) -> None:
        """Pass every key on. In the background this stops the job, as it would any."""
        with suppress(termios.error):
            termios.tcdrain(self.users)
            self._usual = self._usual or termios.tcgetattr(self.users)
            tty.setraw(self.users, termios.TCSANOW)
        self.resize()

    def release(self) -> None:
        usual, self._usual = self._usual, None
        if usual is not None and self.is_ours():
            with suppress(termios.error):  # It may have hung up.
                termios.tcsetattr(self.users, termios.TCSADRAIN, usual)

    def suspend(self) -> None:
        """Stop this job, and return when it is continued."""
        self.release()
        handler = signal.signal(signal.SIGTSTP, signal.SIG_DFL)
        try:
            os.killpg(os.getpgrp(), signal.SIGTSTP)
        finally:
            signal.signal(signal.SIGTSTP, handler)

    def resize(self) -> None:
        with suppress(OSError):
            size = fcntl.ioctl(self.users, termios.TIOCGWINSZ, bytes(8))
            fcntl.ioctl(self.primary, termios.TIOCSWINSZ, size)

    def close(self) -> None:
        self.release()
        os.close(self.primary)
        os.close(self.secondary)
