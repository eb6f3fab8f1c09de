"""The file operations of a view. Errors are the OSErrors that a plain directory would give."""

from typing import Protocol

from cowfs.disk.attributes import Moment
from cowfs.engine.nodes import Caller, Node, Status

Named = tuple[Node, Status]

LONGEST_COPY = 64 << 20
"""A copy may be short, and a long one would hold up every other request."""


class NameOperations(Protocol):
    def make(
        self,
        directory: Node,
        name: bytes,
        mode: int,
        caller: Caller,
        *,
        device: int = 0,
        target: bytes = b"",
    ) -> Named:
        """Create an object of the type in `mode`."""

    def make_nameless(self, directory: Node, mode: int, caller: Caller) -> Named:
        """O_TMPFILE."""

    def link(self, node: Node, directory: Node, name: bytes, pid: int) -> Named: ...

    def unlink(self, directory: Node, name: bytes, pid: int) -> None: ...

    def remove_directory(self, directory: Node, name: bytes, pid: int) -> None: ...

    def rename(
        self, source: Node, name: bytes, target: Node, new_name: bytes, flags: int, pid: int
    ) -> None: ...


class FileOperations(Protocol):
    def read(self, node: Node, offset: int, length: int) -> bytes: ...

    def read_link(self, node: Node) -> bytes: ...

    def seek(self, node: Node, offset: int, whence: int) -> int: ...

    def descriptor_to_sync(self, node: Node) -> int:
        """A descriptor of the caller's own, so that it can sync without holding the lock."""

    def write(
        self,
        node: Node,
        offset: int,
        content: bytes | memoryview,
        pid: int,
        *,
        append: bool = False,
    ) -> int:
        """Write, and let the adapter go on by itself where it safely can."""

    def copy(
        self, source: Node, offset: int, node: Node, target_offset: int, length: int, pid: int
    ) -> int: ...

    def truncate(self, node: Node, size: int, pid: int) -> None: ...

    def allocate(self, node: Node, mode: int, offset: int, length: int, pid: int) -> None: ...

    def set_mode(self, node: Node, mode: int, pid: int) -> None: ...

    def drop_privileges(self, node: Node, pid: int) -> None:
        """Clear setuid and setgid as a write by an unprivileged caller does."""

    def set_owner(self, node: Node, uid: int, gid: int, pid: int) -> None: ...

    def set_times(self, node: Node, atime: Moment, mtime: Moment, pid: int) -> None: ...

    def get_xattr(self, node: Node, name: bytes) -> bytes: ...

    def xattr_names(self, node: Node) -> list[bytes]: ...

    def set_xattr(self, node: Node, name: bytes, value: bytes, flags: int, pid: int) -> None: ...

    def remove_xattr(self, node: Node, name: bytes, pid: int) -> None: ...


class Operations(Protocol):
    @property
    def naming(self) -> NameOperations: ...

    @property
    def files(self) -> FileOperations: ...
