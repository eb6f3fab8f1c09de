"""The before-images since a checkpoint, merged so that the earliest of each wins."""

import stat
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property

from msgspec import Struct
from msgspec.structs import replace

from cowfs.engine.spans import Spans
from cowfs.engine.through.parts import Parts
from cowfs.engine.through.records import (
    EXTENTS,
    HOLDS,
    MASKS,
    NAME_IMAGES,
    OBJECT_IMAGES,
    ROOT_ID,
    Attributes,
    Content,
    NameImage,
    ObjectImage,
    Place,
)
from cowfs.engine.through.resolver import Resolver
from cowfs.engine.timeline import Point
from cowfs.store.saved import Extent
from cowfs.store.table import number, one, two


@dataclass(slots=True)
class Former:
    """An object as it was at the checkpoint."""

    image: ObjectImage
    attributes: Attributes | None = None
    contents: dict[int, Content] = field(default_factory=dict)
    """By epoch, up to the first that is whole."""

    @property
    def content(self) -> Content | None:
        return next(iter(self.contents.values()), None)

    @property
    def whole(self) -> bool:
        return bool(self.contents) and next(reversed(self.contents.values())).whole


class Piece(Struct, frozen=True, gc=False):
    """Bytes `start` to `end` of a former file, which lie in `extent`."""

    start: int
    end: int
    extent: Extent


