"""A command in a real pseudo-terminal, answered key by key."""

import codecs
import os
import pty
import re
import select
import termios

from tests.support.cli import start_on
from tests.support.waiting import DEADLINE, comes_true

_COLOUR = re.compile(r"\x1b\[[0-9;]*m")


class Terminal:
    def __init__(self, cli, *arguments, argv=None, size=None):
        self._primary, self._secondary = pty.openpty()
        self.device = os.fstat(self._secondary).st_rdev
        if size:
            self.resize(*size)
        self._usual = termios.tcgetattr(self._secondary)
        self._output = b""
        self._answered = self._expected = 0
        # readline exports a size to pytest's workers, and curses would prefer it to the terminal's.
        env = {name: value for name, value in cli.env.items() if name not in ("LINES", "COLUMNS")}
        env |= {"TERM": "xterm", "NO_COLOR": ""}
        if argv:
            self._process = start_on(self._secondary, argv, cli.cwd, env)
        else:
            self._process = cli.start_on(self._secondary, *arguments, env=env)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()
        os.close(self._primary)
        os.close(self._secondary)

    @property
    def raw(self):
        decoder = codecs.getincrementaldecoder("utf-8")()  # A read may end within a character.
        return decoder.decode(self._output).replace("\r\n", "\n")

    @property
    def text(self):
        return _COLOUR.sub("", self.raw)

    def resize(self, rows, columns):
        termios.tcsetwinsize(self._primary, (rows, columns))

    def type(self, keys):
        os.write(self._primary, keys.encode())

    def expect(self, text):
        """Wait for it, after what was expected before."""
        while text not in self.text[self._expected :]:
            assert self._read(DEADLINE), f"{text!r} did not come:\n{self.text!r}"
        self._expected = self.text.index(text, self._expected) + len(text)

    def converse(self, keys, answer):
        self._answered = len(self.text)
        self.type(keys)
        self.expect(answer)

    def await_raw(self):
        assert comes_true(lambda: not termios.tcgetattr(self._secondary)[3] & termios.ICANON)

    def await_prompt(self):
        while not self.text[self._answered :].endswith("]? "):
            assert self._read(DEADLINE), f"no prompt came:\n{self.text}"

    def press(self, keys):
        """Each at a prompt of its own."""
        for key in keys:
            self.await_prompt()
            self._answered = len(self.text)
            os.write(self._primary, key.encode())

    def finish(self, code=0):
        """Insists on the exit status and on a restored terminal, and returns all that was shown."""
        while self._process.poll() is None:
            self._read(0.05)
            assert not self.text[self._answered :].endswith("]? "), f"it asks on:\n{self.text}"
        while self._read(0):
            pass
        assert self._process.returncode == code, self.text
        assert termios.tcgetattr(self._secondary) == self._usual
        return self.text

    def hang_up(self):
        """As when its window is closed. Returns the exit status."""
        with open(os.devnull) as nothing:
            os.dup2(nothing.fileno(), self._primary)
        return self._process.wait(DEADLINE)

    def _read(self, seconds):
        ready = select.select([self._primary], [], [], seconds)[0]
        if ready:
            self._output += os.read(self._primary, 65536)
        return bool(ready)
