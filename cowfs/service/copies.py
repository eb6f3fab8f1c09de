"""The directory of a copy view's working copy: knowing it again, and removing it.

The caller holds the view's lock.
"""

import os
from contextlib import suppress

from cowfs.disk import attributes, entries, removal
from cowfs.errors import Error
from cowfs.service import mountpoints
from cowfs.service.registry import Record, Slot


def identity(directory: str) -> str | None:
    try:
        fd = entries.open_root(directory)
    except (FileNotFoundError, NotADirectoryError):
        return None
    try:
        return f"{attributes.status(fd).st_ino}-{entries.generation(fd)}"
    finally:
        entries.close(fd)


def require(slot: Slot) -> str:
    """Its absence must not pass for the deletion of every file, so a new one is filled instead."""
    record = slot.load()
    path, known = record.mountpoint, record.copy_identity.partition(" ")[0]
    if identity(path) == known:
        return record.copy_identity
    if os.path.isdir(path) and os.listdir(path):
        raise Error(
            f"{path} is no longer the working copy of view {record.name}",
            hint="move this directory away. Put the latest working copy back, or else cowfs makes"
            " a new one, into which you can copy your files",
        )
    # Without generations, a directory that is made again can look like the one that was deleted.
    slot.update(copy_identity="")
    mountpoints.make(path)
    return slot.update(copy_identity=f"{identity(path)} {os.urandom(4).hex()}").copy_identity


def remove(record: Record) -> None:
    """All in it, but nothing in another directory that has come to have its path."""
    if identity(record.mountpoint) != record.copy_identity.partition(" ")[0]:
        return
    fd = entries.open_root(record.mountpoint)
    try:
        with suppress(PermissionError):
            attributes.set_mode(fd, attributes.status(fd).st_mode | 0o700)
        for name in entries.names(fd):
            for _ in removal.removing(fd, name):
                pass
    finally:
        entries.close(fd)
