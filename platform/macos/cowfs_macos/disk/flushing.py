"""Waiting until what was done to an object, or to a whole volume, is on the disk."""

from cowfs.disk.composed import flush_entry as flush_entry
from cowfs_macos import darwin
from cowfs_macos.disk import data, entries, handles


def flush(fd: int) -> None:
    if not handles.is_token(fd):
        data.sync(fd)
        return
    readable = entries.reopen(fd, entries.READ)
    try:
        data.sync(readable)
    finally:
        entries.close(readable)


def flush_filesystem(directory: int) -> None:
    darwin.sync_volume(handles.usable(directory))
    darwin.sync(directory)
