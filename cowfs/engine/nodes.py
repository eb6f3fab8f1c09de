"""The objects that the engine or an adapter's kernel has in hand, and the names they go by."""

import errno
import os
import stat
from collections.abc import Callable, Iterator

from msgspec import Struct

from cowfs import host

ROOT = 1
PRIVILEGES = stat.S_ISUID | stat.S_ISGID
CLOSED, LOCATE, READ, WRITE = range(-1, 3)
"""What a node's descriptor is good for. Each level includes those below."""


def failure(code: int) -> OSError:
    return OSError(code, host.strerror(code))


class Adjusted(Struct, frozen=True, gc=False):
    """A status that differs from what the disk says, with `os.stat_result`'s field names."""

    st_ino: int
    st_mode: int
    st_nlink: int
    st_uid: int
    st_gid: int
    st_rdev: int
    st_size: int
    st_blocks: int
    st_atime_ns: int
    st_mtime_ns: int
    st_ctime_ns: int


Status = os.stat_result | Adjusted


class Caller(Struct, frozen=True, gc=False):
    """Who asks for a new object."""

    pid: int
    uid: int
    gid: int
    umask: int


class Node(Struct, eq=False):
    """One object. `number` is its name towards an adapter, and is never given out twice."""

    number: int
    kind: int
    inode: int
    generation: int
    ctime: int
    """Of the version that an adapter may have cached."""
    children: "dict[bytes, Node]"
    parent: "Node | None" = None
    name: bytes = b""
    aliases: "tuple[tuple[Node, bytes], ...]" = ()
    """Further hard links."""
    lookups: int = 0
    """References that an adapter holds."""
    fd: int = -1
    access: int = CLOSED
    loaned: bool = False
    id: int = 0
    """In the journal; 0 until it is looked for there and found, or entered."""
    epoch: int = 0
    """The latest in which it was entered."""
    written: int = 0
    """The latest epoch in which a write to it was logged."""
    held: bool = False
    """The store has a link to it."""
    watched: bool = False
    """Outside edits to it will be reported."""
    pristine: bool = False
    """A directory made by the view, which nothing else has entered."""

    def __repr__(self) -> str:
        return f"<Node {self.number} {self.path()!r}>"

    @property
    def is_directory(self) -> bool:
        return self.kind == stat.S_IFDIR

    def places(self) -> tuple[tuple["Node", bytes], ...]:
        return () if self.parent is None else ((self.parent, self.name), *self.aliases)

    def lineage(self) -> Iterator["Node"]:
        """This node and the directories above it."""
        node: Node | None = self
        while node is not None:
            yield node
            node = node.parent

    def spoil(self) -> None:
        """Something other than the view's new work has entered here."""
        node: Node | None = self
        while node is not None:
            node.pristine, node = False, node.parent

    def path(self, name: bytes | None = None) -> bytes | None:
        """The path of this node or of a name in it; None if it is not in the tree."""
        parts = [] if name is None else [name]
        node = self
        while node.parent is not None:
            parts.append(node.name)
            node = node.parent
        return b"/".join(reversed(parts)) if node.number == ROOT else None


_NO_CHILDREN: dict[bytes, Node] = {}
_KINDS = {kind: kind for kind in range(0, 1 << 16, 1 << 12)}
"""So that all nodes of a kind share one number object."""


class Nodes:
    """Files stay while an adapter refers to them. Directories stay while they have a name too,
    since their watches do."""

    def __init__(self, root: Node, dropping: Callable[[Node], None]) -> None:
        self.root = root
        self.by_number = {ROOT: root}
        self.by_inode = {root.inode: root}
        self.dropping = dropping
        self.placed: Callable[[Node, Node, bytes], None] | None = None
        """Told of each name that a node gets."""
        self._last_number = ROOT
        self.doubtful: list[Node] = []

    def add(self, kind: int, inode: int, generation: int, ctime: int) -> Node:
        self._last_number += 1
        children = {} if kind == stat.S_IFDIR else _NO_CHILDREN
        node = Node(self._last_number, _KINDS[kind], inode, generation, ctime, children)
        self.by_number[node.number] = self.by_inode[inode] = node
        self.doubtful.append(node)
        return node

    def place(self, node: Node, directory: Node, name: bytes) -> None:
        before = directory.children.get(name)
        if before is node:
            return
        if node.kind == stat.S_IFDIR:
            if node.children and node in directory.lineage():
                raise failure(errno.ESTALE)  # Moved outside, and our picture is out of date.
            if node.parent is not None:
                self.unplace(node.parent, node.name)
        if before is not None:
            self.unplace(directory, name)
        directory.children[name] = node
        if node.parent is None:
            node.parent, node.name = directory, name
        elif node.path() is None:  # Its first name is in a directory that has left the tree.
            node.aliases, node.parent, node.name = node.places(), directory, name
        else:
            node.aliases += ((directory, name),)
        if self.placed is not None:
            self.placed(node, directory, name)

    def unplace(self, directory: Node, name: bytes) -> None:
        node = directory.children.pop(name, None)
        if node is None:
            return
        rest = node.aliases and tuple(each for each in node.places() if each != (directory, name))
        node.aliases = rest[1:]
        if rest:
            node.parent, node.name = rest[0]
        else:
            node.parent = None
            self.doubtful.append(node)

    def forget(self, node: Node, count: int) -> None:
        node.lookups -= count
        self.doubtful.append(node)

    def trim(self) -> None:
        """Drop the nodes that nobody needs. Call it only between operations."""
        while self.doubtful:
            node = self.doubtful.pop()
            if node.lookups > 0 or node.number == ROOT or node.number not in self.by_number:
                continue
            if node.is_directory and node.parent is not None:
                continue
            self.dropping(node)
            del self.by_number[node.number]
            if self.by_inode.get(node.inode) is node:
                del self.by_inode[node.inode]
            for directory, name in node.places():
                del directory.children[name]
            node.parent, node.aliases = None, ()
            for name in list(node.children):
                self.unplace(node, name)
