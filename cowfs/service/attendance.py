"""Telling whoever waits for this process how its verbs stand.

Like the terminal and the signals that it concerns, the attendant is the whole process's.
"""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import TYPE_CHECKING

from cowfs.service import interrupts

if TYPE_CHECKING:
    from cowfs.engine.progress import Stage

Gauge = Callable[[], "Stage | None"]
"""Any thread may call it. It may block, but raises nothing."""


class Attendant:
    """The Python API's, which takes no notice. The command line puts its own in `current`."""

    def waiting(self, gauge: Gauge) -> AbstractContextManager[None]:
        """Around what may take long."""
        return nullcontext()

    def answering(self) -> None:
        """The wait is over early, since output is about to flow."""

    def expendable(self) -> AbstractContextManager[None]:
        """Around an engine that only reads. It survives an exit, but not an exception."""
        return nullcontext()

    def delegated(self, verb: str | None) -> None:
        """A daemon has begun this verb, and will finish it by itself. None once it has ended."""

    def completed(self, verb: str) -> None:
        """This verb has taken effect."""

    def may_split(self) -> bool:
        """Whether a new daemon may be a copy of this process."""
        return False


current = Attendant()


@contextmanager
def whole(verb: str, gauge: Gauge = lambda: None) -> Iterator[None]:
    """Around a verb that this process carries out, and that Ctrl-C must not cut in two."""
    with interrupts.held(), current.waiting(gauge):
        yield
        current.completed(verb)
