"""The result of `View.diff`."""

import io
from typing import BinaryIO

from cowfs.results import Change
from cowfs.service import messages
from cowfs.service.session import Session


class Diff:
    """The net changes between two trees. It is true if there are any."""

    def __init__(self, session: Session, request: messages.Diff, changes: list[Change]) -> None:
        self._session = session
        self._request = request
        self.changes = changes

    def patch(self, *, everything: bool = False) -> str:
        """A patch for `git apply`, made when this is called.

        `.git` and ignored paths are left out unless `everything`. Bytes that are not UTF-8 are
        surrogate escapes.
        """
        out = io.BytesIO()
        self.write_patch(out, everything=everything)
        return out.getvalue().decode(errors="surrogateescape")

    def write_patch(self, out: BinaryIO, *, everything: bool = False) -> None:
        """The same patch as bytes, without holding all of it in memory."""
        self._session.call(messages.Patch(self._request, everything), sink=out.write)

    def __bool__(self) -> bool:
        return bool(self.changes)

    def __repr__(self) -> str:
        return f"<cowfs.Diff of {len(self.changes)} changes>"
