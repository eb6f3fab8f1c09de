"""Directory watches through inotify, which works nearly everywhere but cannot tell who wrote."""

import ctypes
import os
import struct
from collections.abc import Callable

_CHANGE = 0x2 | 0x4 | 0x8  # modify, attrib, close after writing
_ENTRY = 0x40 | 0x80 | 0x100 | 0x200  # moved from, moved to, create, delete
_UNMOUNT = 0x2000
_OVERFLOW = 0x4000
_WATCH_ENDED = 0x8000
_ONLYDIR = 0x01000000

_HEADER = struct.Struct("=iI4xI")  # watch, mask, size of the padded name

_libc = ctypes.CDLL(None, use_errno=True)


class Inotify:
    """One inotify instance. The caller serialises all calls."""

    kind = "inotify"

    def __init__(self) -> None:
        """Raise OSError if the kernel refuses."""
        self.fd: int = _libc.inotify_init1(os.O_CLOEXEC | os.O_NONBLOCK)
        if self.fd < 0:
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
        self._tokens: dict[int, int] = {}
        self._ended: list[int] = []

    def add(self, fd: int, fsid: bytes, token: int) -> bool:
        """The fsid is not needed: the kernel numbers watches across filesystems."""
        watch = _libc.inotify_add_watch(
            self.fd, b"/proc/self/fd/%d" % fd, _CHANGE | _ENTRY | _ONLYDIR
        )
        if watch < 0:
            return False
        self._tokens[watch] = token
        return True

    def parse(self, data: bytes, report: Callable[[int, bytes, bool, bool], None]) -> bool:
        """Report each event, ours included, and return whether the kernel lost any."""
        lost = False
        end = 0
        while end < len(data):
            watch, mask, size = _HEADER.unpack_from(data, end)
            end += _HEADER.size + size
            if mask & (_OVERFLOW | _UNMOUNT):
                lost = True
            elif mask & _WATCH_ENDED:
                self._ended.append(watch)
            elif (token := self._tokens.get(watch)) is not None:
                report(token, data[end - size : end].rstrip(b"\0"), bool(mask & _ENTRY), False)
        return lost

    def caught_up(self) -> None:
        """Forget deleted directories."""
        while self._ended:
            self._tokens.pop(self._ended.pop(), None)
