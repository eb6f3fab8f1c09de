"""What stands between the live tree and a checkpoint, and which of it was also edited outside."""

import stat
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from cowfs.engine.live import Found
from cowfs.engine.nodes import Node
from cowfs.engine.through.parts import Parts
from cowfs.engine.through.past import Past
from cowfs.engine.through.records import NameImage, Place

_UNSEEN = NameImage(0, 0, 0)


@dataclass(slots=True)
class Slot:
    """A name that holds `now`, and at the checkpoint held `want`, or for 0 nothing."""

    place: Place
    path: bytes
    want: int
    now: Node | None
    token: int
    """The name's token at the checkpoint."""
    tainted: bool
    distilled: bool = False
    kept: bool = False


class Survey:
    """Changes nothing in the project."""

    def __init__(self, parts: Parts, past: Past) -> None:
        self._parts = parts
        self._ledger = parts.ledger
        self._resolver = past.resolver
        self._is_volatile = parts.conventions.is_volatile
        self.past = past
        self.slots: dict[Place, Slot] = {}
        self.tainted_objects: set[int] = set()
        self.unrestorable: set[int] = set()
        """Objects whose former content an outside edit destroyed."""
        self._notable: list[bytes] = []
        for object_id in {*past.homes, *past.objects} if past.verbatim else ():
            if self._ledger.require(object_id).links_left and not self._resolver.node(object_id):
                self._resolver.search(object_id)
        self._survey_objects()
        for directory, names in past.names.items():
            for name, image in names.items():
                self._survey_name(Place(directory, name), image)
        for place, image in past.unmeant.items():
            self._survey_name(place, image)
            if place in self.slots and self.slots[place].tainted:
                del self.slots[place]  # Only the outside edit means anything.
        self._wanted = {slot.want for slot in self.slots.values()}
        for slot in list(self.slots.values()):
            if slot.now is not None and not slot.tainted and slot.now.id not in self._wanted:
                self._inspect(slot.now)
        # An undo takes out of the project just what its verb brought in, new or not.
        suspects = set() if past.verbatim else {*past.held(), *past.objects}
        if not past.verbatim:
            self._find_strays()
        self.casualties = [key for key in suspects if self._is_casualty(key)]
        """Outside work that the view deleted, and that the checkpoint has no place for."""
        self._notable += filter(None, map(past.path, self.casualties))

    def paths(self) -> Iterator[bytes]:
        """All that a rewind would change."""
        yield from (slot.path for slot in self.slots.values())
        yield from filter(None, map(self.past.path, self.past.objects))

    def tainted(self) -> list[bytes]:
        paths = {slot.path for slot in self.slots.values() if slot.tainted}
        paths.update(path or b"." for path in map(self.past.path, self.tainted_objects))
        return sorted(paths.union(self._notable))

    def _survey_objects(self) -> None:
        past = self.past
        for object_id, former in past.objects.items():
            node = self._resolver.node(object_id)
            if node is None and object_id not in past.homes and object_id not in past.lost:
                continue
            record = self._ledger.require(object_id) if node is None else self._ledger.observe(node)
            if stat.S_ISDIR(record.mode):
                tainted = bool(former.attributes and record.attribute_token > former.attributes.at)
            else:
                token = max(record.token, record.attribute_token)
                tainted = token > former.image.at or object_id in past.lost
            if past.is_broken(object_id):
                tainted = True
                self.unrestorable.add(object_id)
            path = past.path(object_id) if tainted else None
            if path is not None and not self._is_volatile(path):
                self.tainted_objects.add(object_id)

    def _survey_name(self, place: Place, image: NameImage) -> None:
        directory = self._resolver.node(place.directory)
        found = self._resolver.at(place)
        if directory is None and not image.child:
            return
        slot = Slot(place, self.past.path_at(place), image.child, None, image.token, False)
        if directory is not None:
            self._observe(slot, directory, found, image)
        if (0 if slot.now is None else slot.now.id) == slot.want:
            return
        if slot.want:
            self._survey_wanted(slot, image)
        slot.tainted = slot.tainted and not self._is_volatile(slot.path)
        self.slots[place] = slot

    def _observe(self, slot: Slot, directory: Node, found: Found | None, image: NameImage) -> None:
        self._ledger.enrol(directory)
        known = self._ledger.observe_name(directory, slot.place.name, found)
        slot.now = None if found is None else found[0]
        slot.distilled = known.essence is not None
        slot.tainted = known.token > image.at
        if slot.now is not None and not slot.now.is_directory:
            slot.tainted |= slot.now.id in self.tainted_objects or self._is_new_and_edited(slot.now)

    def _is_new_and_edited(self, node: Node) -> bool:
        """Whether the view made a file that was then edited outside, under whichever name."""
        record = self._ledger.require(node.id)
        return bool(record.token or record.attribute_token) and self.past.is_new(node.id)

    def _survey_wanted(self, slot: Slot, image: NameImage) -> None:
        node = self._resolver.node(slot.want)
        slot.tainted |= slot.want in self.past.lost and not (node and node.held)
        if node is None:
            former = self.past.objects.get(slot.want)
            mode = self._ledger.require(slot.want).mode
            described = former and (former.whole if stat.S_ISREG(mode) else former.attributes)
            if not described and not stat.S_ISDIR(mode):
                self.unrestorable.add(slot.want)
            slot.tainted |= slot.want in self.unrestorable
        elif slot.want in self.tainted_objects and not node.is_directory:
            slot.tainted |= slot.now is not None
        elif node.held and not node.is_directory:
            # Whoever had it open when the view deleted it may have gone on writing.
            status = self._parts.live.status(node)
            written = self._ledger.observe(node, status).token > image.at
            if written and status.st_nlink == 1 and not self._is_volatile(slot.path):
                self._notable.append(slot.path)

    def _inspect(self, top: Node) -> None:
        """Find what a departing directory holds that is not the view's own new work."""
        goes_whole = top.is_directory and (self.past.verbatim or self.past.is_new(top.id))
        waiting = [top] if goes_whole else []
        while waiting:
            directory = waiting.pop()
            if directory.pristine:
                continue
            for slot in self.contents(directory):
                assert slot.now is not None
                if slot.tainted or not self.past.is_new(slot.now.id):
                    self.slots[slot.place] = slot
                elif slot.now.is_directory:
                    waiting.append(slot.now)

    def contents(self, directory: Node) -> Iterator[Slot]:
        """A slot for each name that has none, in a directory that the checkpoint lacks."""
        images = self.past.images.get(directory.id, {})
        for name in self._parts.live.names(directory):
            place = Place(directory.id, name)
            found = None if place in self.slots else self._parts.live.lookup(directory, name)
            if found is not None:
                self._parts.journal.make_room()
                # Any outside edit here is newer than the checkpoint, unless the view brought it.
                image = images.get(name, _UNSEEN)
                image = _UNSEEN if image.child or image.token else image
                slot = Slot(place, self.past.path_at(place), 0, None, image.token, False)
                self._observe(slot, directory, found, image)
                slot.tainted = slot.tainted and not self._is_volatile(slot.path)
                yield slot

    def _find_strays(self) -> None:
        """Taint what the view did not make, but a rewind would take out of the project."""
        leaving = Counter(slot.now for slot in self.slots.values())
        for slot in self.slots.values():
            node = slot.now
            if node is None or slot.tainted or slot.distilled or node.id in self._wanted:
                continue
            if not self.past.is_new(node.id) and not self._is_volatile(slot.path):
                slot.tainted = node.is_directory or leaving[node] >= self.links(node)

    def _is_casualty(self, object_id: int) -> bool:
        if object_id in self.past.homes or self.past.is_new(object_id):
            return False
        record, node = self._ledger.require(object_id), self._resolver.node(object_id)
        if record.left is None or record.places or record.left_at <= self.past.point.seq:
            return False
        if stat.S_ISDIR(record.mode):
            if not any(image.child for image in self.past.names.get(object_id, {}).values()):
                return False
        elif record.links_left if node is None else self.links(node):
            return False
        elif record.born >= self.past.point.epoch and not record.token:
            return False  # The view's own, from an epoch that was rewound while it was open.
        path = self.past.path_at(record.left)
        return not self._is_volatile(path) and not self._parts.conventions.has_essence(path)

    def links(self, node: Node) -> int:
        return self._parts.live.status(node).st_nlink - node.held
