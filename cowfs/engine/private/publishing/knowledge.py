"""After a publish, the view knows what it published, but has yet to read what was merged."""

from cowfs.engine.private.parts import Parts
from cowfs.engine.private.publishing.actions import Actions
from cowfs.engine.private.publishing.outline import Outline
from cowfs.engine.private.records import Portion


def note_seen(parts: Parts, actions: Actions) -> None:
    for path, before in actions.retouched.items():
        parts.seen.carry(path, before)
    for path in actions.files:
        parts.seen.note_path(path)
    for path in actions.adjusted:
        parts.seen.doubt(path)


def infer_seen(parts: Parts, portion: Portion | None) -> None:
    """For recovery, which no longer has the actions."""
    published = Outline(parts.state, portion).entries.values()
    for entry in (entry for names in published for entry in names.values() if entry.base):
        path = parts.lower.path(parts.state, entry.base)
        if _came_out_otherwise(parts, entry.child, path):
            parts.seen.doubt(path)
        else:
            parts.seen.note_path(path)


def _came_out_otherwise(parts: Parts, object_id: int, path: bytes) -> bool:
    """As after a merge. What is published as it is keeps its size and mtime."""
    record = parts.state.object(object_id) if object_id else None
    if record is None or not record.strata:
        return False
    mine = parts.live.appearance.status(parts.state, object_id, record)
    found = parts.lower.status(path)
    if mine is None or found is None:
        return True
    return (mine.st_size, mine.st_mtime_ns) != (found.st_size, found.st_mtime_ns)
