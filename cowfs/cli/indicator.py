"""The line that shows, on a terminal, that a slow verb is still at work."""

import itertools
import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from cowfs.service.attendance import Gauge

if TYPE_CHECKING:
    from cowfs.engine.progress import Stage

_DELAY_SECONDS = 0.5
_FRAME_SECONDS = 0.1
_BAR = 24
_ERASE = "\r\x1b[K"


def line(title: str, stage: "Stage | None", seconds: float, spinner: str, note: str) -> str:
    if stage is None:
        text = f"{spinner} {title}, {seconds:.0f}s"
    else:
        filled = _BAR * stage.done // stage.total
        text = f"{stage.doing} [{'=' * filled + '>':{_BAR}}] {stage.done:,}/{stage.total:,}"
    return f"{text}  {note}".rstrip()


class Indicator:
    """It never hides the cursor or changes a mode, so that no way of dying spoils the terminal."""

    def __init__(self, terminal: int, title: str, gauge: Gauge, note: Callable[[], str]) -> None:
        self._terminal = terminal
        self._title, self._gauge, self._note = title, gauge, note
        self._stage: Stage | None = None
        self._stopped = self._shown = False
        # A signal handler may call `stop` in the middle of `stop`.
        self._drawing = threading.RLock()

    def start(self) -> None:
        # The gauge has its own thread, so that the line moves while a busy daemon is silent.
        for work in (self._draw, self._measure):
            with suppress(RuntimeError):
                threading.Thread(target=work, name="cowfs-progress", daemon=True).start()

    def stop(self) -> None:
        with self._drawing:
            self._stopped = True
            if self._shown:
                self._write("")
                self._shown = False

    def _measure(self) -> None:
        time.sleep(_DELAY_SECONDS)
        while not self._stopped:
            self._stage = self._gauge()
            time.sleep(_FRAME_SECONDS)

    def _draw(self) -> None:
        began = time.monotonic()
        time.sleep(_DELAY_SECONDS)
        for spinner in itertools.cycle("|/-\\"):
            text = line(self._title, self._stage, time.monotonic() - began, spinner, self._note())
            with self._drawing:
                if self._stopped:
                    return
                if not self._in_background():
                    self._shown = True
                    self._write(text)
            time.sleep(_FRAME_SECONDS)

    def _in_background(self) -> bool:
        try:
            return os.tcgetpgrp(self._terminal) != os.getpgrp()
        except (OSError, AttributeError):
            return False  # It is not the controlling terminal, so it has no foreground for us.

    def _write(self, text: str) -> None:
        with suppress(OSError):
            # A line that wrapped could not be erased. The margin leaves room for an echoed ^C.
            width = (os.get_terminal_size(self._terminal).columns or 80) - 3
            os.write(self._terminal, (_ERASE + text[: max(width, 0)]).encode())
