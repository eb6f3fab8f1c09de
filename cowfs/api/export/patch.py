"""Where an exported patch goes."""

import os
from contextlib import ExitStack
from typing import BinaryIO

from msgspec import convert

from cowfs.api.excerpts import Excerpts
from cowfs.api.export import taints
from cowfs.api.export.files import replacing
from cowfs.api.export.repository import locate
from cowfs.errors import Error, PathError, UsageError
from cowfs.results import ExportedPatch
from cowfs.service import attendance, messages
from cowfs.service.locations import StrPath, holds, resolve
from cowfs.service.mountpoints import mount_holding
from cowfs.service.session import Session

_OPENING = b"diff --git "


def to_stream(session: Session, out: BinaryIO, *, everything: bool) -> ExportedPatch:
    request = messages.WholePatch("pending", everything)
    exported = convert(session.call(request, sink=out.write), ExportedPatch)
    if tainted := taints.paths(session):
        changes = (e.change for e in Excerpts(session).inventory("pending", open_renamed=True))
        held = (change for change in changes if everything or not change.ignored)
        exported.notices.extend(
            f"the patch also has edits from outside the view in {path}"
            for path in taints.among(held, tainted)
        )
    if exported.left_out:
        exported.notices.extend(
            f"{path} is left out as ignored, though git tracks it" for path in _missed(session)
        )
    return exported


def _missed(session: Session) -> list[str]:
    """The view knows only the indexes within it: not a linked worktree's, nor one from above."""
    project = session.record.project
    if os.path.isdir(os.path.join(project, ".git")):
        return []
    try:
        tracked = locate(project).tracked()
    except (Error, OSError):
        return []
    changes = (entry.change for entry in Excerpts(session).inventory("pending"))
    return [c.path for c in changes if c.ignored and os.fsencode(c.path) in tracked]


def to_file(session: Session, file: StrPath, *, everything: bool) -> ExportedPatch:
    session.call(messages.Checkpoints())  # Clears a dead mount, which the path may lead into.
    path = os.fspath(file)
    resolved = resolve(path)
    try:
        if os.path.exists(path) and not os.path.isfile(path):
            with open(path, "wb") as device:  # A rename would replace a FIFO or /dev/null itself.
                return to_stream(session, device, everything=everything)
        with ExitStack() as ending, replacing(_beside_the_view(session, resolved)) as out:
            exported = to_stream(session, out, everything=everything)
            ending.enter_context(attendance.whole("export"))  # Covers the rename.
    except OSError as error:
        raise PathError(f"cannot write {path}: {error.strerror}") from error
    session.call(messages.Checkpoints())  # Makes the mount show the file.
    return exported


def _beside_the_view(session: Session, path: str) -> str:
    """Written through the mount, the patch would be a pending change, and go with the abort."""
    record = session.record
    root = next((each for each in (record.mountpoint, record.project) if holds(each, path)), None)
    if root is None:
        return path
    relative = os.path.relpath(path, root)
    if (record.in_place and mount_holding(root)) or any(
        holds(os.path.join(root, changed), path)
        for entry in Excerpts(session).inventory("pending")
        for changed in entry.paths
        if entry.change.change != "metadata" or entry.change.type != "directory"
    ):
        raise UsageError(
            f"an abort would take back a patch at {relative}",
            hint="name a file outside the project",
        )
    target = os.path.join(record.project, relative)
    if not _is_replaceable(target):
        raise UsageError(
            f"{relative} is not a patch, and no abort could bring it back",
            hint="name a new file, or one outside the project",
        )
    return target


def _is_replaceable(path: str) -> bool:
    try:
        with open(path, "rb") as file:
            return file.read(len(_OPENING)) in (b"", _OPENING)
    except FileNotFoundError:
        return True
