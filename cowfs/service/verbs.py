"""What each request does. The daemon runs these, and so does a client of an unmounted view."""

import contextlib
import gc
import io
import os
from collections.abc import Iterator
from tempfile import SpooledTemporaryFile
from typing import BinaryIO, assert_never, cast

import msgspec

from cowfs.errors import Error, UsageError
from cowfs.review import commands
from cowfs.review.baseline import read_baseline
from cowfs.review.workspace import Workspace
from cowfs.service import messages
from cowfs.service.registry import Entry, Slot

_PATCH_IN_MEMORY = 32 << 20


class Call(msgspec.Struct, frozen=True):
    request: messages.AnyRequest
    pid: int
    payload: bytes = b""


class Reply(msgspec.Struct, frozen=True):
    result: object = None
    payload: BinaryIO = msgspec.field(default_factory=io.BytesIO)


def leaves_garbage(request: messages.AnyRequest) -> bool:
    if isinstance(request, messages.Commit | messages.Abort):
        return not request.dry_run
    return isinstance(request, messages.Update)


def perform(workspace: Workspace, view: Entry, call: Call, watching: str | None = None) -> Reply:
    """`watching` is the mount's, and None when there is no mount."""
    request, pid = call.request, call.pid
    match request:
        case messages.Describe():
            return Reply(status(workspace, view, watching))
        case messages.Warnings():
            return Reply(workspace.warnings(in_place=view.record.in_place))
        case messages.Diff():
            with _uncollected():
                return Reply(workspace.diff(**msgspec.structs.asdict(request)))
        case messages.Patch() | messages.Report():
            with _uncollected():
                return _patch(workspace, view, request)
        case messages.Excerpt():
            from cowfs.service import excerpts

            return excerpts.perform(workspace, view, request)
        case messages.Log():
            return Reply(workspace.log(limit=request.limit))
        case messages.Checkpoints():
            return Reply(workspace.checkpoints())
        case messages.Check():
            return Reply(workspace.check())
        case messages.Look() | messages.Alter():
            from cowfs.service import tools

            return tools.perform(workspace, request, call)
        case messages.ReadBaseline():
            return Reply(payload=io.BytesIO(read_baseline(workspace, request.path, request.limit)))
        case messages.Checkpoint():
            return Reply(workspace.checkpoint(request.name, pid=pid))
        case messages.Commit():
            return Reply(workspace.commit(**msgspec.structs.asdict(request), pid=pid))
        case messages.SettleText():
            workspace.settle_text(
                request.path,
                call.payload[: request.length],
                call.payload[request.length :],
                commits=request.commits,
                allow_sensitive=request.allow_sensitive,
                pid=pid,
            )
            return Reply()
        case messages.Undo():
            return Reply(workspace.undo(**msgspec.structs.asdict(request), pid=pid))
        case messages.Collect():
            return Reply(workspace.gc(everything=request.everything))
        case messages.Update():
            return Reply(workspace.update(pid=pid))
        case messages.Fork():
            _fork(workspace, view, request, pid)
            return Reply()
        case messages.Abort():
            return Reply(workspace.abort(**msgspec.structs.asdict(request), pid=pid))
        case messages.BeginReview():
            return Reply(workspace.begin_review(request.kind, request.label, pid=pid))
        case messages.SkipReview():
            return Reply(workspace.skip_review(pid=pid))
        case messages.BeginCommand():
            checkpoint, since = commands.begin(workspace, request.line, pid)
            return Reply({"checkpoint": checkpoint, "since": since})
        case messages.EndCommand():
            listed = request.lists_changes
            changes = commands.changes(workspace, request.checkpoint) if listed else []
            return Reply(messages.Traces(changes, workspace.denials(request.since)))
        case messages.Denied():
            commands.denied(workspace, request.text, pid)
            return Reply()
        # A daemon answers these itself. With no mount there is nothing to count or to end.
        case messages.Requests():
            return Reply({})
        case messages.Unmount() | messages.Progress():
            return Reply()
        case _:
            assert_never(request)


def _fork(workspace: Workspace, view: Entry, request: messages.Fork, pid: int) -> None:
    if not _is_path(request.directory):
        raise UsageError(f"{request.directory!r} is not a path")
    slot = Slot(request.directory)
    with slot.pinned():
        fork = slot.find()
        if fork is None or (fork.state, fork.uid) != ("forking", request.uid):
            raise Error("the fork was given up before its store was made")
        if fork.commons != view.record.commons:
            raise Error(f"view {view.record.name} was replaced while it was being forked")
        workspace.fork(fork.store, uid=fork.uid, checkpoint=request.checkpoint, pid=pid)


def _is_path(text: str) -> bool:
    try:
        return b"\0" not in os.fsencode(text)
    except UnicodeError:
        return False


def status(workspace: Workspace, view: Entry, watching: str | None) -> messages.Status:
    record = view.record
    summary = workspace.summary()
    served = watching is not None
    return messages.Status(
        name=record.name,
        project=record.project,
        mountpoint=record.mountpoint,
        mounted=served if record.has_daemon else record.state == "mounted",
        pid=os.getpid() if served else None,
        requested_mode=record.requested_mode,
        mode=record.mode,
        provider=record.provider,
        visibility=record.visibility,
        durability=record.durability,
        fallback_reason=record.fallback_reason,
        tainted=bool(summary.tainted_paths),
        store=record.store,
        watching=watching,
        group_commit_ms=record.group_commit_ms,
        review_mode=record.review_mode,
        barriers=workspace.engine.store.journal.barriers,
        quota=workspace.engine.quota.limit,
        **msgspec.structs.asdict(summary),
    )


@contextlib.contextmanager
def _uncollected() -> Iterator[None]:
    """A large diff makes millions of objects, which the cycle collector would keep walking."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _patch(workspace: Workspace, view: Entry, request: messages.Patch | messages.Report) -> Reply:
    # Made whole before any of it is sent, so that a slow reader does not hold up other verbs.
    # The overflow goes to the state directory, because $TMPDIR may lie in the mount.
    spool = SpooledTemporaryFile(_PATCH_IN_MEMORY, dir=view.slot.directory)  # noqa: SIM115
    out = cast(BinaryIO, spool)
    scope = msgspec.structs.asdict(request.of)
    scope["everything"] = request.everything
    try:
        if isinstance(request, messages.Report):
            return Reply(workspace.report(out, request.form, **scope), out)
        workspace.patch(out, **scope)
        return Reply(payload=out)
    except BaseException:
        out.close()
        raise
