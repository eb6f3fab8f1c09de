"""What was moved out of the project's own `.git`. No snapshot of a git view has that, so it looks
new, and a restore would delete the only copy."""

import os
from collections.abc import Collection

from cowfs.engine.git.snapshots import Snapshot, with_ancestors
from cowfs.engine.selection import lies_under
from cowfs.errors import RefusedError

_SIGNS = ((b"HEAD", b"objects"), (b"info", b"pack"))
"""Of a git directory, and of an object store."""


def find(past: Snapshot, present: Snapshot, paths: Collection[bytes], since: int) -> list[bytes]:
    """The new repositories among `paths` that hold something older than the time `since`, which
    `past` has nowhere. RefusedError if one is where a file has to come back."""
    new = {path for path in paths if _is_gits(present, path) and not _is_gits(past, path)}
    known = {entry.identity for entry in past.entries.values()} if new else set()
    old = with_ancestors(
        path
        for path in (paths if new else ())
        if (entry := present.get(path)) and 0 < entry.ctime < since and entry.identity not in known
    )
    found: list[bytes] = []
    for path in sorted(new & old):
        if not lies_under(path, found):
            found.append(path)
    if blocking := [path for path in found if _displaces_a_file(past, path)]:
        raise RefusedError(
            "a repository that was moved here is where a file has to come back:",
            paths=map(os.fsdecode, blocking),
            hint="nothing was changed; move it back, or elsewhere",
        )
    return found


def notice(directory: bytes) -> str:
    return f"{os.fsdecode(directory)} was left alone: it was moved there, and no snapshot has it"


def _is_gits(snapshot: Snapshot, path: bytes) -> bool:
    return any(all(snapshot.get(path + b"/" + name) for name in names) for names in _SIGNS)


def _displaces_a_file(past: Snapshot, path: bytes) -> bool:
    return any(past.get(each) and not past.has_directory(each) for each in with_ancestors([path]))
