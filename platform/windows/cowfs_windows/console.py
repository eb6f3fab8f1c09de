"""The console: single keys, and escape sequences for colour."""

import ctypes
import io
import msvcrt
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from ctypes import wintypes

from cowfs_windows import kernel32

_ESCAPE_SEQUENCES = 4


class Keyboard:
    """As `cowfs.cli.keyboard.Keyboard`."""

    def __init__(self, descriptor: int) -> None:
        pass

    @contextmanager
    def taken(self) -> Iterator[None]:
        try:
            yield
        finally:
            self.discard()

    def discard(self) -> None:
        while msvcrt.kbhit():
            msvcrt.getwch()

    def key(self) -> str:
        character = msvcrt.getwch()
        if character == "\x03":
            raise KeyboardInterrupt
        if character in "\x04\x1a\uffff":
            raise EOFError
        if character in "\x00\xe0":  # An arrow's second half is a letter.
            msvcrt.getwch()
            return ""
        return "" if character == "\x1b" else character


def prepare() -> None:
    """A pipe gets UTF-8 and plain line ends, as it does elsewhere."""
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError):
            if stream.isatty():
                handle, mode = msvcrt.get_osfhandle(stream.fileno()), wintypes.DWORD()
                kernel32.get_console_mode(handle, ctypes.byref(mode))
                kernel32.set_console_mode(handle, mode.value | _ESCAPE_SEQUENCES)
            elif isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(encoding="utf-8", errors=stream.errors, newline="\n")
