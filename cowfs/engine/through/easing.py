"""Lets an ordinary user's engine into the user's own closed directories and read-only files."""

from cowfs import host
from cowfs.disk import attributes
from cowfs.engine.nodes import Node
from cowfs.engine.parts import CommonParts
from cowfs.engine.through.ledger import Ledger
from cowfs.engine.through.records import EASED
from cowfs.engine.through.unflushed import Unflushed
from cowfs.store.table import one


class Easing:
    """An eased mode is journaled first, hidden from the view, and put back by `restore`."""

    def __init__(self, parts: CommonParts, ledger: Ledger, unflushed: Unflushed) -> None:
        self._journal = parts.journal
        self._live = parts.live
        self._barriers = parts.barriers
        self._ledger = ledger
        self._unflushed = unflushed
        self._user = host.user()

    def ease(self, node: Node, bits: int) -> bool:
        """Give the owner `bits`. False if there is no need, or the object is somebody else's."""
        if not self._user:
            return False
        status = attributes.status(self._live.fd(node))
        if status.st_uid != self._user or status.st_mode & bits == bits:
            return False
        self._ledger.observe(node, status)
        mode = self._live.true_modes.setdefault(node, status.st_mode)
        self._journal.put(EASED, one(node.id), mode)
        self._journal.write()
        self._barriers.pay_if_strict()
        self._chmod(node, status.st_mode | bits)
        return True

    def restore_one(self, node: Node) -> None:
        modes = self._live.true_modes
        if node in modes:
            try:
                self._ledger.observe(node)
                self._chmod(node, modes[node])
            finally:
                del modes[node]
            if self._barriers.strict:
                self._unflushed.flush(self._live.fd(node))
            self._journal.put(EASED, one(node.id), None)
            self._journal.write()
            self._barriers.pay_if_strict()  # Else recovery would undo a later chmod.

    def restore(self) -> None:
        modes = self._live.true_modes
        while modes:
            # The deepest first, while the way to them is still open.
            for node in sorted(modes, key=lambda node: -sum(1 for _ in node.lineage())):
                try:
                    self.restore_one(node)
                except OSError:
                    pass  # Its record stays, so recovery tries again.

    def _chmod(self, node: Node, mode: int) -> None:
        fd = self._live.fd(node)
        attributes.set_mode(fd, mode)
        status = attributes.status(fd)
        node.ctime = status.st_ctime_ns
        self._ledger.restamp(node, status, self._ledger.require(node.id))
        self._journal.write()
