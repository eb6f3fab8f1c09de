"""An open view, with a method for each verb. It is the same whether or not it is mounted."""

import contextlib
from abc import abstractmethod
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from cowfs import host
from cowfs.engine.engine import Engine
from cowfs.engine.nodes import Caller
from cowfs.errors import UsageError
from cowfs.results import (
    Aborted,
    Checkpoint,
    Collected,
    Committed,
    Review,
    ReviewKind,
    Side,
    Undone,
    Updated,
)
from cowfs.review import paths, texts
from cowfs.review.opened import BASELINE, shown
from cowfs.review.orders import AbortOrder, CommitOrder, UndoOrder
from cowfs.review.queries import Queries
from cowfs.review.tools.reach import Reach

LONGEST_NAME = 255


class Workspace(Queries):
    """Here are the verbs that change something."""

    def checkpoint(self, name: str | None = None, *, pid: int) -> Checkpoint:
        with self._lasting_verb():
            encoded = None if name is None else self._new_name(name)
            return shown(self.engine.checkpoint(encoded, "checkpoint", pid, None))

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
            texts.bounded(message, "a message"), side, allow_sensitive, dry_run, _tops(paths), pid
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
            notices += aborted.notices
            return replace(aborted, to=shown(point) if point.id else None, notices=notices)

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
            point = self.engine.checkpoint(
                None, "review-begin", pid, texts.bounded(label, "a label")
            )
            review = Review(kind, label and texts.printable(label), point.id)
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

    def write(self, path: str, data: bytes, *, pid: int, umask: int = 0o022) -> None:
        with self.reaching(pid, umask) as reach:
            paths.write(reach.engine, reach.using, path, data, reach.caller)

    @contextlib.contextmanager
    def reaching(self, pid: int, umask: int = 0o022) -> Iterator[Reach]:
        """For one call of a tool. Nothing gets through the mount meanwhile."""
        with self._for_tools() as engine:
            caller = Caller(pid, host.user(), host.group(), umask)
            try:
                yield Reach(engine, engine.permitted, caller, self._project)
            finally:
                engine.descriptors.close_writable()

    @contextlib.contextmanager
    def _for_tools(self) -> Iterator[Engine]:
        with self._verb():
            yield self.engine

    def is_surely_at(self, checkpoint: int) -> bool:
        """Whether it is known, without a diff, that nothing has changed since."""
        with self.engine:
            return self.engine.is_at(checkpoint)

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

    def _new_name(self, name: str) -> bytes:
        encoded = texts.encoded(name)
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


def _tops(selected: Sequence[str]) -> list[bytes]:
    """None stand for everything, and so does the project itself."""
    tops = [paths.encode(path) for path in selected]
    return [] if b"" in tops else tops
