"""What every verb of an open view needs: the lock, recovery, and checkpoints by their names."""

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING

from cowfs.engine.conventions import Conventions
from cowfs.engine.engine import Engine
from cowfs.engine.timeline import Point
from cowfs.errors import Error, UnknownCheckpointError
from cowfs.results import Checkpoint
from cowfs.review import severing, texts
from cowfs.review.rewriting import REWRITE

if TYPE_CHECKING:
    from cowfs.review.settling import Settler

BASELINE = "baseline"


class OpenView(ABC):
    """Thread-safe. The caller holds the view's lock, which keeps other processes out."""

    def __init__(self, project: str, engine: Engine, conventions: Conventions) -> None:
        self._project = project
        self._conventions = conventions
        self._timeline = engine.timeline
        self.engine = engine
        if self._is_rewriting() or severing.may_have_stray(engine):
            engine.put_on_hold(self._is_rewriting())
            with contextlib.suppress(Error, OSError), self._verb():
                pass  # If that fails to finish it, the next verb has someone to tell.

    def close(self) -> None:
        self.engine.close()

    @contextlib.contextmanager
    def _verb(self) -> Iterator[None]:
        with self.engine, self.engine.alone():
            self.engine.prepare()
            try:
                if self._is_rewriting():
                    self.engine.put_on_hold(False)
                    self._finish_rewrite()
                severing.remove_stray(self.engine)
                yield
            finally:
                # Finishing it later would overwrite what was written in between.
                self.engine.put_on_hold(self._is_rewriting())
                self.engine.save()

    def _finish_rewrite(self) -> None:
        self._settler.finish_rewrite()

    def _is_rewriting(self) -> bool:
        return self.engine.store.journal.get(REWRITE, b"") is not None

    @contextlib.contextmanager
    def _lasting_verb(self) -> Iterator[None]:
        """In strict mode, what it did is on the disk when it returns."""
        with self._verb():
            yield
            self.engine.save()
            self.engine.barriers.pay_if_strict()

    @contextlib.contextmanager
    def recording(self) -> Iterator[Engine]:
        with self._lasting_verb():
            yield self.engine

    def _doubts(self) -> list[str]:
        state = self._timeline.state
        if not state.doubtful:
            return []
        verdict = "`cowfs check` lists the damage" if state.problems else "what is left is sound"
        return [
            "the machine went down while this fast view had changes, so the store may lack"
            f" some of them; {verdict}"
        ]

    @abstractmethod
    def _make_settler(self) -> "Settler":
        """Imported here, so that no mount waits for it."""

    @cached_property
    def _settler(self) -> "Settler":
        return self._make_settler()

    def _start(self) -> Point:
        """Where an abort goes when no review is open."""
        return self._timeline.baseline

    def _anchor(self) -> Point:
        review = self._timeline.state.review
        return (review and self._timeline.by_id(review.checkpoint)) or self._start()

    def _point(self, name: str) -> Point:
        timeline = self._timeline
        point = timeline.baseline if name == BASELINE else timeline.names.get(texts.encoded(name))
        if point is None and name.isascii() and name.isdigit() and len(name) < 20:
            point = timeline.by_id(int(name))
        if point is None:
            raise UnknownCheckpointError(
                f"this view has no checkpoint {name}", hint="`cowfs checkpoint --list` shows them"
            )
        return point


def shown(point: Point) -> Checkpoint:
    return Checkpoint(point.id, texts.decoded(point.name), point.time / 1e9)
