"""libfuse's calls, in the form that both bindings give them, translated into calls on the engine.

Text is Latin-1, which carries any bytes: refuse would reject names that are not UTF-8.
"""

import errno
import itertools
import os
import stat
from collections.abc import Callable
from typing import Protocol

from cowfs.disk.attributes import Moment
from cowfs.engine.bypath import Paths, Spot
from cowfs.engine.nodes import Caller, Node, Status, failure
from cowfs.engine.operations import Named
from cowfs_macos.fuse.dialects import Dialect
from cowfs_macos.fuse.hidden import Hidden

ENCODING = "latin-1"
RESOURCE_FORK = "com.apple.ResourceFork"
"""The one xattr that is read and written in pieces."""

Context = Callable[[], tuple[int, int, int]]
"""The uid, gid and pid of whoever made the call in hand."""
Fields = dict[str, int]

_COPIED = ("st_ino", "st_mode", "st_nlink", "st_uid", "st_gid", "st_rdev", "st_size", "st_blocks")
_SPACE = ("bsize", "frsize", "blocks", "bfree", "bavail", "files", "ffree", "favail", "namemax")
_NO_XATTR = (errno.ENODATA, getattr(errno, "ENOATTR", errno.ENODATA))


class FileInfo(Protocol):
    flags: int
    writepage: int
    direct_io: int
    fh: int


