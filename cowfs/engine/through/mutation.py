"""The protocol of one mutation: observe, save, journal, change the project, take note."""

import errno
import os
import stat
import time
from types import TracebackType
from typing import Self

from msgspec.structs import replace

from cowfs.disk import attributes
from cowfs.disk.limits import DESCRIPTORS_HINDER
from cowfs.engine.barriers import DeferredError
from cowfs.engine.live import Found
from cowfs.engine.nodes import Node, failure
from cowfs.engine.reserve import PER_MUTATION
from cowfs.engine.spelling import Listing
from cowfs.engine.through.ledger import MOST_PLACES
from cowfs.engine.through.parts import Parts
from cowfs.engine.through.records import (
    HOLDS,
    INODES,
    INTENT,
    NAME_IMAGES,
    Binding,
    Intent,
    Name,
    Object,
    Place,
)
from cowfs.store.table import one, two

REWIND = -1
"""The pid of a rewind's own steps, which are journaled like any mutation but not logged."""


class Mutation:
    """Declare what will change, call `start`, make the system call, and leave the block."""

    __slots__ = (
        "_bindings",
        "_listings",
        "_nodes",
        "_parts",
        "_pid",
        "_started",
        "is_noted",
        "made",
        "statuses",
    )

    def __init__(self, parts: Parts, pid: int) -> None:
        self._parts = parts
        self._pid = pid
        self._nodes: dict[int, Node] = {}
        self._bindings: list[Binding] = []
        self._listings: dict[int, Listing | None] | None = None
        self._started = False
        self.is_noted = False
        """The caller has brought nodes and records in line itself."""
        self.made: Node | None = None
        self.statuses: dict[Node, os.stat_result] = {}
        """Of the nodes concerned, afterwards."""

    def __enter__(self) -> Self:
        parts = self._parts
        if self._pid != REWIND:
            if parts.frozen or parts.on_hold:
                raise failure(errno.EROFS)
            parts.reserve.charge(PER_MUTATION)
            parts.barriers.announce()
        parts.journal.make_room()
        if self._is_leased():
            parts.leases.renew()
        return self

    def _is_leased(self) -> bool:
        """A rewind or a publish is recovered after a power cut in fast mode too."""
        parts = self._parts
        return parts.barriers.strict or parts.images.rewinding or parts.publishes

    def involve(self, node: Node, status: os.stat_result | None = None) -> Object:
        """The mutation changes this node's ctime."""
        record = self._parts.ledger.observe(node, status)
        self._nodes[node.id] = node
        return record

    def change(self, node: Node, status: os.stat_result, *, attributes: bool = True) -> Object:
        """The mutation changes this node's times, and perhaps its attributes."""
        record = self.involve(node, status)
        self._parts.images.save_object(node, status, record, with_attributes=attributes)
        return record

    def hold(self, node: Node, status: os.stat_result) -> None:
        """The store is to keep this node for as long as this epoch's records."""
        parts = self._parts
        epoch = parts.timeline.epoch
        record = parts.ledger.require(node.id)
        if epoch not in record.needed_by:
            if self._pid != REWIND and not node.held:
                parts.quota.charge(status.st_blocks * 512)
            if record.outside_ctime:
                parts.unflushed.original(node)
            parts.barriers.owe()
            parts.ledger.put(node.id, replace(record, needed_by=(*record.needed_by, epoch)))
            parts.journal.put(HOLDS, two(epoch, node.id), status.st_blocks * 512)

    def bind(
        self, directory: Node, name: bytes, before: Found | None, after: int, *, made: bool = False
    ) -> None:
        """The mutation makes `name` refer to the object `after`, or with 0 to none."""
        parts = self._parts
        ledger, epoch = parts.ledger, parts.timeline.epoch
        if directory.id in self._nodes:
            holder = ledger.require(directory.id)
        else:
            holder = self.change(directory, parts.live.refresh(directory), attributes=False)
        known = ledger.observe_name(directory, name, before)
        if before is not None:
            self._nodes[known.child] = before[0]
        # In a new directory, only older objects need a trace: a rewind must get them out of it.
        if holder.born != epoch or any(
            child and ledger.require(child).born != epoch
            for child in (known.child, 0 if made else after)
        ):
            parts.images.save_name(directory.id, name, known)
        self._bindings.append(Binding(directory.id, name, known.child, after, made))

    def declare(self, binding: Binding, *nodes: Node) -> None:
        """In place of `bind`, for a caller that has observed and saved what it needs."""
        self._bindings.append(binding)
        for node in nodes:
            self._nodes[node.id] = node

    def start(
        self,
        op: str | None,
        path: bytes | None,
        detail: bytes | None = None,
        size_after: int | None = None,
    ) -> None:
        """Journal the mutation, with a log entry unless `op` is None."""
        parts = self._parts
        parts.barriers.defer()
        if spelling := parts.live.spelling:
            self._listings = {b.directory: spelling.listing(self._fd(b)) for b in self._bindings}
        if op is not None and self._pid != REWIND:
            parts.log.propose(op, path, self._pid, detail)
            parts.timeline.propose_mutation()
        parts.log.tick()
        intent = Intent(time.time_ns(), self._bindings, list(self._nodes), size_after)
        parts.journal.put(INTENT, b"", intent)
        parts.journal.write()
        if self._is_leased():
            paid = parts.barriers.owed
            parts.leases.secure()
            if paid:  # Recovery from a kill goes by the time at which the call began.
                parts.journal.put(INTENT, b"", replace(intent, began=time.time_ns()))
                parts.journal.write()
        self._started = parts.live.changing = True

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        parts = self._parts
        if error is not None and not isinstance(error, Exception):
            return  # The process is going down; recovery reads the intent.
        if isinstance(error, DeferredError):
            self._keep_images()
            return
        try:
            if error is None:
                parts.journal.keep()
                if self._listings:
                    self._follow(self._listings)
            if error is None and not self.is_noted:
                self.made = take_note(parts, self._bindings, self._nodes, self.statuses)
            if DESCRIPTORS_HINDER and self._bindings:
                self._close_reachable()
            changed = self.is_noted or (self._started and self._restamp())
        finally:
            parts.live.changing = False
            if self._started and (parts.barriers.strict or self._pid == REWIND):
                for node in filter(None, [*self._nodes.values(), self.made]):
                    parts.unflushed.changed(node, by_name=bool(self._bindings))
        if changed:
            parts.journal.keep()  # A failed write or fallocate may still have changed the file.
        elif error is not None:
            parts.journal.revert()
            parts.images.forget()
        parts.journal.put(INTENT, b"", None)
        parts.journal.write()

    def _fd(self, binding: Binding) -> int:
        return self._parts.live.fd(self._nodes[binding.directory])

    def _follow(self, listings: dict[int, Listing | None]) -> None:
        for binding in self._bindings:
            if listing := listings[binding.directory]:
                status = attributes.status(self._fd(binding))
                listing.follow(status, binding.name, present=bool(binding.after))

    def _close_reachable(self) -> None:
        """On Windows a descriptor belongs to the name that it was opened by, which may be gone."""
        for node in self._nodes.values():
            if not node.is_directory and (node.parent is not None or node.held):
                self._parts.descriptors.close(node)

    def _keep_images(self) -> None:
        """For the second try, which may yet fail. Until then the view has changed no name."""
        parts = self._parts
        for binding in self._bindings:
            key = two(parts.timeline.epoch, binding.directory) + binding.name
            image = parts.journal.get(NAME_IMAGES, key)
            if image is not None and image.at == parts.log.now:
                known = parts.ledger.name(binding.directory, binding.name)
                known = replace(known or Name(0, parts.timeline.epoch), mine=binding.before)
                parts.ledger.put_name(binding.directory, binding.name, known)
        parts.journal.keep()
        parts.log.tick()
        parts.journal.write()

    def _restamp(self) -> bool:
        """Record the nodes' new stamps. True if more than a ctime has changed."""
        parts = self._parts
        changed = False
        for object_id, node in self._nodes.items():
            record = parts.ledger.require(object_id)
            try:
                status = self.statuses[node] = parts.live.status_after_change(node)
            except OSError as error:
                changed |= error.errno != errno.ESTALE
                gone = not record.links_left
            else:
                after = parts.ledger.restamp(node, status, record).stamp
                changed |= (after.size, after.mtime) != (record.stamp.size, record.stamp.mtime)
                gone = not status.st_nlink
            if gone and self._bindings and not record.places:
                parts.journal.put(INODES, one(node.inode), None)  # Its number may be reused.
        return changed


