"""A handle on one view."""

import os
from collections.abc import Iterable
from types import TracebackType
from typing import BinaryIO, Self

from msgspec import convert

from cowfs.api import history, references
from cowfs.api.diff import Diff
from cowfs.api.excerpts import Excerpts
from cowfs.api.files import FileTools
from cowfs.api.handle import as_bytes
from cowfs.api.reviews import Reviews
from cowfs.api.running import CommandTools
from cowfs.errors import DamagedStoreError, Error, UsageError
from cowfs.results import (
    Aborted,
    Change,
    Checkpoint,
    Collected,
    Committed,
    DiffForm,
    DiffReport,
    ExportedBranch,
    ExportedPatch,
    LogEntry,
    Problem,
    Side,
    Undone,
    Updated,
)
from cowfs.service import messages
from cowfs.service.locations import StrPath, resolve
from cowfs.service.messages import Status
from cowfs.service.session import Session

CheckpointLike = Checkpoint | int | str

# How much of a view's name its forks keep, so that theirs stay within the limit.
_FORK_STEM = 48


class View(FileTools, CommandTools):
    """A view, from `cowfs.mount` or `cowfs.open`.

    Every method works whether the view is mounted, unmounted or crashed, and from any thread.
    Paths are relative to the project, or absolute within the project or the mount.
    """

    def __init__(self, session: Session, *, owns_mount: bool) -> None:
        super().__init__(session)
        self._owns_mount = owns_mount
        self._dropped = False
        self.review = Reviews(session)
        self.excerpts = Excerpts(session)

    def status(self) -> Status:
        return convert(self._session.call(messages.Describe()), Status)

    def diff(
        self,
        *,
        start: CheckpointLike | None = None,
        end: CheckpointLike | None = None,
        review: bool = False,
        paths: Iterable[StrPath] = (),
    ) -> Diff:
        """What `commit` would keep; with `review`, what `abort` would drop."""
        request = self._scope(start, end, review, paths)
        return Diff(self._session, request, convert(self._session.call(request), list[Change]))

    def report(
        self,
        out: BinaryIO,
        form: DiffForm = "patch",
        *,
        start: CheckpointLike | None = None,
        end: CheckpointLike | None = None,
        review: bool = False,
        paths: Iterable[StrPath] = (),
        everything: bool = False,
    ) -> DiffReport:
        """Write the patch that `cowfs diff` prints, and return what it summarised.

        The form `display` is for reading, not for `git apply`; `stat` only returns sizes.
        """
        request = messages.Report(self._scope(start, end, review, paths), form, everything)
        return convert(self._session.call(request, sink=out.write), DiffReport)

    def _scope(
        self,
        start: CheckpointLike | None,
        end: CheckpointLike | None,
        review: bool,
        paths: Iterable[StrPath],
    ) -> messages.Diff:
        if review and start is not None:
            raise UsageError("a diff starts at a checkpoint or at the review, not at both")
        return messages.Diff(
            references.checkpoint(start), references.checkpoint(end), review, self._under(paths)
        )

    def export_patch(self, file: StrPath | BinaryIO, *, everything: bool = False) -> ExportedPatch:
        """Write the pending changes as a patch for `git apply`, whole however large they are.

        `.git` and ignored paths are left out unless `everything`. A path is replaced atomically.
        """
        from cowfs.api.export import patch

        self._require_sound()
        if isinstance(file, str | os.PathLike):
            return patch.to_file(self._session, file, everything=everything)
        return patch.to_stream(self._session, file, everything=everything)

    def export_branch(self, name: str, message: str | None = None) -> ExportedBranch:
        """Make a git branch of the view's commits, and of its other changes in a commit on top."""
        from cowfs.api.export import branch

        self._require_sound()
        return branch.export(self._session, name, message)

    def log(self, *, limit: int | None = None, paths: Iterable[StrPath] = ()) -> list[LogEntry]:
        """Oldest first. `paths` keeps what concerns them, and `limit` the newest of that."""
        if limit is not None and limit < 0:
            raise UsageError("the limit cannot be negative")
        named = [paths] if isinstance(paths, str | os.PathLike) else paths
        under = list(map(self._relative, named))
        request = messages.Log(None if under else limit)
        entries = convert(self._session.call(request), list[LogEntry])
        return history.concerning(entries, under, limit) if under else entries

    def checkpoint(self, name: str | None = None) -> Checkpoint:
        return convert(self._session.call(messages.Checkpoint(name)), Checkpoint)

    def checkpoints(self) -> list[Checkpoint]:
        return convert(self._session.call(messages.Checkpoints()), list[Checkpoint])

    def commit(
        self,
        message: str | None = None,
        *,
        ours: bool = False,
        theirs: bool = False,
        dry_run: bool = False,
        paths: Iterable[StrPath] | None = None,
        allow_sensitive: bool = False,
    ) -> Committed:
        """Keep all pending changes, or those under `paths`, and make them part of the baseline.

        A private view publishes them. Conflicts with the project's edits raise ConflictError,
        unless `ours` settles them for the view or `theirs` for the project. Sensitive changes
        raise SensitiveError, unless `allow_sensitive`.
        """
        if ours and theirs:
            raise UsageError("conflicts can be settled for the view or for the project, not both")
        side: Side | None = "ours" if ours else "theirs" if theirs else None
        request = messages.Commit(message, side, dry_run, self._chosen(paths), allow_sensitive)
        return convert(self._session.call(request), Committed)

    def commit_text(
        self, path: StrPath, text: bytes, *, expected: bytes, allow_sensitive: bool = False
    ) -> None:
        """Commit `text` as a file's content, while the view keeps what it has: `expected`."""
        request = messages.SettleText(self._relative(path), len(text), True, allow_sensitive)
        self._session.call(request, as_bytes(text) + as_bytes(expected))

    def abort_text(self, path: StrPath, text: bytes, *, expected: bytes) -> None:
        """Put `text` into a file instead of `expected`, as an abort that can be undone."""
        request = messages.SettleText(self._relative(path), len(text), False)
        self._session.call(request, as_bytes(text) + as_bytes(expected))
        self._session.announce([Change(request.path, "modified", "file")])

    def undo(self, *, force: bool = False, touch: bool = False, dry_run: bool = False) -> Undone:
        """Reverse the latest commit or abort; repeated, the one before.

        It raises RefusedError rather than overwrite a newer edit, the view's or the project's.
        In a through view `force` goes on, after a checkpoint. `touch` is as for `abort`.
        """
        undone = convert(self._session.call(messages.Undo(dry_run, force, touch)), Undone)
        if not dry_run and undone.op == "abort":
            self._session.announce(undone.changes)
        return undone

    def gc(self, *, everything: bool = False) -> Collected:
        """Free what the history no longer has to keep; with `everything`, all that undo needs."""
        return convert(self._session.call(messages.Collect(everything)), Collected)

    def update(self) -> Updated:
        """Merge the project's newer edits into a private view. Conflicts get markers there."""
        return convert(self._session.call(messages.Update()), Updated)

    def fork(
        self,
        name: str | None = None,
        *,
        checkpoint: CheckpointLike | None = None,
        mountpoint: StrPath | None = None,
    ) -> "View":
        """Mount a new private view that starts from this one, as it is now or at `checkpoint`."""
        from cowfs.service import mounting

        record = self._session.record
        order = mounting.Order(
            project=record.project,
            mountpoint=None if mountpoint is None else resolve(mountpoint),
            name=f"{self.name[:_FORK_STEM]}-{os.urandom(6).hex()}" if name is None else name,
            in_place=False,
            mode=record.mode if record.mode == "copy" else "private",
            durability=record.durability,
            provider=record.provider if record.has_daemon else None,
            from_=self.name
            if checkpoint is None
            else f"{self.name}@{references.checkpoint(checkpoint)}",
        )
        return View(mounting.mount(self._session.registry, order), owns_mount=True)

    def abort(
        self,
        *,
        to: CheckpointLike | None = None,
        everything: bool = False,
        force: bool = False,
        keep_outside: bool = False,
        dry_run: bool = False,
        paths: Iterable[StrPath] | None = None,
        touch: bool = False,
    ) -> Aborted:
        """Rewind to `to`, else to the open review's checkpoint, else to the baseline.

        `everything` goes to the baseline even when a review is open. Paths that were also edited
        outside raise OutsideEditError, unless `force` rewinds them or `keep_outside` spares them.
        With `paths` only those are rewound. Then, or with `touch`, files get a new mtime.
        """
        if to is not None and everything:
            raise UsageError("an abort goes to a checkpoint or to the baseline, not to both")
        if force and keep_outside:
            raise UsageError("outside edits can be overwritten or kept, not both")
        request = messages.Abort(
            references.checkpoint(to),
            everything,
            force,
            keep_outside,
            dry_run,
            self._chosen(paths),
            touch,
        )
        aborted = convert(self._session.call(request), Aborted)
        if not dry_run:
            self._session.announce(aborted.changes, taken_back=True)
        return aborted

    def check(self) -> list[Problem]:
        """Verify the store. An empty list means that it is sound."""
        return convert(self._session.call(messages.Check()), list[Problem])

    def requests(self) -> dict[str, int]:
        """How many requests of each kind the kernel has sent to the present mount."""
        return convert(self._session.call(messages.Requests()), dict[str, int])

    def unmount(self, *, force: bool = False) -> None:
        """Stop serving, and keep pending changes. `force` detaches a mount that is in use."""
        if force:
            self._end_processes()
        self._session.unmount(force=force)
        self._end_commands()

    def drop(self, *, force: bool = False) -> None:
        """Unmount and remove the view. Pending changes refuse this, unless `force` aborts them."""
        from cowfs.service.dropping import drop

        if force:
            self._end_processes()
        drop(self._session, force=force)
        self._dropped = True
        self._end_commands()

    def close(self) -> None:
        """End this handle's commands and its connection to the daemon. The view stays as it is."""
        self._end_commands()
        self._session.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        exception: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        try:
            self._end_processes()
            if self._owns_mount and not self._dropped:
                self._leave(exception)
        finally:
            self.close()

    def __repr__(self) -> str:
        return f"<cowfs.View {self.name!r} of {str(self.project)!r}>"

    def _chosen(self, paths: Iterable[StrPath] | None) -> tuple[str, ...]:
        """A filter that has let nothing through must not settle everything."""
        if paths is None:
            return ()
        named = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
        if not named:
            raise UsageError("no path was given", hint="leave out `paths` to settle everything")
        return self._under(named)

    def _leave(self, exception: BaseException | None) -> None:
        if exception is None or (isinstance(exception, SystemExit) and exception.code in (None, 0)):
            self.unmount()
            return
        for step in (self.abort, self.unmount):
            try:
                step()
            except Error as error:
                # The caller's own exception is the one that matters.
                exception.add_note(f"cowfs could not {step.__name__} view {self.name}: {error}")

    def _require_sound(self) -> None:
        """Reading a file verifies no seal, and an export would pass the damage on."""
        if problems := [problem for problem in self.check() if problem.path]:
            raise DamagedStoreError(
                f"nothing was exported: {problems[0].file}: {problems[0].message}",
                hint="settle these paths first, or write them anew",
                paths=sorted({str(problem.path) for problem in problems}),
            )
