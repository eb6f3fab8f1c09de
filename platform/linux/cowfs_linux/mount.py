"""The native provider: requests are read by the C extension, which the engine lends files to."""

from cowfs.engine.nodes import Node
from cowfs_linux import _native, protocol
from cowfs_linux.basemount import BaseMount
from cowfs_linux.handlers import Handlers


class Mount(BaseMount):
    @property
    def requests(self) -> dict[str, int]:
        counts = enumerate(self._loop.counts())
        return {protocol.OPCODES.get(code, str(code)): count for code, count in counts if count}

    def lend(self, number: int, fd: int, safe_from: int, until: int, allowance: int) -> None:
        self._loop.lend(number, fd, safe_from, until, allowance)

    def lend_draft(
        self, node: Node, until: int, allowance: int, maker: int, *, apart: bool
    ) -> None:
        self._loop.lend(node.number, node.fd, 0, until, allowance, maker, node.inode, apart)

    def recall(self, number: int) -> int:
        return self._loop.recall(number)

    def _open_loop(self, handlers: Handlers) -> None:
        stamps = self._engine.store.stamps.map
        self._loop = _native.Loop(self._device, stamps, self._patience * 1000)

    def _run_loop(self, handlers: Handlers) -> None:
        self._loop.run(handlers)

    def _stop_loop(self) -> None:
        self._loop.stop()

    def _node_id(self, node: Node) -> int:
        return node.number
