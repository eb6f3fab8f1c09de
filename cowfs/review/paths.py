"""Reading and writing a file by its path, without ever leaving the view."""

import contextlib
import errno
import os
import posixpath
import stat
from collections.abc import Iterator

from cowfs import host
from cowfs.engine.engine import Engine
from cowfs.engine.nodes import Caller, Node, failure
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
    with _explained("read", path):
        node = _require_file(_Walk(engine, using, path).to_end(None)[2])
        chunks = [using.files.read(node, 0, _CHUNK)]
        while len(chunks[-1]) == _CHUNK:
            chunks.append(using.files.read(node, len(chunks) * _CHUNK, _CHUNK))
        return b"".join(chunks)


def write(engine: Engine, using: Operations, path: str, content: bytes, caller: Caller) -> None:
    """In place, as a shell's `>` does, so that the file keeps its mode and its links."""
    with _explained("write", path):
        directory, name, node = _Walk(engine, using, path).to_end(caller)
        if node is None:
            engine.caches.stale_entry(directory, name)
            node, _ = using.naming.make(directory, name, stat.S_IFREG | 0o666, caller)
        elif caller.uid and not engine.status(_require_file(node)).st_mode & 0o222:
            raise failure(errno.EACCES)
        engine.caches.stale_content(_require_file(node))
        done = 0
        while done < len(content):
            done += using.files.write(node, done, memoryview(content)[done:], caller.pid)
        if not content or engine.status(node).st_size != len(content):
            using.files.truncate(node, len(content), caller.pid)


class _Walk:
    """Follows the symlinks that stay within the view."""

    def __init__(self, engine: Engine, using: Operations, path: str) -> None:
        encode(path)
        self._engine = engine
        self._using = using
        self._path = path
        self._waiting = os.fsencode(path).split(b"/")[::-1]

    def to_end(self, maker: Caller | None) -> tuple[Node, bytes, Node | None]:
        """The last directory, the last name and its node. A maker makes missing directories."""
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
            if node is not None and node.kind == stat.S_IFLNK:
                links += 1
                self._follow(node, links)
            elif not self._waiting:
                return directory, name, node
            else:
                directory = self._enter(directory, name, node, maker)
        raise failure(errno.EISDIR)

    def _follow(self, link: Node, count: int) -> None:
        target = self._engine.files.read_link(link)
        if count > _MOST_LINKS:
            raise failure(errno.ELOOP)
        if target.startswith(b"/"):
            raise _leaves(self._path)
        self._waiting += target.split(b"/")[::-1]

    def _enter(self, directory: Node, name: bytes, node: Node | None, maker: Caller | None) -> Node:
        if node is not None and not node.is_directory:
            raise failure(errno.ENOTDIR)
        if node is not None:
            return node
        if maker is None or b".." in self._waiting or self._waiting[0] in (b"", b"."):
            raise failure(errno.ENOENT)
        self._engine.caches.stale_entry(directory, name)
        return self._using.naming.make(directory, name, stat.S_IFDIR | 0o777, maker)[0]


def _require_file(node: Node | None) -> Node:
    if node is None:
        raise failure(errno.ENOENT)
    if node.kind != stat.S_IFREG:
        raise failure(errno.EISDIR) if node.is_directory else OSError(0, "Not a regular file")
    return node


def _leaves(path: str) -> PathError:
    hint = "give a path relative to the project"
    return PathError("this path leads out of the view", paths=[path], hint=hint)


@contextlib.contextmanager
def _explained(verb: str, path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise PathError(f"cannot {verb} {path}: {error.strerror}", paths=[path]) from error
