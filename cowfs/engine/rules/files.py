"""The FileOperations of a view that has rules."""

from typing import TYPE_CHECKING

from cowfs.disk.attributes import Moment
from cowfs.engine.nodes import Node
from cowfs.engine.operations import FileOperations

if TYPE_CHECKING:
    from cowfs.engine.rules.guard import Guard

_UNKNOWN = 0
"""A read does not say whose it is."""


class GuardedFiles:
    """What `ls -l` and `git status` ask of a file is never denied."""

    def __init__(self, files: FileOperations, guard: "Guard") -> None:
        self._files = files
        self._guard = guard

    def read(self, node: Node, offset: int, length: int) -> bytes:
        self._guard.check("read", node, _UNKNOWN)
        return self._files.read(node, offset, length)

    def read_link(self, node: Node) -> bytes:
        return self._files.read_link(node)

    def seek(self, node: Node, offset: int, whence: int) -> int:
        self._guard.check("read", node, _UNKNOWN)
        return self._files.seek(node, offset, whence)

    def descriptor_to_sync(self, node: Node) -> int:
        return self._files.descriptor_to_sync(node)

    def write(
        self,
        node: Node,
        offset: int,
        content: bytes | memoryview,
        pid: int,
        *,
        append: bool = False,
    ) -> int:
        self._guard.check("write", node, pid)
        return self._files.write(node, offset, content, pid, append=append)

    def copy(
        self, source: Node, offset: int, node: Node, target_offset: int, length: int, pid: int
    ) -> int:
        self._guard.check("read", source, pid)
        self._guard.check("write", node, pid)
        return self._files.copy(source, offset, node, target_offset, length, pid)

    def truncate(self, node: Node, size: int, pid: int) -> None:
        self._guard.check("write", node, pid)
        self._files.truncate(node, size, pid)

    def allocate(self, node: Node, mode: int, offset: int, length: int, pid: int) -> None:
        self._guard.check("write", node, pid)
        self._files.allocate(node, mode, offset, length, pid)

    def set_mode(self, node: Node, mode: int, pid: int) -> None:
        self._guard.check("write", node, pid)
        self._files.set_mode(node, mode, pid)

    def drop_privileges(self, node: Node, pid: int) -> None:
        self._guard.check("write", node, pid)
        self._files.drop_privileges(node, pid)

    def set_owner(self, node: Node, uid: int, gid: int, pid: int) -> None:
        self._guard.check("write", node, pid)
        self._files.set_owner(node, uid, gid, pid)

    def set_times(self, node: Node, atime: Moment, mtime: Moment, pid: int) -> None:
        self._guard.check("write", node, pid)
        self._files.set_times(node, atime, mtime, pid)

    def get_xattr(self, node: Node, name: bytes) -> bytes:
        if name.startswith(b"user."):  # The kernel, too, counts only these as content.
            self._guard.check("read", node, _UNKNOWN)
        return self._files.get_xattr(node, name)

    def xattr_names(self, node: Node) -> list[bytes]:
        return self._files.xattr_names(node)

    def set_xattr(self, node: Node, name: bytes, value: bytes, flags: int, pid: int) -> None:
        self._guard.check("write", node, pid)
        self._files.set_xattr(node, name, value, flags, pid)

    def remove_xattr(self, node: Node, name: bytes, pid: int) -> None:
        self._guard.check("write", node, pid)
        self._files.remove_xattr(node, name, pid)
