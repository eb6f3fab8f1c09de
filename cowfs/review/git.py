"""The verbs of a git view."""

import contextlib
import os
from typing import TYPE_CHECKING

from cowfs.engine.git.engine import GitEngine
from cowfs.engine.terms import DEFAULT, Terms
from cowfs.engine.trees import Comparison
from cowfs.errors import Error, UsageError
from cowfs.results import LogEntry, Updated
from cowfs.review.conventions import ToolConventions
from cowfs.review.workspace import Workspace

if TYPE_CHECKING:
    from cowfs.review.settling import Settler

GUARANTEE = (
    "to a checkpoint's snapshot, also after a killed process. It cannot tell your edits from a"
    " tool's, and rewinds both; `cowfs undo` brings them back until the view is dropped. Not"
    " covered: the project's own .git, which is neither saved nor rewound; what came and went"
    " between two snapshots; other filesystems mounted in the project, and what you may not read;"
    " inode numbers, and hard links from outside the project"
)


class GitWorkspace(Workspace):
    engine: GitEngine

    def __init__(
        self, project: str, store: str, *, create: bool = False, terms: Terms = DEFAULT
    ) -> None:
        conventions = ToolConventions(terms.volatile)
        engine = GitEngine(project, store, conventions, create=create, terms=terms)
        super().__init__(project, engine, conventions)

    def update(self, *, pid: int) -> Updated:
        return Updated([], [])  # The view is the project, so it is never behind.

    def fork(self, store: str, *, uid: str, checkpoint: str | None = None, pid: int) -> None:
        raise UsageError(
            "a git view cannot be forked",
            hint="its changes are in the project, so any private view or copy starts with them",
        )

    def warnings(self, *, in_place: bool, for_command: bool = False) -> list[str]:
        """What other views warn of concerns a mountpoint, or a `.git` that they would rewind."""
        with self.engine:
            baseline = self.engine.album.at(self._timeline.baseline)
        unread = sorted(path for path, entry in baseline.entries.items() if entry.pieces is None)
        found = ["a git view cannot tell your edits from a tool's, so abort rewinds both"]
        if for_command:
            found[0] += ", and after `run` there is no undo: edit nothing here meanwhile"
        if unread:
            more = f" and {len(unread) - 1} more" if len(unread) > 1 else ""
            found.append(
                f"abort will not cover {os.fsdecode(unread[0])}{more}: closed to you, or on"
                " another filesystem"
            )
        return found

    def log(self, *, limit: int | None = None) -> list[LogEntry]:
        """Changes enter the log with the snapshot that finds them."""
        with self._verb(), contextlib.suppress(Error, OSError):
            self.engine.record(within_quota=True)
        return super().log(limit=limit)

    def _guarantee(self) -> str:
        return GUARANTEE

    def _pending(self) -> tuple[Comparison, list[bytes]]:
        return self.engine.compare(self._timeline.baseline), []

    def _make_settler(self) -> "Settler":
        from cowfs.review.settling_git import GitSettler

        return GitSettler(self.engine, self._conventions)
