"""An open view, with a method for each verb. It is the same whether or not it is mounted."""

import contextlib
import functools
import os
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, BinaryIO

from msgspec.structs import replace

from cowfs.engine.conventions import Conventions
from cowfs.engine.engine import Engine
from cowfs.engine.log import Entry
from cowfs.engine.nodes import Caller
from cowfs.engine.rules import denials
from cowfs.engine.timeline import Point
from cowfs.engine.trees import Comparison, Tree
from cowfs.errors import Error, UnknownCheckpointError, UsageError
from cowfs.results import (
    Aborted,
    Change,
    Checkpoint,
    Collected,
    Committed,
    Denial,
    DiffForm,
    DiffReport,
    LogEntry,
    Problem,
    Review,
    ReviewKind,
    Side,
    Span,
    Summary,
    Undone,
    Updated,
)
from cowfs.review import coverage, paths, severing
from cowfs.review.changes import differences
from cowfs.review.orders import AbortOrder, CommitOrder, UndoOrder
from cowfs.review.rewriting import REWRITE

if TYPE_CHECKING:
    from cowfs.review.rendering import Rendering
    from cowfs.review.settling import Settler

BASELINE = "baseline"
LONGEST_TEXT = 64 << 10
"""Of a commit's message or a review's label, in bytes."""
LONGEST_NAME = 255


