"""Waiting until what was done to an object, or to a whole filesystem, is on the disk."""

import os

from cowfs.disk import entries
from cowfs.disk.composed import flush_entry as flush_entry
from cowfs.disk.libc import checked, libc


def flush(fd: int) -> None:
    """A regular file or a directory, with its attributes. Any descriptor will do, O_PATH too."""
    readable = entries.reopen(fd, entries.READ)
    try:
        os.fsync(readable)
    finally:
        os.close(readable)


def flush_filesystem(directory: int) -> None:
    readable = entries.reopen(directory, entries.READ)
    try:
        checked(libc.syncfs(readable))
    finally:
        os.close(readable)
