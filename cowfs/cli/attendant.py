"""What the user is shown while a verb works, and what Ctrl-C does to it."""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import FrameType
from typing import TYPE_CHECKING

from cowfs.cli.console import Console
from cowfs.errors import Error
from cowfs.service import attendance, interrupts

if TYPE_CHECKING:
    from cowfs.cli.indicator import Indicator

INTERRUPTED = 130
"""What a shell reports of a command that SIGINT ended."""

# Once one of these has taken effect, only its report is left, and that is worth having.
_SINGLE_STEP = {
    *("abort", "checkpoint", "commit", "export", "gc", "undo", "update"),
    *("drop", "mount", "unmount"),
}
# These have a screen or a scratch project to put in order, and draw no progress.
_ELABORATE = {"demo", "doctor", "export", "review", "run", "exec", "shell"}
# These mount before they start any thread that could hold a lock.
_SPLITTING = {"mount", "run", "exec", "shell"}


class InterruptedVerbError(Error):
    code = "interrupted"
    exit_code = INTERRUPTED


class Attendant(attendance.Attendant):
    def __init__(self, console: Console) -> None:
        self.verb = ""
        self.presses = 0
        self._console = console
        self._delegated: str | None = None
        self._completed: str | None = None
        self._listening = self._expendable = self._exiting = False
        self._indicator: Indicator | None = None

    @contextmanager
    def installed(self, *, exiting: bool) -> Iterator[None]:
        """If the process is `exiting` afterwards, no later Ctrl-C has anything left to stop."""
        before = attendance.current, signal.getsignal(signal.SIGINT), sys.unraisablehook
        attendance.current, sys.unraisablehook = self, self._unraisable
        self._exiting = exiting
        # A shell has its background jobs ignore it.
        if before[1] != signal.SIG_IGN:
            signal.signal(signal.SIGINT, self._press)
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, signal.SIG_IGN if exiting else before[1])
            attendance.current, _, sys.unraisablehook = before

    @contextmanager
    def listening(self) -> Iterator[None]:
        """Only within this block does Ctrl-C raise KeyboardInterrupt."""
        try:
            self._listening = True
            if hasattr(signal, "pthread_sigmask"):
                signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGINT})
            if self.presses:
                raise KeyboardInterrupt
            yield
        finally:
            self._listening = False

    def report(self, passing: BaseException | None = None) -> int:
        """Say in one line what became of the verb, and return the exit status.

        `passing` is what the verb was raising when a Ctrl-C that had been held took effect.
        """
        console = self._console
        self.answering()
        if isinstance(passing, Error):
            with suppress(OSError):
                console.fail(passing)
                console.out.file.flush()
            return INTERRUPTED
        if self._delegated:
            text = f"the view's daemon goes on with the {self._delegated}; see `cowfs log`"
        elif self._completed and self.verb in _SINGLE_STEP:
            text = f"the {self._completed} had begun, and was completed"
        elif self._completed:
            text = "what was done so far stands; see `cowfs log`"
        elif self.verb in _SINGLE_STEP:
            text = f"the {self.verb} did not happen"
        else:
            text = "nothing was changed"
        with suppress(OSError):
            if console.as_json and not console.answered:
                console.fail(InterruptedVerbError(f"interrupted: {text}"))
                console.out.file.flush()
            if console.err.is_terminal:
                console.err.file.write("\r")  # Over the echoed ^C.
            console.err.labelled("interrupted:", "yellow", text)
            console.err.file.flush()
        return INTERRUPTED

    @contextmanager
    def waiting(self, gauge: attendance.Gauge) -> Iterator[None]:
        if self._indicator is not None or not self._draws():
            yield
            return
        from cowfs.cli.indicator import Indicator

        terminal = self._console.err.file.fileno()
        try:
            self._indicator = Indicator(terminal, f"cowfs {self.verb}", gauge, self._note)
            self._indicator.start()
            yield
        finally:
            self.answering()

    def answering(self) -> None:
        if self._indicator is not None:
            self._indicator.stop()
            self._indicator = None

    @contextmanager
    def expendable(self) -> Iterator[None]:
        # An exit would leave an export's drafts behind, and a pager without its terminal.
        if self.verb in (*_ELABORATE, "export") or self._is_paging():
            yield
            return
        try:
            self._expendable = True
            with interrupts.allowed():
                yield
        finally:
            self._expendable = False

    def delegated(self, verb: str | None) -> None:
        self._delegated = verb
        if verb is None and self.presses and not (self._finishes() or _is_unwinding()):
            raise KeyboardInterrupt

    def completed(self, verb: str) -> None:
        self._completed = verb

    def may_split(self) -> bool:
        return self._exiting and self.verb in _SPLITTING

    def _draws(self) -> bool:
        console = self._console
        fit = console.err.is_terminal and os.environ.get("TERM") != "dumb"
        return fit and not (console.as_json or self.verb in _ELABORATE or self._is_paging())

    def _is_paging(self) -> bool:
        return self._console.out.file is not sys.stdout

    def _finishes(self) -> bool:
        return self.verb in _SINGLE_STEP and self._completed is not None

    def _note(self) -> str:
        if interrupts.pending():
            return "(finishing first)"
        return "(finishing; Ctrl-C again to stop waiting)" if self.presses else ""

    def _press(self, number: int, frame: FrameType | None) -> None:
        self.presses += 1
        if self._expendable:
            self._expendable = self._listening = False
            os._exit(self.report())
        patient = self.presses == 1 and (self._delegated is not None or self._finishes())
        if self._listening and not patient and not _is_unwinding():
            _interrupt_outside_imports()

    def _unraisable(self, failure: "sys.UnraisableHookArgs") -> None:
        """One that is raised in a finalizer gets lost. The verb goes on, and is reported."""
        if failure.exc_type is not KeyboardInterrupt:
            sys.__unraisablehook__(failure)


def _interrupt_outside_imports() -> None:
    """An extension may swallow an exception while it loads, and crash later, as msgspec does."""
    importing = None
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        if frame.f_code.co_filename == "<frozen importlib._bootstrap>":
            importing = frame
        frame = frame.f_back
    if importing is None:
        raise KeyboardInterrupt

    def watch(frame: FrameType, event: str, _: object) -> None:
        if frame is importing and event == "return":
            sys.setprofile(None)
            raise KeyboardInterrupt

    sys.setprofile(watch)


def _is_unwinding() -> bool:
    """Whether this thread is cleaning up after an earlier Ctrl-C."""
    error = sys.exception()
    while error is not None and not isinstance(error, KeyboardInterrupt):
        error = error.__context__
    return error is not None
