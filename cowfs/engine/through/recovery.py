"""After a kill or a power cut: telling the effects of the view's last calls from outside edits.

The before-images need no repair, since they are true whether or not their mutation took place.
"""

import os
import stat

from msgspec.structs import replace

from cowfs.engine.nodes import Node
from cowfs.engine.through.images import BLOCK
from cowfs.engine.through.mutation import take_note
from cowfs.engine.through.naming import Naming
from cowfs.engine.through.parts import Parts
from cowfs.engine.through.records import EASED, INTENT, Binding, Intent, Place
from cowfs.engine.through.resolver import Resolver
from cowfs.store.stamps import SLOTS, stamp_of
from cowfs.store.table import number

WINDOW = 100_000_000
"""A call sets the ctime as it starts. One later than this many nanoseconds is somebody else's."""
_TICK = 20_000_000
"""File times come from a coarse clock, which lags by up to this much."""


def recover_from_power_cut(parts: Parts) -> None:
    """The stamps and the intent are then only as old as the pages that happened to be written."""
    from cowfs.engine.through.aftermath import Aftermath

    for index in range(SLOTS):
        parts.store.stamps.clear(index)
    for key, mode in list(parts.journal.scan(EASED)):
        _resume_easing(parts, Resolver(parts).node(number(key)), mode)
    Aftermath(parts).run()
    intent = parts.journal.get(INTENT, b"")
    for binding in intent.bindings if intent else ():
        if binding.before:
            _release_link(parts, Resolver(parts), binding)
    parts.journal.put(INTENT, b"", None)


def recover(parts: Parts) -> None:
    in_flight = []
    for index in range(SLOTS):
        if slot := parts.store.stamps.read(index):
            in_flight.append((index, slot))
    intent = parts.journal.get(INTENT, b"")
    eased = list(parts.journal.scan(EASED))
    resolver = Resolver(parts)
    for key, mode in eased:
        _resume_easing(parts, resolver.node(number(key)), mode)
        if resolver.node(number(key)) not in parts.live.true_modes:
            parts.journal.put(EASED, key, None)
    for index, slot in in_flight:
        node = resolver.node(slot.object) if slot.began else None
        if node is not None:
            status = parts.live.status(node)
            if _is_ours(status, slot.began, slot.stamp.size, slot.size_after):
                rights = {"mode": status.st_mode, "uid": status.st_uid, "gid": status.st_gid}
                draft = slot.draft and replace(slot.draft, **rights)
                slot = replace(slot, stamp=stamp_of(status), draft=draft)  # noqa: PLW2901
        parts.absorb(slot)
        parts.store.stamps.clear(index)
    if intent is not None:
        _settle(parts, resolver, intent)
        parts.journal.put(INTENT, b"", None)
    parts.journal.write()


def _resume_easing(parts: Parts, node: Node | None, mode: int) -> None:
    if node is None:
        return
    status, record = parts.live.status(node), parts.ledger.require(node.id)
    if status.st_mode & ~stat.S_IRWXU == mode & ~stat.S_IRWXU:
        parts.live.true_modes[node] = mode
        stamp = stamp_of(status)
        if (stamp.size, stamp.mtime) == (record.stamp.size, record.stamp.mtime):
            parts.ledger.restamp(node, status, record)


def _is_ours(status: os.stat_result, began: int, size: int, size_after: int | None) -> bool:
    if not began - _TICK <= status.st_ctime_ns <= began + WINDOW:
        return False
    if not stat.S_ISREG(status.st_mode) or status.st_size in (size, size_after):
        return True
    # A kill cuts a write short at the end of a page.
    return size < status.st_size < (size_after or 0) and status.st_size % BLOCK == 0


def _settle(parts: Parts, resolver: Resolver, intent: Intent) -> None:
    nodes: dict[int, Node] = {}
    applied = [b for b in intent.bindings if _took_effect(parts, resolver, intent, b)]
    for binding in applied:
        place = Place(binding.directory, binding.name)
        directory, found = resolver.node(binding.directory), resolver.at(place)
        assert directory is not None
        nodes[binding.directory] = directory
        if found is not None and not binding.made:
            nodes[binding.after] = found[0]
    made = take_note(parts, applied, nodes, {})
    if made is not None and made.kind == stat.S_IFREG and parts.live.status(made).st_size:
        parts.ledger.put(made.id, replace(parts.ledger.require(made.id), token=parts.log.now))
    resolver = Resolver(parts)
    for object_id in intent.objects:
        if node := resolver.node(object_id):
            status, record = parts.live.status(node), parts.ledger.require(object_id)
            if _is_ours(status, intent.began, record.stamp.size, intent.size_after):
                parts.ledger.restamp(node, status, record)
    for binding in intent.bindings:
        if binding not in applied and binding.before:
            _release_link(parts, resolver, binding)


def _took_effect(parts: Parts, resolver: Resolver, intent: Intent, binding: Binding) -> bool:
    found = resolver.at(Place(binding.directory, binding.name))
    if resolver.node(binding.directory) is None or found is None:
        return resolver.node(binding.directory) is not None and not binding.after
    if binding.made:
        recent = intent.began - _TICK <= found[1].st_ctime_ns
        return recent and not parts.ledger.identify(found[0]) and _is_fresh(found[1], intent)
    return bool(binding.after) and parts.ledger.identify(found[0]) == binding.after


def _is_fresh(status: os.stat_result, intent: Intent) -> bool:
    """Whether a new object can be the one that was being made: it is empty, or just as old."""
    empty = stat.S_ISREG(status.st_mode) and not status.st_size
    return empty or status.st_ctime_ns <= intent.began + WINDOW


def _release_link(parts: Parts, resolver: Resolver, binding: Binding) -> None:
    """A rename that never came had already linked its target into the store."""
    node = resolver.node(binding.before)
    place = Place(binding.directory, binding.name)
    if node is None or not node.held or not resolver.holds(place, binding.before):
        return
    record = parts.ledger.require(node.id)
    if record.needed_by == (parts.timeline.epoch,) and parts.live.status(node).st_nlink == 2:
        Naming(parts).release(node)
