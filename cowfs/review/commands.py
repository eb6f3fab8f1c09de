"""What the journal knows of a command that runs in the view."""

import os

from cowfs.errors import UnknownCheckpointError
from cowfs.results import Change
from cowfs.review.workspace import Workspace


def begin(workspace: Workspace, line: str, pid: int) -> tuple[int, int]:
    """The id of the command's checkpoint, and where the log stood."""
    with workspace.recording() as engine:
        return engine.checkpoint(None, "exec", pid, _encoded(line)).id, engine.log.now


def changes(workspace: Workspace, checkpoint: int) -> list[Change]:
    if workspace.is_surely_at(checkpoint):
        return []
    try:
        return workspace.diff(start=str(checkpoint))
    except UnknownCheckpointError:
        # A commit or an abort came in between, so all that is pending came later.
        return workspace.diff()


def denied(workspace: Workspace, text: str, pid: int) -> None:
    with workspace.recording() as engine:
        engine.log.add("denied", pid, b"network: " + _encoded(text))


def _encoded(text: str) -> bytes:
    try:
        return os.fsencode(text)
    except UnicodeError:
        return text.encode(errors="backslashreplace")
