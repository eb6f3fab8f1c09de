"""A view's changes and contents in detail, for exports and the interactive review."""

from collections.abc import Sequence
from typing import BinaryIO

from msgspec import convert

from cowfs.results import Span
from cowfs.review.inventory import Entry, Piece
from cowfs.service import messages
from cowfs.service.session import Session

# In characters, each of which JSON may spell with twelve.
_PATHS_PER_REQUEST = 500_000


class Excerpts:
    def __init__(self, session: Session) -> None:
        self._session = session

    def inventory(self, span: Span, *, open_renamed: bool = False) -> list[Entry]:
        """With `open_renamed`, each file in a renamed directory is a rename of its own."""
        return convert(self._session.call(messages.Inventory(span, open_renamed)), list[Entry])

    def contents(
        self, span: Span, paths: Sequence[str], out: BinaryIO, *, old: bool, limit: int | None
    ) -> dict[str, Piece]:
        """Append to `out` those of the paths that are files or symlinks on one side."""
        found = {}
        for batch in _batches(paths):
            start = out.seek(0, 2)
            request = messages.Contents(span, tuple(batch), old, limit)
            pieces = convert(self._session.call(request, sink=out.write), list[Piece | None])
            for path, piece in zip(batch, pieces, strict=True):
                if piece is not None:
                    offset = None if piece.offset is None else start + piece.offset
                    found[path] = Piece(piece.mode, piece.size, offset, piece.ignored)
        return found


def _batches(paths: Sequence[str]) -> list[list[str]]:
    batches: list[list[str]] = []
    room = 0
    for path in paths:
        if room < len(path):
            batches.append([])
            room = _PATHS_PER_REQUEST
        batches[-1].append(path)
        room -= len(path)
    return batches
