"""From the ids in the journal to the objects on disk."""

import errno

from cowfs.engine.live import Found
from cowfs.engine.nodes import Node
from cowfs.engine.through.parts import Parts
from cowfs.engine.through.records import ROOT_ID, Object, Place


class Resolver:
    """Remembers its answers, so make a new one for each operation."""

    def __init__(self, parts: Parts) -> None:
        self._live = parts.live
        self._ledger = parts.ledger
        self._nodes: dict[int, Node | None] = {ROOT_ID: parts.live.root}
        self._keys: dict[Node, int] = {}
        self._searched = False
        self.strayed: set[int] = set()
        """Objects that are at none of their recorded places, though the view left them there."""

    def node(self, object_id: int) -> Node | None:
        """The object, in the project or in the store; None if it no longer exists."""
        chain = []
        current = object_id
        while current not in self._nodes:
            self._nodes[current] = None  # Ends the climb, should outside moves have made a loop.
            record = self._ledger.get(current)
            if record is not None:
                chain.append((current, record))
                current = record.places[-1].directory if record.places else ROOT_ID
        for current, record in reversed(chain):
            self._nodes[current] = self._find(current, record)
        return self._nodes[object_id]

    def at(self, place: Place) -> Found | None:
        directory = self.node(place.directory)
        if directory is None:
            return None
        try:
            return self._live.lookup(directory, place.name)
        except OSError as error:
            if error.errno != errno.ESTALE:
                raise
            return None

    def holds(self, place: Place, object_id: int) -> bool:
        found = self.at(place)
        return found is not None and self._ledger.identify(found[0]) == object_id

    def key(self, node: Node) -> int:
        """The node's id, or a negative number if the journal does not know it."""
        if node not in self._keys:
            key = self._keys[node] = self._ledger.identify(node) or -node.number
            self._nodes[key] = node
        return self._keys[node]

    def forget(self, object_id: int) -> None:
        """The object has lost the name that it was found by."""
        self._nodes.pop(object_id, None)

    def forget_all(self) -> None:
        self._nodes = {ROOT_ID: self._live.root}
        self._keys.clear()

    def remade(self, object_id: int, node: Node) -> None:
        self._nodes[object_id] = node

    def search(self, object_id: int) -> Node | None:
        """Walk the project for a file that lives on under a name which the view never saw."""
        if not self._searched:
            self._searched = True
            self._live.meet_all()
        node = self._nodes[object_id] = self._in_hand(object_id, self._ledger.require(object_id))
        return node

    def _find(self, object_id: int, record: Object) -> Node | None:
        for place in reversed(record.places):
            found = self.at(place)
            if found is not None and self._ledger.identify(found[0]) == object_id:
                return found[0]
        if record.places:
            self.strayed.add(object_id)
        found = self._live.in_store(object_id) if record.needed_by else None
        if found is not None and self._ledger.identify(found[0]) == object_id:
            found[0].held = True
            return found[0]
        return self._in_hand(object_id, record)

    def _in_hand(self, object_id: int, record: Object) -> Node | None:
        """The object under a name that only the node table knows: a link, or an outside move."""
        node = self._live.nodes.by_inode.get(record.inode)
        if node is None or node.parent is None or self._ledger.identify(node) != object_id:
            return None
        return node if self._live.confirm(node) else None
