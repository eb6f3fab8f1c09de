"""What each part of a `View` builds on."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from cowfs.api import references
from cowfs.service.locations import StrPath
from cowfs.service.session import Session

if TYPE_CHECKING:
    from pathlib import Path


class Handle:
    def __init__(self, session: Session) -> None:
        self._session = session

    @property
    def name(self) -> str:
        return self._session.record.name

    @property
    def path(self) -> "Path":
        """The mountpoint."""
        from pathlib import Path

        return Path(self._session.record.mountpoint)

    @property
    def project(self) -> "Path":
        from pathlib import Path

        return Path(self._session.record.project)

    @property
    def warnings(self) -> list[str]:
        """What the mount cannot cover, and any recovery that this handle has had to do."""
        return self._session.warnings

    def _under(self, paths: Iterable[StrPath]) -> tuple[str, ...]:
        return references.under(self._session.record, paths)

    def _relative(self, path: StrPath) -> str:
        return references.relative(self._session.record, path)


def as_bytes(data: bytes) -> bytes:
    """Of any buffer. A text raises TypeError."""
    return data if isinstance(data, bytes) else memoryview(data).tobytes()
