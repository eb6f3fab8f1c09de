"""What one call of a tool has in hand."""

import errno
import os

from msgspec import Struct

from cowfs.engine.engine import Engine
from cowfs.engine.nodes import Caller, Node, failure
from cowfs.engine.operations import Operations
from cowfs.review import paths


class Place(Struct, frozen=True):
    """Where a path led. `name` is empty if it ended in a directory without naming it."""

    directory: Node
    name: bytes
    node: Node | None

    @property
    def path(self) -> bytes:
        return self.directory.path(self.name or None) or b""

    @property
    def shown(self) -> str:
        return os.fsdecode(self.path or b".")

    @property
    def existing(self) -> Node:
        if self.node is None:
            raise failure(errno.ENOENT)
        return self.node


class Reach(Struct, frozen=True):
    """`using` obeys the view's rules. Valid while the engine's lock is held."""

    engine: Engine
    using: Operations
    caller: Caller
    project: str

    def place(self, path: str, *, follow: bool = True, making: bool = False) -> Place:
        walk = paths.Walk(self.engine, self.using, path, self.project)
        return Place(*walk.to_end(self.caller if making else None, follow=follow))

    def may(self, node: Node, access: int) -> bool:
        return not self.caller.uid or paths.may(self.engine.status(node), access, self.caller)

    def require(self, node: Node, access: int) -> None:
        if not self.may(node, access):
            raise failure(errno.EACCES)

    def alter(self, directory: Node, name: bytes) -> None:
        """Before a name is given or taken."""
        self.require(directory, os.W_OK)
        self.engine.caches.stale_entry(directory, name)
