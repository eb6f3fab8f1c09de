"""What Linux's clients expect of any mount, beyond a filesystem's calls."""

import ctypes
import errno

from cowfs import host
from cowfs.disk.attributes import Moment
from cowfs.engine.bypath import Paths
from cowfs.engine.nodes import failure
from cowfs_macos.fuse.dialects import LINUX
from cowfs_macos.fuse.operations import Context, FileInfo, Operations

_COUNT_WRITEBACKS: int = host.part("mounts").COUNT_WRITEBACKS
_NUDGE_MTIME: int = host.part("nudging").NUDGE_MTIME


class LinuxOperations(Operations):
    def __init__(self, paths: Paths, context: Context) -> None:
        super().__init__(paths, LINUX, context)
        self._written_back = 0

    def write(self, path: str | None, content: bytes, offset: int, info: FileInfo) -> int:
        self._written_back += bool(info.writepage)
        return super().write(path, content, offset, info)

    def ioctl(
        self, path: str | None, command: int, _: int, info: FileInfo, flags: int, reply: int
    ) -> None:
        if command & 0xFFFFFFFF != _COUNT_WRITEBACKS:
            raise failure(errno.ENOTTY)
        ctypes.c_uint64.from_address(reply).value = self._written_back

    def utimens(self, path: str, atime: Moment, mtime: Moment) -> None:
        if (atime, mtime) != (None, _NUDGE_MTIME):
            super().utimens(path, atime, mtime)
