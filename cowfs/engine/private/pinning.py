"""Keeping files as they are in the view, where a change to another file depends on them."""

import stat
from collections.abc import Callable

from cowfs.engine.nodes import Node
from cowfs.engine.private.copyup import CopyUp
from cowfs.engine.private.parts import Parts
from cowfs.engine.private.records import Entry
from cowfs.engine.trees import Tree


def pin_for(
    parts: Parts, copy_up: CopyUp, tree: Callable[[], Tree], path: bytes, base: int
) -> None:
    """The file at `path`, which has an essence, has just been replaced."""
    was = parts.state.object(base).base if base else None
    before = parts.contents.saved_base(base, was) if was else None
    for pinned in parts.conventions.pins(tree(), path, before):
        _pin(parts, copy_up, pinned)
    parts.journal.write()


def _pin(parts: Parts, copy_up: CopyUp, path: bytes) -> None:
    """A copy that equals its base, or a whiteout with none, is no change to publish."""
    directory: Node = parts.live.root
    names = path.split(b"/")
    while (found := parts.live.find(directory, names[0])) and len(names) > 1:
        if not found[0].is_directory:
            return
        directory, names = found[0], names[1:]
    if found is not None:
        record = parts.live.record(found[0]) if found[0].id else None
        if found[0].kind == stat.S_IFREG and not (record and record.strata):
            copy_up.writable(found[0])
    elif len(names) == 1:
        copy_up.enrol(directory)
        if parts.state.entry(directory.id, names[0]) is None:
            parts.state.put_entry(directory.id, names[0], Entry(0, 0))