class Workspace(ABC):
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
        with self.engine:
            self.engine.prepare()
            try:
                if self._is_rewriting():
                    self.engine.put_on_hold(False)
                    self._settler.finish_rewrite()
                severing.remove_stray(self.engine)
                yield
            finally:
                # Finishing it later would overwrite what was written in between.
                self.engine.put_on_hold(self._is_rewriting())
                self.engine.save()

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

    @contextlib.contextmanager
    def baseline(self) -> Iterator[Tree]:
        with self._verb():
            yield self.engine.compare(self._timeline.baseline).old

    def warnings(self, *, in_place: bool) -> list[str]:
        with self.engine:
            found = coverage.warnings(self.engine.tree(), self._project, in_place=in_place)
            return [*self._doubts(), *found]

    def _doubts(self) -> list[str]:
        state = self._timeline.state
        if not state.doubtful:
            return []
        verdict = "`cowfs check` lists the damage" if state.problems else "what is left is sound"
        return [
            "the machine went down while this fast view had changes, so the store may lack"
            f" some of them; {verdict}"
        ]

    def summary(self) -> Summary:
        with self._verb():
            trees, tainted = self._pending()
            return Summary(
                self._guarantee(),
                [os.fsdecode(path) for path in tainted],
                len(differences(trees, self._conventions)),
                [_shown(point) for point in self._timeline.points],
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
        with self.engine:
            return list(dict.fromkeys(denials.logged(self.engine.log, since)))

    def checkpoint(self, name: str | None = None, *, pid: int) -> Checkpoint:
        with self._lasting_verb():
            encoded = None if name is None else self._new_name(name)
            return _shown(self.engine.checkpoint(encoded, "checkpoint", pid, None))

    def checkpoints(self) -> list[Checkpoint]:
        with self._verb():
            return [_shown(point) for point in self._timeline.points]

    def commit(
        self,
        message: str | None = None,
        *,
        side: Side | None = None,
        dry_run: bool = False,
        paths: Sequence[str] = (),
        allow_sensitive: bool = False,
        pid: int,
    ) -> Committed:
        """`side` decides a private view's conflicts."""
        order = CommitOrder(
            _text(message, "a message"), side, allow_sensitive, dry_run, _tops(paths), pid
        )
        with self._lasting_verb():
            return replace(self._settler.commit(order), message=message)

    def abort(
        self,
        *,
        to: str | None = None,
        everything: bool = False,
        force: bool = False,
        keep_outside: bool = False,
        dry_run: bool = False,
        paths: Sequence[str] = (),
        touch: bool = False,
        pid: int,
    ) -> Aborted:
        if (to is not None and everything) or (force and keep_outside):
            raise UsageError(
                "abort takes one of --to and --all, and one of --force and --keep-outside"
            )
        tops = _tops(paths)
        order = AbortOrder(force, keep_outside, touch or bool(tops), dry_run, tops, pid)
        with self._lasting_verb():
            point = self._timeline.baseline if everything else self._anchor()
            point, notices = point if to is None else self._point(to), self._doubts()
            aborted = self._settler.abort(point, order)
            return replace(aborted, to=_shown(point) if point.id else None, notices=notices)

    def settle_text(
        self,
        path: str,
        text: bytes,
        expected: bytes,
        *,
        commits: bool,
        allow_sensitive: bool = False,
        pid: int,
    ) -> None:
        """Commit `text` as a file's content, or abort down to it. The view has `expected`."""
        with self._lasting_verb():
            if commits:
                order = CommitOrder(None, None, allow_sensitive, False, [paths.encode(path)], pid)
                self._settler.commit_text(order, text, expected)
            else:
                self._settler.abort_text(paths.encode(path), text, expected, pid)

    def undo(
        self, *, force: bool = False, touch: bool = False, dry_run: bool = False, pid: int
    ) -> Undone:
        with self._lasting_verb():
            return self._settler.undo(UndoOrder(force, touch, dry_run, pid))

    def gc(self, *, everything: bool = False) -> Collected:
        with self._lasting_verb():
            before = self.engine.store_bytes()
            undoable = self.engine.collect(everything=everything)
            return Collected(max(0, before - self.engine.store_bytes()), undoable)

    def begin_review(
        self, kind: ReviewKind = "task", label: str | None = None, *, pid: int
    ) -> Review:
        """While a review is open, it keeps its anchor: abort goes back to the earliest."""
        with self._lasting_verb():
            point = self.engine.checkpoint(None, "review-begin", pid, _text(label, "a label"))
            review = Review(kind, label and _printable(label), point.id)
            if (earlier := self._timeline.state.review) is not None:
                review = replace(review, checkpoint=earlier.checkpoint, skipped=earlier.skipped)
            self._timeline.set_review(review)
            return review

    def skip_review(self, *, pid: int) -> Review | None:
        with self._lasting_verb():
            review = self._timeline.state.review
            if review is not None:
                review = replace(review, skipped=review.skipped + 1)
                self._timeline.set_review(review)
                self.engine.log.add("review-skip", pid)
            return review

    def check(self) -> list[Problem]:
        with self._verb():
            return self.engine.verify()

    def read(self, path: str) -> bytes:
        with self._verb():
            return paths.read(self.engine, self.engine.permitted, path)

    def write(self, path: str, data: bytes, *, pid: int, umask: int = 0o022) -> None:
        with self._verb():
            caller = Caller(pid, os.geteuid(), os.getegid(), umask)
            try:
                paths.write(self.engine, self.engine.permitted, path, data, caller)
            finally:
                self.engine.descriptors.close_writable()

    def reclaim(self) -> bool:
        """One short step of keeping the history within its bounds. True while there is more."""
        with self.engine:
            return self.engine.reclaim()

    def seal(self) -> bool:
        """One short step of taking the checksums that are due. True while there is more."""
        with self.engine:
            return self.engine.seal()

    @abstractmethod
    def update(self, *, pid: int) -> Updated:
        """Merge the project's newer edits into the view."""

    @abstractmethod
    def fork(self, store: str, *, uid: str, checkpoint: str | None = None, pid: int) -> None:
        """Make the store of a new view that starts from this one's state."""

    @abstractmethod
    def _pending(self) -> tuple[Comparison, list[bytes]]:
        """The baseline against the present, and the tainted paths."""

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
        point = timeline.baseline if name == BASELINE else timeline.names.get(_bytes(name))
        if point is None and name.isascii() and name.isdigit() and len(name) < 20:
            point = timeline.by_id(int(name))
        if point is None:
            raise UnknownCheckpointError(
                f"this view has no checkpoint {name}", hint="`cowfs checkpoint --list` shows them"
            )
        return point

    def _new_name(self, name: str) -> bytes:
        encoded = _bytes(name)
        if not 0 < len(encoded) <= LONGEST_NAME:
            raise UsageError(f"a checkpoint's name must have 1 to {LONGEST_NAME} bytes")
        if name == BASELINE or encoded.isdigit():
            raise UsageError(
                f"{name} cannot name a checkpoint",
                hint=f"numbers stand for checkpoints' ids, and `{BASELINE}` for the last commit",
            )
        if encoded in self._timeline.names:
            raise UsageError(f"there is already a checkpoint {name}", hint="choose another name")
        return encoded


def rendering(trees: Comparison, selected: Sequence[str] = ()) -> "Rendering":
    from cowfs.review.rendering import Rendering  # Here, so that no mount waits for it to load.

    return Rendering(trees, [paths.encode(path) for path in selected])


def _tops(selected: Sequence[str]) -> list[bytes]:
    """None stand for everything, and so does the project itself."""
    tops = [paths.encode(path) for path in selected]
    return [] if b"" in tops else tops


def _bytes(text: str) -> bytes:
    try:
        return os.fsencode(text)
    except UnicodeError:
        return text.encode(errors="backslashreplace")


def _printable(text: str) -> str:
    return _bytes(text).decode(errors="backslashreplace")


def _text(text: str | None, what: str) -> bytes | None:
    encoded = None if text is None else _bytes(text)
    if encoded is not None and len(encoded) > LONGEST_TEXT:
        raise UsageError(f"{what} can have at most {LONGEST_TEXT} bytes")
    return encoded


def _decoded(text: bytes | None) -> str | None:
    return None if text is None else os.fsdecode(text)


def _shown(point: Point) -> Checkpoint:
    return Checkpoint(point.id, _decoded(point.name), point.time / 1e9)


def _logged(seq: int, entry: Entry) -> LogEntry:
    path = _decoded(b"." if entry.path == b"" else entry.path)
    detail, command = _decoded(entry.detail), _quoted(entry.command)
    return LogEntry(seq, entry.time / 1e9, entry.op, path, entry.pid, detail, command)


@functools.lru_cache(64)
def _quoted(line: bytes | int | None) -> str | None:
    import shlex

    return shlex.join(os.fsdecode(line).split("\0")) if isinstance(line, bytes) else None
