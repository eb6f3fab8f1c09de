"""Reading and writing a file by its path, without ever leaving the view."""

import contextlib
import errno
import os
import posixpath
import stat
from collections.abc import Iterator

from cowfs import host
from cowfs.engine.engine import Engine
from cowfs.engine.nodes import Caller, Node, Status, failure
from cowfs.engine.operations import Operations
from cowfs.errors import PathError

_MOST_LINKS = 40
_CHUNK = 8 << 20


def encode(path: str) -> bytes:
    """A project-relative path in its plainest form; empty for the project itself."""
    try:
        plain = posixpath.normpath(os.fsencode(host.slashed(path)))
    except UnicodeError:
        raise PathError("this is not a possible path", paths=[ascii(path)]) from None
    if b"\0" in plain:
        raise PathError("a path cannot hold a NUL", paths=[path])
    if plain.startswith((b"/", b"../")) or plain == b".." or os.path.splitdrive(plain)[0]:
        raise _leaves(path)
    return b"" if plain == b"." else plain


def read(engine: Engine, using: Operations, path: str) -> bytes:
    with explained("read", path):
        node = require_file(Walk(engine, using, path).to_end(None)[2])
        return read_range(using, node)


def read_range(using: Operations, node: Node, offset: int = 0, length: int | None = None) -> bytes:
    chunks: list[bytes] = []
    while True:
        wanted = _CHUNK if length is None else min(_CHUNK, length - len(chunks) * _CHUNK)
        chunks.append(using.files.read(node, offset + len(chunks) * _CHUNK, wanted))
        if len(chunks[-1]) < _CHUNK:
            return b"".join(chunks)


def write(engine: Engine, using: Operations, path: str, content: bytes, caller: Caller) -> None:
    """In place, as a shell's `>` does, so that the file keeps its mode and its links."""
    with explained("write", path):
        directory, name, node = Walk(engine, using, path).to_end(caller)
        if node is None:
            engine.caches.stale_entry(directory, name)
            node, _ = using.naming.make(directory, name, stat.S_IFREG | 0o666, caller)
        elif caller.uid and not engine.status(require_file(node)).st_mode & 0o222:
            raise failure(errno.EACCES)
        fill(engine, using, require_file(node), content, caller.pid)


def fill(engine: Engine, using: Operations, node: Node, content: bytes, pid: int) -> None:
    engine.caches.stale_content(node)
    done = 0
    while done < len(content):
        done += using.files.write(node, done, memoryview(content)[done:], pid)
    if not content or engine.status(node).st_size != len(content):
        using.files.truncate(node, len(content), pid)


class Walk:
    """Follows the symlinks that stay within the view. Commands find the view at the path of the
    `project`, so a target below that path does."""

    def __init__(self, engine: Engine, using: Operations, path: str, project: str = "") -> None:
        encode(path)
        self._home = os.fsencode(project) + b"/" if project else None
        self._engine = engine
        self._using = using
        self._path = path
        self._waiting = os.fsencode(host.slashed(path)).split(b"/")[::-1]

    def to_end(
        self, maker: Caller | None, *, follow: bool = True
    ) -> tuple[Node, bytes, Node | None]:
        """The last directory, the last name and its node. A maker makes missing directories.

        A path that ends in no name, as `.` does, gives its directory twice.
        """
        engine, directory, links = self._engine, self._engine.root, 0
        while self._waiting:
            name = self._waiting.pop()
            if name == b"..":
                if directory.parent is None:
                    raise _leaves(self._path)
                directory = directory.parent
            if name in (b"", b".", b".."):
                continue
            found = engine.lookup(directory, name)
            node = found[0] if found else None
            if node is not None and node.kind == stat.S_IFLNK and (follow or self._waiting):
                links += 1
                directory = self._follow(directory, node, links)
            elif not self._waiting:
                return directory, name, node
            else:
                directory = self._enter(directory, name, node, maker)
        return directory, b"", directory

    def _follow(self, directory: Node, link: Node, count: int) -> Node:
        target = self._engine.files.read_link(link)
        if count > _MOST_LINKS:
            raise failure(errno.ELOOP)
        if target.startswith(b"/"):
            if self._home is None or not (target + b"/").startswith(self._home):
                raise _leaves(self._path)
            directory, target = self._engine.root, target[len(self._home) :]
        self._waiting += target.split(b"/")[::-1]
        return directory

    def _enter(self, directory: Node, name: bytes, node: Node | None, maker: Caller | None) -> Node:
        if node is not None and not node.is_directory:
            raise failure(errno.ENOTDIR)
        if node is not None:
            return node
        if maker is None or b".." in self._waiting or self._waiting[0] in (b"", b"."):
            raise failure(errno.ENOENT)
        require_access(self._engine.status(directory), os.W_OK, maker)
        self._engine.caches.stale_entry(directory, name)
        return self._using.naming.make(directory, name, stat.S_IFDIR | 0o777, maker)[0]


def require_file(node: Node | None) -> Node:
    if node is None:
        raise failure(errno.ENOENT)
    if node.kind != stat.S_IFREG:
        if node.is_directory:
            raise failure(errno.EISDIR)
        raise OSError(errno.EINVAL, "Not a regular file")
    return node


def may(status: Status, access: int, caller: Caller) -> bool:
    """The engine leaves permissions to the kernel, which a call by path does not pass."""
    if not caller.uid:
        return True
    if status.st_uid == caller.uid:
        return bool(status.st_mode >> 6 & access)
    is_member = status.st_gid == caller.gid or status.st_gid in os.getgroups()
    return bool(status.st_mode >> (3 if is_member else 0) & access)


def require_access(status: Status, access: int, caller: Caller) -> None:
    if not may(status, access, caller):
        raise failure(errno.EACCES)


def _leaves(path: str) -> PathError:
    hint = "give a path relative to the project"
    return PathError("this path leads out of the view", paths=[path], hint=hint, errno="EXDEV")


@contextlib.contextmanager
def explained(verb: str, path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        message, name = (
            f"cannot {verb} {path}: {error.strerror}",
            errno.errorcode.get(error.errno or 0),
        )
        raise PathError(message, paths=[path], errno=name) from error
