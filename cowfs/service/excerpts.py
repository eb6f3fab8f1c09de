"""The requests on which exports and the interactive review are built."""

from tempfile import SpooledTemporaryFile
from typing import BinaryIO, assert_never, cast

from cowfs.review import branching, excerpts, wholepatch
from cowfs.review.changes import differences
from cowfs.review.queries import rendering
from cowfs.review.workspace import Workspace
from cowfs.service import messages
from cowfs.service.registry import Entry
from cowfs.service.verbs import Reply

_IN_MEMORY = 8 << 20


def perform(workspace: Workspace, view: Entry, request: messages.AnyExcerpt) -> Reply:
    # The overflow goes to the state directory, because $TMPDIR may lie in the mount.
    out = cast(BinaryIO, SpooledTemporaryFile(_IN_MEMORY, dir=view.slot.directory))  # noqa: SIM115
    try:
        return Reply(_answer(workspace, view.record.project, request, out), out)
    except BaseException:
        out.close()
        raise


def _answer(
    workspace: Workspace, project: str, request: messages.AnyExcerpt, out: BinaryIO
) -> object:
    with workspace.comparing(request.span) as (trees, conventions):
        match request:
            case messages.Inventory():
                found = differences(trees, conventions, open_renamed=request.open_renamed)
                changes = rendering(trees).changes(found, project=project)
                return excerpts.entries(trees, found, changes)
            case messages.Contents():
                return excerpts.contents(
                    trees, out, request.paths, old=request.old, limit=request.limit
                )
            case messages.WholePatch():
                found = differences(trees, conventions, open_renamed=True)
                changes = rendering(trees).changes(found)
                return wholepatch.write_whole(
                    out, trees, found, changes, everything=request.everything
                )
            case messages.GitHistory():
                return branching.history(trees, request.branch)
            case _:
                assert_never(request)
