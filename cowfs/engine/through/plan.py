"""From a survey and a policy to the steps of a rewind."""

import os
import stat
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from cowfs.engine.nodes import Node
from cowfs.engine.through.parts import Parts
from cowfs.engine.through.past import Former
from cowfs.engine.through.records import (
    ROOT_ID,
    Attach,
    Clear,
    Move,
    Place,
    Release,
    Remove,
    Restore,
    Step,
    Touch,
)
from cowfs.engine.through.survey import Slot, Survey
from cowfs.engine.through.tree import ThroughTree
from cowfs.engine.trees import find, within
from cowfs.errors import OutsideEditError


@dataclass(frozen=True)
class Policy:
    """Tainted paths are kept as they are, unless `force`."""

    force: bool = False
    leave: Sequence[bytes] = ()
    """Directories to keep wholly as they are."""
    additive: Sequence[bytes] = ()
    """Directories that get back what they lost, and lose nothing."""
    touch: bool = False
    """Files that are put back get a new mtime."""
    takes_back: bool = False
    """It takes back a rewind that failed."""


class Plan:
    def __init__(self, parts: Parts, survey: Survey, policy: Policy) -> None:
        self._parts = parts
        self._survey = survey
        self._past = survey.past
        self._resolver = survey.past.resolver
        self._policy = policy
        self._slots = survey.slots
        self._depths: dict[int, int | None] = {}
        self._homing: dict[int, Slot] = {}
        self._leaving: set[int] = set()
        self._placed: set[int] = set()
        self._opened: set[int] = set()
        self.steps: list[Step] = []
        self.kept_objects: list[int] = []
        self._havens: list[Node] = []
        for object_id in () if policy.force else survey.casualties:
            self._rescue(object_id)
        for slot in self._slots.values():
            self._decide(slot)
        while self._keep_dependents() or self._open_directories():
            pass
        self.kept_slots = [slot for slot in self._slots.values() if slot.kept]
        self._refuse_the_impossible()
        self._order_names()
        self._order_objects()
        if policy.touch:
            self._order_touches()
        for object_id in self._past.held():
            node = self._resolver.node(object_id)
            if node is not None and node.held and not node.is_directory and survey.links(node):
                self.steps.append(Release(object_id))

    def kept(self) -> list[bytes]:
        """The paths that stay as they are, with a left directory standing for all in it."""
        paths = {slot.path for slot in self.kept_slots}
        nodes = filter(None, map(self._resolver.node, self.kept_objects))
        paths.update(filter(None, (node.path() for node in nodes)))
        whole = (*self._policy.leave, *self._policy.additive)
        return sorted({next((top for top in whole if within(p, top)), p) for p in paths})

    def _rescue(self, object_id: int) -> None:
        """Bring back outside work that the view deleted, and the directories that it was in."""
        while (place := self._parts.ledger.require(object_id).left) is not None:
            if self._resolver.at(place):
                return
            self._slots[place] = Slot(place, self._past.path_at(place), object_id, None, 0, False)
            object_id = place.directory
            if directory := self._resolver.node(object_id):
                self._havens.append(directory)
            if directory or object_id in self._past.homes:
                return

    def _is_left(self, path: bytes) -> bool:
        return any(within(path, top) for top in self._policy.leave)

    def _decide(self, slot: Slot) -> None:
        adds_only = slot.now and any(within(slot.path, top) for top in self._policy.additive)
        hopeless = slot.want in self._survey.unrestorable and not self._resolver.node(slot.want)
        slot.kept = bool(
            self._is_left(slot.path)
            or adds_only
            or (not self._policy.force if slot.tainted else hopeless)
        )

    def _active(self) -> list[Slot]:
        return [slot for slot in self._slots.values() if not slot.kept]

    def _keep_dependents(self) -> bool:
        """A rename is undone whole or not at all: keep the other end of what is kept."""
        active = self._active()
        self._depths = {ROOT_ID: 0}
        self._homing = {slot.want: slot for slot in active if slot.want}
        self._leaving = {slot.now.id for slot in active if slot.now}
        self._placed = {
            slot.want for slot in active if self._depth(slot.place.directory) is not None
        } - {0}
        stuck = {slot.want for slot in self._slots.values()} - self._placed
        staying = {s.now.id for s in self._slots.values() if s.kept and s.now and not s.now.held}
        dependents = [s for s in active if s.want in staying or (s.now and s.now.id in stuck)]
        for slot in dependents:
            slot.kept = True
        return bool(dependents)

    def _depth(self, directory: int) -> int | None:
        """A directory's depth after the rewind, or None if it will not be in the tree."""
        chain = []
        current: int | None = directory
        while current is not None and current not in self._depths:
            self._depths[current] = None
            chain.append(current)
            current = self._parent_afterwards(current)
        depth = None if current is None else self._depths[current]
        for current in reversed(chain):
            depth = self._depths[current] = None if depth is None else depth + 1
        return self._depths[directory]

    def _parent_afterwards(self, directory: int) -> int | None:
        if directory in self._homing:
            return self._homing[directory].place.directory
        node = self._resolver.node(directory)
        if directory in self._leaving or node is None or node.parent is None:
            return None
        self._parts.ledger.enrol(node)
        return node.parent.id

    def _open_directories(self) -> bool:
        """A directory that must stay for the sake of something in it is rewound name by name."""
        tree = ThroughTree(self._parts, self._resolver)
        left = [find(tree, top) for top in self._policy.leave]
        inner = [self._resolver.node(item.key) for item in left if item is not None]
        inner += [slot.now for slot in self._slots.values() if slot.kept]
        spared: set[Node] = set()
        for holder in filter(None, [*(node and node.parent for node in inner), *self._havens]):
            for directory in holder.lineage():
                if directory in spared or directory.id in self._placed:
                    break
                spared.add(directory)
        opened = False
        waiting = list(self._slots.values())
        while waiting:
            slot = waiting.pop()
            node = slot.now
            if node is None or not node.is_directory or node.id in self._opened:
                continue
            if self._is_left(slot.path) or node.id in self._past.homes:
                continue
            if (node in spared and not slot.kept) or (slot.kept and self._is_gone(slot.want)):
                waiting += self._open(slot, node)
                opened = True
        return opened

    def _is_gone(self, directory: int) -> bool:
        if not directory or self._resolver.node(directory) is not None:
            return False
        return stat.S_ISDIR(self._parts.ledger.require(directory).mode)

    def _open(self, slot: Slot, directory: Node) -> list[Slot]:
        self._opened.add(directory.id)
        inside = {child.place.name: child for child in self._survey.contents(directory)}
        if self._is_gone(slot.want):
            # It stands where a removed directory stood, and takes in what that one held.
            for name in self._past.names.get(slot.want, {}):
                former = self._slots.pop(Place(slot.want, name), None)
                place = Place(directory.id, name)
                if former is not None:
                    former.place = place
                    child = inside[name] = inside.get(name) or self._slots.get(place) or former
                    child.want = former.want
            del self._slots[slot.place]
        elif slot.want:
            slot.kept = True
        else:
            del self._slots[slot.place]
        for child in inside.values():
            self._decide(child)
            self._slots[child.place] = child
        return list(inside.values())

    def _refuse_the_impossible(self) -> None:
        lost = [
            self._past.path(object_id) or b"."
            for object_id in self._survey.unrestorable
            if self._policy.force
            and (object_id in self._placed or object_id in self._survey.tainted_objects)
            and (object_id in self._placed or self._resolver.node(object_id))
        ]
        if lost := sorted(path for path in lost if not self._is_left(path)):
            raise OutsideEditError(
                "an outside edit replaced content that the view had not saved,"
                " so even a forced abort cannot rewind:",
                paths=map(os.fsdecode, lost),
                hint="`cowfs abort --keep-outside` rewinds everything else",
            )

    def _order_names(self) -> None:
        """Parents before children, so that no directory is ever moved into itself."""
        active = self._active()
        surplus: dict[Node, dict[Place, None]] = defaultdict(dict)
        for slot in active:
            if slot.now is not None:
                surplus[slot.now][slot.place] = None
        # The change is pending again, so it must stay reversible.
        undoes = self._past.verbatim or self._policy.takes_back
        holds = {
            node: node.id not in self._placed
            and (node.is_directory or undoes or len(places) >= self._survey.links(node))
            for node, places in surplus.items()
        }
        # Whatever can go at once does, since on a full disk the rest may need its space.
        occupied = {
            above for node in surplus for parent, _ in node.places() for above in parent.lineage()
        }
        for going, places in surplus.items():
            if going.id not in self._placed and going not in occupied:
                self.steps += [Remove(going.id, place, holds[going]) for place in places]
                places.clear()
        depths = {slot.place: self._depth(slot.place.directory) for slot in active if slot.want}
        filling = [slot for slot in active if depths.get(slot.place) is not None]
        occupants = {self._folded(slot.place): slot for slot in active if slot.now is not None}
        for slot in sorted(filling, key=lambda slot: depths[slot.place] or 0):
            place = slot.place
            occupant = slot if slot.now else occupants.get(self._folded(place), slot)
            taken, now = occupant.place, occupant.now
            if now is not None and taken in surplus[now]:
                del surplus[now][taken]
                if now.is_directory or now.id in self._placed:
                    name = b".cowfs-aside-%d-%d" % (self._parts.timeline.epoch, len(self.steps))
                    surplus[now][Place(place.directory, name)] = None
                    self.steps.append(Move(now.id, taken, Place(place.directory, name)))
                else:
                    self.steps.append(Remove(now.id, taken, holds[now]))
            node = self._resolver.node(slot.want)
            if node is not None and surplus.get(node):
                self.steps.append(Move(slot.want, surplus[node].popitem()[0], place))
            else:
                self.steps.append(Attach(slot.want, place))
        for node in sorted(surplus, key=lambda node: node.is_directory):
            self.steps += [Remove(node.id, place, holds[node]) for place in surplus[node]]
        self.steps += [Clear(slot.place, slot.token) for slot in active if slot.tainted]

    def _folded(self, place: Place) -> Place:
        """Another spelling of a name may be in its way."""
        spelling = self._parts.live.spelling
        return Place(place.directory, spelling.fold(place.name)) if spelling else place

    def _order_touches(self) -> None:
        rewritten = {s.object for s in self.steps if isinstance(s, Restore) and s.content}
        for object_id in sorted(rewritten | self._placed):
            if stat.S_ISREG(self._parts.ledger.require(object_id).mode):
                self.steps.append(Touch(object_id))

    def _growth(self, item: tuple[int, Former]) -> int:
        object_id, former = item
        size = (
            self._parts.ledger.require(object_id).stamp.size
            if self._resolver.node(object_id)
            else 0
        )
        return former.content.size - size if former.content else 0

    def _order_objects(self) -> None:
        survey = self._survey
        unsettled = {slot.place.directory for slot in self.kept_slots}
        for object_id, former in sorted(self._past.objects.items(), key=self._growth):
            node = self._resolver.node(object_id)
            if node is None and object_id not in self._placed:
                continue
            record = self._parts.ledger.require(object_id)
            left = bool(self._policy.leave) and self._is_left(self._past.path(object_id) or b"")
            tainted = object_id in survey.tainted_objects and not self._policy.force
            if left or (tainted and node is not None) or object_id in survey.unrestorable:
                self.kept_objects.append(object_id)
                continue
            if former.content is None:
                exact = node is None or record.token <= former.image.at
            else:
                exact = former.content.token == former.image.token
            partly = object_id in unsettled or self._past.has_settled_names(object_id)
            times = exact and not partly
            step = Restore(object_id, bool(former.contents), bool(former.attributes), times)
            self.steps.append(step)
