"""From the ways in which a caller names a path or a checkpoint to the daemon's one."""

import os
from collections.abc import Iterable

from cowfs import host
from cowfs.errors import PathError
from cowfs.results import Checkpoint
from cowfs.service.locations import StrPath, holds
from cowfs.service.registry import Record


def under(record: Record, paths: Iterable[StrPath]) -> tuple[str, ...]:
    """None stand for everything."""
    named = [paths] if isinstance(paths, str | os.PathLike) else paths
    found = tuple(relative(record, path) for path in named)
    return () if "." in found else found


def relative(record: Record, path: StrPath) -> str:
    text = os.fspath(path)
    try:
        if not text or b"\0" in os.fsencode(text):
            raise PathError(f"{text!r} is not a path", errno="EINVAL")
    except UnicodeEncodeError:
        raise PathError(f"{text!r} is not a path", errno="EINVAL") from None
    normal = os.path.normpath(text)
    if os.path.isabs(normal):
        parent, name = os.path.split(normal)
        for spelling in (normal, os.path.join(os.path.realpath(parent), name)):
            for root in (record.mountpoint, record.project):
                if holds(root, spelling):
                    return host.slashed(os.path.relpath(spelling, root))
    elif normal.split(os.sep)[0] != ".." and not os.path.splitdrive(normal)[0]:
        return host.slashed(normal)
    raise PathError(f"{text} is outside the view", errno="EXDEV")


def checkpoint(given: Checkpoint | int | str | None) -> str | None:
    if given is None:
        return None
    return str(given.id if isinstance(given, Checkpoint) else given)
