"""The verbs that change nothing."""

import contextlib
import functools
import os
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, BinaryIO

from cowfs.engine.conventions import Conventions
from cowfs.engine.log import Entry
from cowfs.engine.rules import denials
from cowfs.engine.rules.statement import NO_RULES
from cowfs.engine.trees import Comparison, Tree
from cowfs.results import (
    Change,
    Checkpoint,
    Denial,
    DiffForm,
    DiffReport,
    LogEntry,
    Problem,
    Span,
    Summary,
)
from cowfs.review import coverage, paths, texts
from cowfs.review.changes import differences
from cowfs.review.opened import OpenView, shown

if TYPE_CHECKING:
    from cowfs.review.rendering import Rendering


class Queries(OpenView):
    @contextlib.contextmanager
    def baseline(self) -> Iterator[Tree]:
        with self._verb():
            yield self.engine.compare(self._timeline.baseline).old

    def warnings(self, *, in_place: bool, for_command: bool = False) -> list[str]:
        with self.engine:
            found = coverage.warnings(
                self.engine.tree(), self._project, in_place=in_place, for_command=for_command
            )
            return [*self._doubts(), *found]

    def summary(self) -> Summary:
        with self._verb():
            trees, tainted = self._pending()
            return Summary(
                self._guarantee(),
                [os.fsdecode(path) for path in tainted],
                len(differences(trees, self._conventions)),
                [shown(point) for point in self._timeline.points],
                self._timeline.state.review,
                self.engine.store_bytes(),
            )

    def _guarantee(self) -> str:
        if doubts := self._doubts():
            return f"uncertain: {doubts[0]}"
        if self.engine.terms.strict:
            return "exact, also after a killed process or a power cut"
        return "exact, also after a killed process, but not after a power cut"

    def diff(
        self,
        *,
        start: str | None = None,
        end: str | None = None,
        review: bool = False,
        paths: Sequence[str] = (),
    ) -> list[Change]:
        with self._verb():
            trees = self._compare(start, end, review)
            found = differences(trees, self._conventions)
            return rendering(trees, paths).changes(found, project=self._project)

    def patch(
        self,
        out: BinaryIO,
        *,
        start: str | None = None,
        end: str | None = None,
        review: bool = False,
        paths: Sequence[str] = (),
        everything: bool = False,
    ) -> None:
        with self._verb():
            trees = self._compare(start, end, review)
            found = differences(trees, self._conventions, open_renamed=True)
            rendering(trees, paths).patch(out, found, everything=everything, project=self._project)

    def report(
        self,
        out: BinaryIO,
        form: DiffForm,
        *,
        start: str | None = None,
        end: str | None = None,
        review: bool = False,
        paths: Sequence[str] = (),
        everything: bool = False,
    ) -> DiffReport:
        with self._verb():
            trees = self._compare(start, end, review)
            found = differences(trees, self._conventions, open_renamed=form != "stat")
            return rendering(trees, paths).report(
                out, found, form, everything=everything, project=self._project
            )

    @contextlib.contextmanager
    def comparing(self, span: Span) -> Iterator[tuple[Comparison, Conventions]]:
        with self._verb():
            start = self._anchor() if span == "review" else self._timeline.baseline
            end = self._anchor() if span == "earlier" else None
            yield self.engine.compare(start, end), self._conventions

    def _compare(self, start: str | None, end: str | None, review: bool) -> Comparison:
        first = self._anchor() if review else self._timeline.baseline
        last = None if end is None else self._point(end)
        return self.engine.compare(first if start is None else self._point(start), last)

    def log(self, *, limit: int | None = None) -> list[LogEntry]:
        with self._verb():
            log = self.engine.log
            entries = log.entries() if limit is None else log.newest(limit)
            return [_logged(seq, entry) for seq, entry in entries]

    def denials(self, since: int) -> list[Denial]:
        """What the rules inside the project have refused, from this entry of the log on."""
        if self.engine.terms.rules == NO_RULES:
            return []
        with self.engine:
            return list(dict.fromkeys(denials.logged(self.engine.log, since)))

    def checkpoints(self) -> list[Checkpoint]:
        with self._verb():
            return [shown(point) for point in self._timeline.points]

    def check(self) -> list[Problem]:
        with self._verb():
            return self.engine.verify()

    def read(self, path: str) -> bytes:
        with self._verb():
            return paths.read(self.engine, self.engine.permitted, path)

    @abstractmethod
    def _pending(self) -> tuple[Comparison, list[bytes]]:
        """The baseline against the present, and the tainted paths."""


def rendering(trees: Comparison, selected: Sequence[str] = ()) -> "Rendering":
    from cowfs.review.rendering import Rendering  # Here, so that no mount waits for it to load.

    return Rendering(trees, [paths.encode(path) for path in selected])


def _logged(seq: int, entry: Entry) -> LogEntry:
    path = texts.decoded(b"." if entry.path == b"" else entry.path)
    detail, command = texts.decoded(entry.detail), _quoted(entry.command)
    return LogEntry(seq, entry.time / 1e9, entry.op, path, entry.pid, detail, command)


@functools.lru_cache(64)
def _quoted(line: bytes | int | None) -> str | None:
    import shlex

    return shlex.join(os.fsdecode(line).split("\0")) if isinstance(line, bytes) else None
