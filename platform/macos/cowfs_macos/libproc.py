"""What the kernel tells of processes."""

import ctypes
import errno
import os
import struct
from typing import NamedTuple

from cowfs_macos import darwin

_PROC_ALL_PIDS, _PROC_PIDTBSDINFO = 1, 3
_BSDINFO = struct.Struct("=4xI8xI28x16s56xQQ")  # state, parent, name, start
_SZOMB = 5
_IS_VOLUME, _NOT_WATCHERS = 1, 2
_MOST_PIDS = 100_000
_CTL_KERN, _KERN_PROCARGS2 = 1, 49
_ARG_MAX = 1 << 20


class Process(NamedTuple):
    pid: int
    parent: int
    name: str
    started: int
    """In microseconds."""


def process(pid: int) -> Process:
    """OSError if it has ended, or is another user's."""
    found = ctypes.create_string_buffer(_BSDINFO.size)
    size = darwin.libc.proc_pidinfo(pid, _PROC_PIDTBSDINFO, ctypes.c_uint64(0), found, len(found))
    state, parent, name, seconds, microseconds = _BSDINFO.unpack(found)
    if size != len(found) or state == _SZOMB:
        raise darwin.failure(errno.ESRCH)
    name = os.fsdecode(name.partition(b"\0")[0])
    return Process(pid, parent, name, seconds * 10**6 + microseconds)


def pids() -> list[int]:
    return _listed("proc_listpids")


def users_of(volume: str) -> list[int]:
    return _listed("proc_listpidspath", os.fsencode(volume), _IS_VOLUME | _NOT_WATCHERS)


def _listed(function: str, *arguments: object) -> list[int]:
    found = (ctypes.c_int * _MOST_PIDS)()
    size = darwin.call(function, _PROC_ALL_PIDS, 0, *arguments, found, ctypes.sizeof(found))
    return [pid for pid in found[: size // ctypes.sizeof(ctypes.c_int)] if pid]


def first_words(pid: int) -> list[bytes]:
    """The arguments and the variables that a process was started with."""
    return darwin.sysctl((_CTL_KERN, _KERN_PROCARGS2, pid), _ARG_MAX)[4:].split(b"\0")