class Operations:
    """One thread makes all the calls. A path is None where only a handle is left."""

    def __init__(self, paths: Paths, dialect: Dialect, context: Context) -> None:
        self._paths = paths
        self._engine, self._files = paths.engine, paths.files
        self._dialect = dialect
        self._context = context
        self._hidden = Hidden(paths)
        self._handles: dict[int, Node] = {}
        self._opened_as: dict[int, list[bytes]] = {}
        """By handle, the path under which libfuse knows a file."""
        self._numbers = itertools.count(1)
        self._just_hidden: Spot | None = None
        """A rename that follows with no lookup in between is the one that it was hidden for."""

    def getattr(self, path: str | None, info: FileInfo | None = None) -> Fields:
        self._just_hidden = None
        with self._paths:
            if info is None:
                return _fields(self._find(path)[1])
            return _fields(self._engine.status(self._handles[info.fh]))

    def readlink(self, path: str) -> str:
        with self._paths:
            return self._files.read_link(self._node(path)).decode(ENCODING)

    def statfs(self, path: str) -> Fields:
        with self._paths:
            space = self._engine.space()
        return {f"f_{name}": getattr(space, f"f_{name}") for name in _SPACE}

    def opendir(self, path: str) -> int:
        with self._paths:
            return self._open(self._node(path))

    def readdir(self, path: str | None, handle: int) -> list[tuple[str, Fields | None, int]]:
        with self._paths:
            directory = self._handles[handle]
            listed = [self._listed(directory, name) for name in self._engine.names(directory)]
            ends = ((".", directory), ("..", directory.parent or directory))
            dots = [(name, _identity(self._engine.status(node)), 0) for name, node in ends]
            return [*dots, *filter(None, listed)]

    def releasedir(self, path: str | None, handle: int) -> None:
        with self._paths:
            self._opened_as.pop(handle, None)
            self._paths.release(self._handles.pop(handle))

    def fsyncdir(self, path: str | None, data_only: int, handle: int) -> None:
        self._paths.sync(self._handles[handle])

    def mknod(self, path: str, mode: int, device: int) -> None:
        with self._paths:
            self._paths.make(self._spot(path), mode, self._caller(), device=device)

    def mkdir(self, path: str, mode: int) -> None:
        self.mknod(path, stat.S_IFDIR | stat.S_IMODE(mode), 0)

    def symlink(self, path: str, target: str) -> None:
        with self._paths:
            spot, mode = self._spot(path), stat.S_IFLNK | 0o777
            self._paths.make(spot, mode, self._caller(), target=target.encode(ENCODING))

    def link(self, path: str, existing: str) -> None:
        with self._paths:
            self._paths.link(self._node(existing), self._spot(path), self._pid())

    def unlink(self, path: str) -> None:
        with self._paths:
            if not self._hidden.drop(_names(path)[-1]):
                self._paths.unlink(self._spot(path), self._pid())

    def rmdir(self, path: str) -> None:
        with self._paths:
            spot = self._spot(path)
            self._paths.remove_directory(spot, self._pid())
            self._hidden.drop_in(spot.existing()[0])

    def rename(self, path: str, new_path: str) -> None:
        displaced, self._just_hidden = self._just_hidden, None
        names, new_names = _names(path), _names(new_path)
        with self._paths:
            if self._is_hiding(names, new_names):
                spot = self._paths.locate(names)
                self._hidden.hide(spot, new_names[-1], self._pid())
                self._just_hidden = spot
                self._follow(names, new_names)
                return
            if displaced is not None and not self._is_replaced(displaced, names):
                self._reinstate(displaced)
                displaced = None
            try:
                replaced = self._paths.locate(new_names).found
                self._paths.rename(self._paths.locate(names), new_names, self._pid())
            except OSError:
                if displaced is not None:
                    self._reinstate(displaced)
                raise
            self._follow(names, new_names)
            if replaced is not None:
                self._hidden.drop_in(replaced[0])

    def create(self, path: str, mode: int, info: FileInfo) -> None:
        mode = stat.S_IFREG | stat.S_IMODE(mode)
        try:
            with self._paths:
                self._open_file(
                    self._paths.make(self._spot(path), mode, self._caller()), path, info
                )
        except FileExistsError:
            if info.flags & os.O_EXCL:
                raise
            raise failure(self._dialect.look_again) from None

    def open(self, path: str, info: FileInfo) -> None:
        with self._paths:
            self._open_file(self._node(path), path, info)

    def release(self, path: str | None, info: FileInfo) -> None:
        self.releasedir(path, info.fh)

    def fsync(self, path: str | None, data_only: int, info: FileInfo) -> None:
        self.fsyncdir(path, data_only, info.fh)

    def read(self, path: str | None, length: int, offset: int, info: FileInfo) -> bytes:
        with self._paths:
            return self._files.read(self._handles[info.fh], offset, length)

    def write(self, path: str | None, content: bytes, offset: int, info: FileInfo) -> int:
        with self._paths:
            node, pid = self._handles[info.fh], self._pid()
            if info.writepage:  # The kernel ignores a write-back's count.
                self._paths.write(node, offset, content, pid)
                return len(content)
            append = bool(info.flags & os.O_APPEND)
            return self._files.write(node, offset, content, pid, append=append)

    def truncate(self, path: str | None, size: int, info: FileInfo | None = None) -> None:
        with self._paths:
            node = self._node(path) if info is None else self._handles[info.fh]
            self._files.truncate(node, size, self._pid())

    def fallocate(
        self, path: str | None, mode: int, offset: int, length: int, info: FileInfo
    ) -> None:
        if self._dialect.is_darwin:
            raise failure(errno.ENOTSUP)  # F_PREALLOCATE is a hint, with modes of its own.
        with self._paths:
            self._files.allocate(self._handles[info.fh], mode, offset, length, self._pid())

    def chmod(self, path: str, mode: int) -> None:
        with self._paths:
            self._files.set_mode(self._node(path), stat.S_IMODE(mode), self._pid())

    def chown(self, path: str, uid: int, gid: int) -> None:
        with self._paths:
            self._files.set_owner(self._node(path), uid, gid, self._pid())

    def utimens(self, path: str, atime: Moment, mtime: Moment) -> None:
        with self._paths:
            self._files.set_times(self._node(path), atime, mtime, self._pid())

    def listxattr(self, path: str) -> list[str]:
        unseen = (b"trusted.",) if self._context()[0] and not self._dialect.is_darwin else ()
        with self._paths:
            names = self._files.xattr_names(self._node(path))
        return [name.decode(ENCODING) for name in names if not name.startswith(unseen)]

    def getxattr(self, path: str, name: str, position: int = 0) -> bytes:
        _check_position(name, position)
        with self._paths:
            value = self._xattr(self._node(path), name)
        if value is None:
            raise failure(self._dialect.no_such_xattr)
        return value[position:]

    def setxattr(self, path: str, name: str, value: bytes, flags: int, position: int = 0) -> None:
        _check_position(name, position)
        dialect, is_fork = self._dialect, name == RESOURCE_FORK
        with self._paths:
            node = self._node(path)
            matters = is_fork or flags & (dialect.xattr_create | dialect.xattr_replace)
            before = self._xattr(node, name) if matters else None
            if flags & (dialect.xattr_replace if before is None else dialect.xattr_create):
                raise failure(dialect.no_such_xattr if before is None else errno.EEXIST)
            if is_fork:
                fork = (before or b"").ljust(position, b"\0")
                value = fork[:position] + value + fork[position + len(value) :]
            self._files.set_xattr(node, name.encode(ENCODING), value, 0, self._pid())

    def removexattr(self, path: str, name: str) -> None:
        try:
            with self._paths:
                self._files.remove_xattr(self._node(path), name.encode(ENCODING), self._pid())
        except OSError as error:
            raise (
                failure(self._dialect.no_such_xattr) if error.errno in _NO_XATTR else error
            ) from None

    def _xattr(self, node: Node, name: str) -> bytes | None:
        try:
            return self._files.get_xattr(node, name.encode(ENCODING))
        except OSError as error:
            if error.errno not in _NO_XATTR:
                raise
            return None

    def _is_hiding(self, names: list[bytes], new_names: list[bytes]) -> bool:
        if names[:-1] != new_names[:-1] or not self._hidden.is_name(new_names[-1]):
            return False
        return any(not node.is_directory for node in self._handles.values())

    def _is_replaced(self, displaced: Spot, names: list[bytes]) -> bool:
        """libfuse cannot tell that both paths are one file: two links, or two spellings."""
        found = self._paths.locate(names).found
        return found is not None and found[0] is not displaced.existing()[0]

    def _reinstate(self, displaced: Spot) -> None:
        """Whoever has it open goes on with what now has its name."""
        old = displaced.existing()[0]
        new = self._paths.reinstate(old, displaced, self._caller())
        self._hidden.substitute(old, new)
        for handle in [handle for handle, node in self._handles.items() if node is old]:
            self._paths.substitute(old, new)
            self._handles[handle] = new

    def _follow(self, names: list[bytes], new_names: list[bytes]) -> None:
        for each in self._opened_as.values():
            if each[: len(names)] == names:
                each[: len(names)] = new_names

    def _listed(self, directory: Node, name: bytes) -> tuple[str, Fields | None, int] | None:
        try:
            found = self._paths.child(directory, name)
        except OSError:
            return name.decode(ENCODING), None, 0  # A lookup of it will say what is wrong.
        return found and (name.decode(ENCODING), _identity(found[1]), 0)

    def _find(self, path: str | None) -> Named:
        if path is None:
            raise failure(errno.ENOENT)
        names = _names(path)
        node = self._hidden.node(names[-1]) if names else None
        return self._paths.find(names) if node is None else (node, self._engine.status(node))

    def _node(self, path: str | None) -> Node:
        return self._find(path)[0]

    def _spot(self, path: str) -> Spot:
        return self._paths.locate(_names(path))

    def _open(self, node: Node) -> int:
        number = next(self._numbers)
        self._paths.hold(node)
        self._handles[number] = node
        return number

    def _open_file(self, node: Node, path: str, info: FileInfo) -> None:
        """The kernel has one inode for a path. While a file that an abort or an outside edit took
        from there is open, its pages are in the way, and the new file has to do without."""
        names, handles = _names(path), self._handles
        if any(each == names and handles[n] is not node for n, each in self._opened_as.items()):
            info.direct_io = 1
        info.fh = self._open(node)
        if not info.direct_io:
            self._opened_as[info.fh] = names

    def _caller(self) -> Caller:
        uid, gid, pid = self._context()
        return Caller(pid, uid, gid, 0)  # The kernel has applied the umask.

    def _pid(self) -> int:
        return self._context()[2]


def _names(path: str) -> list[bytes]:
    return [name for name in path.encode(ENCODING).split(b"/") if name]


def _check_position(name: str, position: int) -> None:
    if position and name != RESOURCE_FORK:
        raise failure(errno.EINVAL)


def _identity(status: Status) -> Fields:
    return {"st_ino": status.st_ino, "st_mode": status.st_mode}


def _fields(status: Status) -> Fields:
    fields = {name: getattr(status, name) for name in _COPIED}
    fields["st_atime"], fields["st_mtime"] = status.st_atime_ns, status.st_mtime_ns
    fields["st_ctime"] = status.st_ctime_ns
    fields["st_birthtime"] = min(status.st_mtime_ns, status.st_ctime_ns)
    return fields
