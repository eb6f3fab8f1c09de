"""The parts that every operation on a private view works with."""

import errno

from msgspec.structs import replace

from cowfs.disk.clock import Clock
from cowfs.engine.conventions import Conventions
from cowfs.engine.nodes import Node, failure
from cowfs.engine.parts import CommonParts, hidden_name
from cowfs.engine.private.contents import Contents
from cowfs.engine.private.integrity import Integrity
from cowfs.engine.private.lower import Lower
from cowfs.engine.private.overlay import Overlay
from cowfs.engine.private.records import START
from cowfs.engine.private.seen import Sightings
from cowfs.engine.private.state import State
from cowfs.engine.private.unflushed import Unflushed
from cowfs.engine.terms import Terms
from cowfs.engine.timeline import Point
from cowfs.store.commons import Commons
from cowfs.store.stamps import Slot, steps_of, time_of
from cowfs.store.store import Store

_RESERVE_PER_MUTATION = 256


class Parts(CommonParts):
    live: Overlay

    def __init__(
        self, root_fd: int, store: Store, commons: Commons, conventions: Conventions, terms: Terms
    ) -> None:
        super().__init__(store, conventions, terms, self.absorb)
        hidden = hidden_name(root_fd)
        self.commons = commons
        self.clock = Clock()
        self.state = state = State(self.journal, self.timeline)
        self.lower = lower = Lower(root_fd, self.journal, self.barriers, hidden)
        self.seen = Sightings(self.journal, lower)
        self.integrity = Integrity(self.journal, self.timeline, commons)
        self.unflushed = Unflushed(
            self.journal, commons, strict=terms.strict, unknown=store.was_open
        )
        self.contents = contents = Contents(
            self.journal, self.timeline, commons, lower, self.unflushed
        )
        if terms.strict:
            self.journal.before_barrier = self._flush_layers
        self.live = Overlay(root_fd, self.descriptors, self.caches, hidden, state, lower, contents)
        self.live.nodes.dropping = self._drop
        self.live.loans, lower.spelling = self.loans, self.live.spelling
        self.loans.written = self._note_write

    def _note_write(self, node: Node) -> None:
        node.epoch = self.timeline.epoch

    def absorb(self, slot: Slot) -> None:
        """Nobody else writes a layer, so the stamps of the adapter's writes tell nothing."""
        self.contents.note_write(slot.object)
        draft = slot.draft
        if draft is None or not draft.steps or (record := self.state.get(slot.object)) is None:
            return
        steps = steps_of(draft.steps)
        # A recall can come in the middle of a mutation, whose transaction is not yet whole.
        unfinished = self.journal.set_aside()
        try:
            self.timeline.count_mutations(self.log.follow(draft))
            if steps != ("write",):
                rights = replace(record.attributes, mode=draft.mode, uid=draft.uid, gid=draft.gid)
                mtime = time_of(draft.mtime) if "utime" in steps else None
                times = {"atime": time_of(draft.atime), "mtime": mtime, "ctime": draft.ctime}
                self.state.put_object(slot.object, replace(record, attributes=rights, **times))
        finally:
            self.journal.overtake(unfinished)

    def _flush_layers(self) -> None:
        for node in self.loans.counted:
            self.contents.note_write(node.id)
        self.unflushed.flush()

    def fork_point(self) -> Point | None:
        """The checkpoint at which this view began as a fork, while it has it."""
        point_id = self.journal.get(START, b"") if self.timeline.points else None
        return self.timeline.by_id(point_id) if point_id else None

    def forked_at(self) -> int:
        point = self.fork_point()
        return point.epoch if point else 0

    def begin(self) -> None:
        """Before a mutation."""
        if self.frozen or self.on_hold:
            raise failure(errno.EROFS)
        self.reserve.charge(_RESERVE_PER_MUTATION)
        self.barriers.announce()
        self.journal.make_room()

    def finish(self, op: str, path: bytes | None, pid: int, detail: bytes | None = None) -> None:
        """Write the mutation's records and its log entry, as one transaction."""
        if path is not None:
            self.log.propose(op, path, pid, detail)
            self.timeline.propose_mutation()
            self.journal.keep()
            self.log.tick()
        self.journal.write()

    def _drop(self, node: Node) -> None:
        """Nobody has this node any more, so data that no tree needs can go."""
        live, epoch = self.live, self.timeline.epoch
        self.descriptors.close(node)
        self.contents.let_go(node.id)
        live.numbers.pop(node, None)
        record = live.ended.pop(node, None)
        if live.owned.get(node.id) is node:
            del live.owned[node.id]
            record = self.state.get(node.id)
            if record is None or record.base or record.links or record.born != epoch:
                return
            self.state.drop_object(node.id)
        if record is not None and record.strata and record.strata[-1].epoch == epoch:
            try:
                self.contents.discard(b"%d" % node.id)
            except OSError:
                pass  # It goes with its layer.