def take_note(
    parts: Parts,
    bindings: list[Binding],
    nodes: dict[int, Node],
    statuses: dict[Node, os.stat_result],
) -> Node | None:
    """Bring nodes and records in line with bindings that took effect. Returns what they made."""
    live, ledger, epoch = parts.live, parts.ledger, parts.timeline.epoch
    made = None
    for binding in bindings:
        if binding.before:
            live.nodes.unplace(nodes[binding.directory], binding.name)
            leave(parts, binding.before, Place(binding.directory, binding.name))
    for binding in bindings:
        directory, name = nodes[binding.directory], binding.name
        child = None
        if binding.made:
            child = made = _adopt(parts, directory, binding, statuses)
        elif binding.after:
            child = nodes[binding.after]
            _arrive(parts, child, directory, name)
        known = ledger.name(directory.id, name) or Name(0, epoch)
        essence, meant = None, known.meant
        if name in parts.conventions.distilled_names:
            if child is not None:
                essence = ledger.essence(directory, name, (child, live.status_after_change(child)))
            if essence is None or essence != known.essence:
                meant = parts.log.now
        known = Name(binding.after, epoch, known.token, essence, meant, binding.after)
        ledger.put_name(directory.id, name, known)
    return made


def leave(parts: Parts, object_id: int, place: Place) -> None:
    record = parts.ledger.require(object_id)
    places = tuple([each for each in record.places if each != place])
    parts.ledger.put(object_id, replace(record, places=places, left=place, left_at=parts.log.now))


def _arrive(parts: Parts, child: Node, directory: Node, name: bytes) -> None:
    record = parts.ledger.require(child.id)
    place = Place(directory.id, name)
    others = () if child.is_directory else [p for p in record.places[-MOST_PLACES:] if p != place]
    parts.ledger.put(child.id, replace(record, places=(*others, place)))
    parts.live.place(child, directory, name)
    old = record.born != parts.timeline.epoch
    if old or record.token or (child.is_directory and not child.pristine):
        directory.spoil()


def _adopt(
    parts: Parts, directory: Node, binding: Binding, statuses: dict[Node, os.stat_result]
) -> Node:
    node, status = parts.live.made(directory, binding.name)
    statuses[node] = status
    former = parts.ledger.get(binding.after)
    record = parts.ledger.enter(node, status, binding.after, parts.timeline.epoch)
    if former is not None:  # A rewind made it again, and it keeps its history.
        record = replace(record, born=former.born, token=former.token, needed_by=former.needed_by)
        parts.ledger.put(node.id, record)
    if stat.S_ISDIR(status.st_mode):
        # Something may have entered between the mkdir and the start of the watch.
        node.pristine = node.watched and not parts.live.names(node)
        if not node.pristine:
            directory.spoil()
    return node
