"""Waiting until what was done to an object, or to a whole filesystem, is on the disk."""

import contextlib
import errno
import stat

from cowfs.disk.composed import flush_entry as flush_entry
from cowfs_windows.disk import descriptors, entries


def flush(fd: int) -> None:
    """A regular file or a directory, with its attributes.

    That takes the right to write. A read-only file is therefore flushed when cowfs makes it so,
    and one that another program keeps writers from is left to the system.
    """
    known = descriptors.about(fd)
    try:
        if known.handle:
            descriptors.flush_if_free(fd)
    except OSError as error:
        # Some filesystems cannot flush a directory.
        if not known.status.is_directory or error.errno not in (errno.ENOTSUP, errno.EINVAL):
            raise


def flush_filesystem(directory: int) -> None:
    """Only an administrator may flush a volume, so this flushes all below `directory`. The engine
    asks for it only when it does not know what it changed, as after a kill."""
    above = [(entries.duplicate(directory), entries.names(directory))]
    try:
        while above:
            fd, waiting = above[-1]
            if not waiting:
                flush(fd)
                entries.close(above.pop()[0])
                continue
            name = waiting.pop()
            with contextlib.suppress(FileNotFoundError, PermissionError):
                mode = entries.status(fd, name).st_mode
                if stat.S_ISREG(mode):
                    flush_entry(fd, name)
                elif stat.S_ISDIR(mode):
                    above.append((entries.open_entry(fd, name, entries.LOCATE), []))
                    above[-1][1].extend(entries.names(above[-1][0]))
    finally:
        for fd, _ in above:
            entries.close(fd)
