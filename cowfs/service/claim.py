"""One mounted through view per project, even across state directories and users.

Two through views would each take the other's writes for outside edits. A daemon marks its project
with a read lock on one byte of the directory, and each ancestor on another. No tool can be kept
waiting by these: a directory cannot be opened for writing, so nobody can want a write lock on it,
and flock is a separate world. The marks vanish with the daemon, and leave nothing on disk.
"""

import fcntl
import os
import random
import struct
import time
from contextlib import ExitStack
from pathlib import PurePosixPath

from cowfs.errors import BusyError

_FLOCK = struct.Struct("hhqqi4x")
_PROJECT = int.from_bytes(b"cowfs")
_ANCESTOR = _PROJECT + 1
_ATTEMPTS = 6


def claim(project: str) -> ExitStack:
    """Mark the project until the result is closed. Call it before mounting over the project."""
    for _ in range(_ATTEMPTS):
        with ExitStack() as marks:
            rival = _mark_and_look(project, marks)
            if rival is None:
                return marks.pop_all()
        # Each marks before it looks, so two racers cannot both win; but both can lose.
        time.sleep(random.uniform(0, 0.04))
    raise BusyError(
        f"a through view from another state directory is mounted on {rival}",
        hint="a project can have one through view; unmount that one first",
    )


def _mark_and_look(project: str, marks: ExitStack) -> str | None:
    for directory in (project, *map(str, PurePosixPath(project).parents)):
        own = directory == project
        try:
            descriptor = os.open(directory, os.O_RDONLY | os.O_DIRECTORY)
            marks.callback(os.close, descriptor)
            _lock(descriptor, fcntl.F_OFD_SETLK, fcntl.F_RDLCK, _PROJECT if own else _ANCESTOR)
            if _marked(descriptor, _PROJECT):
                return directory
            if own and _marked(descriptor, _ANCESTOR):
                return f"a directory inside {project}"
        except OSError:
            # Unreadable, or on a filesystem without locks: the registry's own check remains.
            continue
    return None


def _marked(descriptor: int, byte: int) -> bool:
    return _lock(descriptor, fcntl.F_OFD_GETLK, fcntl.F_WRLCK, byte) != fcntl.F_UNLCK


def _lock(descriptor: int, command: int, kind: int, byte: int) -> int:
    reply = fcntl.fcntl(descriptor, command, _FLOCK.pack(kind, os.SEEK_SET, byte, 1, 0))
    return int(_FLOCK.unpack(reply)[0])