class Past:
    """Everything that it does not mention is, at the checkpoint, what it is now.

    A `verbatim` one has every epoch of its stretch, retired or not, and heeds no mask.
    """

    def __init__(
        self,
        parts: Parts,
        resolver: Resolver,
        point: Point,
        stop: int | None = None,
        *,
        verbatim: bool = False,
    ) -> None:
        self._parts = parts
        self.resolver = resolver
        self.point = point
        self.stop = stop
        self.verbatim = verbatim
        self._spans = parts.timeline.eventful(point.epoch, stop)
        self._masked: dict[Place | int, list[range]] = defaultdict(list)
        self._committed: set[int] = set()
        self._only: set[int] | None = None
        if verbatim:
            self._spans = [range(point.epoch, stop or parts.timeline.epoch + 1)]
        else:
            self._load_masks()
        self.images: dict[int, dict[bytes, NameImage]] = defaultdict(dict)
        """Of every name that the view touched, by directory."""
        self.names: dict[int, dict[bytes, NameImage]] = defaultdict(dict)
        """Of those that it changed."""
        self.unmeant: dict[Place, NameImage] = {}
        """Of those whose file it replaced by one of the same essence."""
        self.objects: dict[int, Former] = {}
        self.homes: dict[int, Place] = {}
        """A place that each object named in `names` had."""
        self.lost: dict[int, Place] = {}
        """Objects that the view changed and an outside edit then took from this place."""
        self._pieces: dict[int, list[Piece]] = {}
        self._paths: dict[int, bytes | None] = {ROOT_ID: b""}
        for span in self._spans:
            start, end = one(span.start), one(span.stop)
            if not self._load(start, end) and not any(parts.journal.scan(HOLDS, start, end)):
                parts.timeline.pass_over(span)
        self._sift()
        self._find_lost()

    def _load_masks(self) -> None:
        for key, mask in self._parts.journal.scan(MASKS, one(self.point.epoch)):
            epochs = range(mask.first, number(key) + 1)
            subjects: list[Place | int] = [*mask.names, *mask.objects]
            for subject in subjects:
                self._masked[subject].append(epochs)
            self._committed.update(mask.objects if mask.commits else ())
            if mask.moves_landmark and self.point.epoch in epochs:
                self.point = replace(self.point, landmark=mask.landmark)

    def _is_masked(self, subject: Place | int, key: bytes) -> bool:
        return subject in self._masked and any(number(key) in e for e in self._masked[subject])

    def _load(self, start: bytes, stop: bytes) -> bool:
        """Whether there was anything."""
        key = b""
        for key, name_image in self._parts.journal.scan(NAME_IMAGES, start, stop):
            if self._masked and self._is_masked(Place(number(key, 1), key[16:]), key):
                continue
            passed_through = self._is_masked(name_image.child, key)
            was = replace(name_image, child=0) if passed_through else name_image
            self.images[number(key, 1)].setdefault(key[16:], was)
        for key, image in self._parts.journal.scan(OBJECT_IMAGES, start, stop):
            if self._is_masked(number(key, 1), key):
                continue
            former = self.objects.setdefault(number(key, 1), Former(image))
            former.attributes = former.attributes or image.attributes
            if image.content is not None and not former.whole:
                former.contents[number(key)] = image.content
        return bool(key)

    def _sift(self) -> None:
        self.objects = {key: was for key, was in self.objects.items() if not self.is_new(key)}
        for directory, images in self.images.items():
            if self.is_new(directory):
                continue
            for name, image in images.items():
                known = self._parts.ledger.name(directory, name)
                if known is not None and known.mine == image.child:
                    continue  # The view put back what was there: any difference is not its own.
                if known is not None and known.essence is not None and known.meant <= image.at:
                    self.unmeant[Place(directory, name)] = image
                else:
                    self._add(Place(directory, name), image)

    def _add(self, place: Place, image: NameImage) -> None:
        self.names[place.directory][place.name] = image
        if image.child:
            self.homes.setdefault(image.child, place)

    def _find_lost(self) -> None:
        """Put back into the picture what was lost outside, if the view has anything to restore."""
        waiting = [key for key, former in self.objects.items() if former.attributes]
        waiting += [
            key for key, names in self.names.items() if any(i.child for i in names.values())
        ]
        waiting += self.homes
        while waiting:
            object_id = waiting.pop()
            node = self.resolver.node(object_id)
            if object_id not in self.resolver.strayed or object_id in self.lost:
                continue
            if node is not None and node.is_directory:
                continue  # Only moved: what it holds is rewound where it is now.
            record = self._parts.ledger.require(object_id)
            place = self.lost[object_id] = record.places[0]
            former = self.objects.get(object_id)
            restorable = not stat.S_ISREG(record.mode) or (former and former.contents)
            if object_id in self.homes or not restorable or self.is_new(place.directory):
                continue
            if place.name not in self.names[place.directory]:
                self._add(place, NameImage(object_id, former.image.at if former else 0, 0))
                waiting.append(place.directory)

    def narrow(self, names: set[Place], objects: set[int]) -> None:
        """Forget all other changes."""
        former, self.names, self.homes = self.names, defaultdict(dict), {}
        for directory, images in former.items():
            for name, image in images.items():
                if Place(directory, name) in names:
                    self._add(Place(directory, name), image)
        self.unmeant = {place: image for place, image in self.unmeant.items() if place in names}
        self.objects = {key: was for key, was in self.objects.items() if key in objects}
        self.lost = {key: place for key, place in self.lost.items() if key in objects}
        self._only = objects

    def held(self) -> set[int]:
        """The objects that lost a name since, and that the store was to hold."""
        found = {
            number(key, 1)
            for span in self._spans
            for key, _ in self._parts.journal.scan(HOLDS, one(span.start), one(span.stop))
            if not self._is_masked(number(key, 1), key)
        }
        return found if self._only is None else found & self._only

    def is_new(self, object_id: int) -> bool:
        """Whether the view made this object since the checkpoint."""
        born = self._parts.ledger.require(object_id).born
        if born < self.point.epoch or object_id in self._committed:
            return False
        return self.verbatim or self._parts.timeline.is_live(born)

    def has_settled_names(self, directory: int) -> bool:
        return directory in self._settled_directories

    @cached_property
    def _settled_directories(self) -> set[int]:
        return {subject.directory for subject in self._masked if isinstance(subject, Place)}

    def is_broken(self, object_id: int) -> bool:
        """Whether the saved ranges of a file lack the version that they were cut from."""
        former = self.objects[object_id]
        tokens = {content.token for content in former.contents.values()}
        if tokens and not former.whole:
            node = self.resolver.node(object_id)
            if node is None:
                return True
            tokens.add(self._parts.ledger.observe(node).token)
        return len(tokens) > 1

    def pieces(self, object_id: int) -> list[Piece]:
        """The saved parts of a former file, in order. The rest is as it is now."""
        if object_id not in self._pieces:
            former = self.objects[object_id]
            size = former.content.size if former.content else 0
            covered, pieces = Spans(), []
            for epoch in former.contents:
                key = two(epoch, object_id)
                for _, extent in self._parts.journal.scan(EXTENTS, key, key + b"\xff"):
                    for gap in covered.gaps(extent.start, min(extent.end, size)):
                        pieces.append(Piece(gap.start, gap.stop, extent))
                        covered.add(gap.start, gap.stop)
            if former.whole and covered.gaps(0, size):
                raise self._parts.journal.damaged(f"extents of object {object_id} are missing")
            self._pieces[object_id] = sorted(pieces, key=lambda piece: piece.start)
        return self._pieces[object_id]

    def bytes_of(self, piece: Piece) -> bytes | None:
        """A piece's verified bytes, or None for a hole."""
        if piece.extent.position is None:
            return None
        content = self._parts.store.saved.read(piece.extent)
        return content[piece.start - piece.extent.start : piece.end - piece.extent.start]

    def path(self, object_id: int) -> bytes | None:
        """Where an object is now, or else where it was."""
        chain = []
        current = object_id
        while current not in self._paths:
            node = self.resolver.node(current)
            self._paths[current] = None if node is None else node.path()
            place = None if self._paths[current] is not None else self._former_place(current)
            if place is None:
                break
            chain.append((current, place))
            current = place.directory
        for current, place in reversed(chain):
            self._paths[current] = self.path_at(place)
        return self._paths[object_id]

    def _former_place(self, object_id: int) -> Place | None:
        record = self._parts.ledger.get(object_id)
        if object_id in self.homes or record is None:
            return self.homes.get(object_id)
        return record.places[0] if record.places else record.left

    def path_at(self, place: Place) -> bytes:
        directory = self.path(place.directory)
        return directory + b"/" + place.name if directory else place.name
