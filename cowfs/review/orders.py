"""What a user asks of a commit or an abort. Without `paths`, it concerns everything."""

from msgspec import Struct

from cowfs.results import Side


class CommitOrder(Struct, frozen=True):
    message: bytes | None
    side: Side | None
    allow_sensitive: bool
    dry_run: bool
    paths: list[bytes]
    pid: int


class AbortOrder(Struct, frozen=True):
    force: bool
    keep_outside: bool
    touch: bool
    dry_run: bool
    paths: list[bytes]
    pid: int


class UndoOrder(Struct, frozen=True):
    force: bool
    touch: bool
    dry_run: bool
    pid: int
