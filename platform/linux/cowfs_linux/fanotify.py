"""Directory watches through unprivileged fanotify, which can tell our changes from others'."""

import ctypes
import errno
import os
import struct
from collections.abc import Callable

_CLOEXEC_NONBLOCK = 0x1 | 0x2
_REPORT_DFID_NAME = 0x400 | 0x800
_MARK_ADD = 0x1
_MARK_ONLYDIR = 0x8
_MARK_FLUSH = 0x80

_MODIFY = 0x2
_ATTRIB = 0x4
_CLOSE_WRITE = 0x8
_ENTRY = 0x40 | 0x80 | 0x100 | 0x200  # moved from, moved to, create, delete
_DELETE_SELF = 0x400
_OVERFLOW = 0x4000
_ON_CHILD = 0x08000000
_ONDIR = 0x40000000
_REPORTED = _MODIFY | _ATTRIB | _CLOSE_WRITE | _ENTRY
_MASK = _REPORTED | _DELETE_SELF | _ON_CHILD | _ONDIR

_AT_EMPTY_PATH = 0x1000
_AT_HANDLE_FID = 0x200
_MAX_HANDLE = 128

_METADATA = struct.Struct("=I4xQ4xi")  # length, mask, pid
# The one record that follows: a 4-byte header, the fsid, a file handle, and a name ended by NUL.
_KEY_OFFSET = _METADATA.size + 4
_FSID_SIZE = 8
_HANDLE_HEADER = struct.Struct("=I4x")  # the size of what follows, and a type

_libc = ctypes.CDLL(None, use_errno=True)
_libc.fanotify_mark.argtypes = [
    ctypes.c_int,
    ctypes.c_uint,
    ctypes.c_uint64,
    ctypes.c_int,
    ctypes.c_char_p,
]


class Fanotify:
    """One fanotify group. The caller serialises all calls."""

    kind = "fanotify"

    def __init__(self, root_fd: int) -> None:
        """Raise OSError if the kernel, or the filesystem of that directory, refuses."""
        self.fd: int = _libc.fanotify_init(_CLOEXEC_NONBLOCK | _REPORT_DFID_NAME, os.O_RDONLY)
        if self.fd < 0:
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
        self._pid = os.getpid()
        self._tokens: dict[bytes, int] = {}
        self._deleted: list[bytes] = []
        self._handle_flags = _AT_EMPTY_PATH | _AT_HANDLE_FID
        if self._handle(root_fd) is None or not self._mark(root_fd):
            code = ctypes.get_errno()
            os.close(self.fd)
            raise OSError(code, os.strerror(code))
        _libc.fanotify_mark(self.fd, _MARK_FLUSH, 0, root_fd, None)

    def add(self, fd: int, fsid: bytes, token: int) -> bool:
        handle = self._handle(fd)
        if handle is None or not self._mark(fd):
            return False
        self._tokens[fsid + handle] = token
        return True

    def parse(self, data: bytes, report: Callable[[int, bytes, bool, bool], None]) -> bool:
        """Report each event of another process, and return whether the kernel lost any."""
        lost = False
        unpack, own_pid = _METADATA.unpack_from, self._pid
        end = 0
        while end < len(data):
            start = end
            length, mask, pid = unpack(data, start)
            end += length
            if pid == own_pid and not mask & (_DELETE_SELF | _OVERFLOW):
                continue
            if mask & _OVERFLOW or length <= _KEY_OFFSET:
                lost = True
                continue
            handle = start + _KEY_OFFSET + _FSID_SIZE
            name_start = handle + _HANDLE_HEADER.size + _HANDLE_HEADER.unpack_from(data, handle)[0]
            key = data[start + _KEY_OFFSET : name_start]
            if mask & _DELETE_SELF:
                self._deleted.append(key)
            token = self._tokens.get(key)
            if token is not None and pid != own_pid and mask & _REPORTED:
                name = data[name_start:end].partition(b"\0")[0]
                entry, written = bool(mask & _ENTRY), bool(mask & _MODIFY)
                report(token, b"" if name == b"." else name, entry, written)
        return lost

    def caught_up(self) -> None:
        """Forget deleted directories.

        Not sooner: the kernel merges a deletion into an earlier event on the same directory,
        ahead of the events that emptied it.
        """
        while self._deleted:
            self._tokens.pop(self._deleted.pop(), None)

    def _mark(self, fd: int) -> bool:
        # An O_PATH descriptor is refused by itself, but accepted as the start of a path.
        return not _libc.fanotify_mark(self.fd, _MARK_ADD | _MARK_ONLYDIR, _MASK, fd, b".")

    def _handle(self, fd: int) -> bytes | None:
        """The directory's `struct file_handle`, byte for byte as events carry it."""
        handle = ctypes.create_string_buffer(_HANDLE_HEADER.size + _MAX_HANDLE)
        _HANDLE_HEADER.pack_into(handle, 0, _MAX_HANDLE)
        mount_id = ctypes.byref(ctypes.c_int())
        if not _libc.name_to_handle_at(fd, b"", handle, mount_id, self._handle_flags):
            return handle.raw[: _HANDLE_HEADER.size + _HANDLE_HEADER.unpack_from(handle)[0]]
        if ctypes.get_errno() == errno.EINVAL and self._handle_flags & _AT_HANDLE_FID:
            # Kernels before 6.5 lack the flag, and their events carry ordinary handles.
            self._handle_flags = _AT_EMPTY_PATH
            return self._handle(fd)
        return None
