"""The NameOperations of a view that has rules."""

import stat
from typing import TYPE_CHECKING

from cowfs.disk import entries
from cowfs.engine.nodes import Caller, Node
from cowfs.engine.operations import Named, NameOperations

if TYPE_CHECKING:
    from cowfs.engine.rules.guard import Guard


class GuardedNaming:
    def __init__(self, naming: NameOperations, guard: "Guard") -> None:
        self._naming = naming
        self._guard = guard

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
        self._guard.check_name(directory, name, stat.S_IFMT(mode), caller.pid)
        return self._naming.make(directory, name, mode, caller, device=device, target=target)

    def make_nameless(self, directory: Node, mode: int, caller: Caller) -> Named:
        self._guard.check("write", directory, caller.pid)
        return self._naming.make_nameless(directory, mode, caller)

    def link(self, node: Node, directory: Node, name: bytes, pid: int) -> Named:
        self._guard.check("write", node, pid)
        self._guard.check_name(directory, name, node.kind, pid)
        return self._naming.link(node, directory, name, pid)

    def unlink(self, directory: Node, name: bytes, pid: int) -> None:
        self._guard.check_name(directory, name, 0, pid)
        self._naming.unlink(directory, name, pid)

    def remove_directory(self, directory: Node, name: bytes, pid: int) -> None:
        self._guard.check_name(directory, name, 0, pid)
        self._naming.remove_directory(directory, name, pid)

    def rename(
        self, source: Node, name: bytes, target: Node, new_name: bytes, flags: int, pid: int
    ) -> None:
        self._guard.check_move((source, name), (target, new_name), pid)
        if flags & entries.EXCHANGE:
            self._guard.check_move((target, new_name), (source, name), pid)
        self._naming.rename(source, name, target, new_name, flags, pid)
