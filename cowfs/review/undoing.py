"""Deciding whether a commit or an abort can be undone without costing anybody newer work."""

import os
from collections.abc import Iterable

from cowfs.engine.conventions import Conventions
from cowfs.engine.selection import Outline, lies_under
from cowfs.engine.through.engine import ThroughEngine
from cowfs.engine.through.past import Past
from cowfs.engine.through.plan import Plan, Policy
from cowfs.engine.timeline import Retired
from cowfs.engine.trees import Comparison
from cowfs.errors import OutsideEditError, RefusedError
from cowfs.review import aborting
from cowfs.review.changes import differences

FORCE = (
    "`cowfs undo --force` returns to the moment before that abort,"
    " and keeps all that is newer in a checkpoint"
)


def changed_paths(trees: Comparison, conventions: Conventions) -> set[bytes]:
    """Without caches, which are nobody's work."""
    found = differences(trees, conventions, open_new=False)
    paths = {side.path for each in found for side in (each.old, each.new) if side}
    return {path for path in paths if not conventions.is_volatile(path)}


def _replaced_paths(trees: Comparison, conventions: Conventions) -> set[bytes]:
    """Those that name another object, though perhaps with the same content."""
    outline = Outline(trees)
    return {
        path
        for name in filter(outline.is_changed, outline.names())
        for path in outline.paths(name)
        if not conventions.has_essence(path) and not conventions.is_volatile(path)
    }


def refuse_overlap(verb: str, affected: Iterable[bytes], newer: set[bytes]) -> None:
    """A directory stands for all in it, on either side."""
    affected = set(affected)
    clashes = {path for path in newer if lies_under(path, affected)}
    clashes.update(path for path in affected if lies_under(path, newer))
    if clashes:
        raise RefusedError(
            f"undoing the {verb} would overwrite newer changes:",
            paths=sorted(os.fsdecode(path or b".") for path in clashes),
            hint="nothing was changed; take those changes back by hand, or move them elsewhere",
        )


def plan_undo(
    engine: ThroughEngine,
    retired: Retired,
    verb: str,
    conventions: Conventions,
    *,
    touch: bool = False,
) -> tuple[Past, Plan]:
    """The steps that take back what one verb did to the project."""
    past = engine.own_changes(retired)
    trees = engine.compare(past)
    outlook = aborting.look_ahead(engine, past, trees, conventions)
    affected = [slot.path for slot in outlook.survey.slots.values()]
    affected += [each.latest.path for each in differences(trees, conventions, open_new=False)]
    affected += filter(None, (past.path(key) for key, was in past.objects.items() if was.contents))
    since = engine.compare(engine.changes_after(retired))
    newer = changed_paths(since, conventions) | _replaced_paths(since, conventions)
    refuse_overlap(verb, affected, newer)
    moved = [top + b"/HEAD" for top in outlook.repositories.moved]
    if outlook.tainted or moved:
        raise OutsideEditError(
            f"undoing the {verb} would overwrite newer edits in the project:",
            paths=map(os.fsdecode, [*moved, *outlook.tainted]),
            hint="nothing was changed",
        )
    policy = Policy(additive=outlook.repositories.additive, touch=touch)
    return past, engine.plan(outlook.survey, policy)


def plan_forced(
    engine: ThroughEngine, retired: Retired, conventions: Conventions, *, touch: bool
) -> tuple[Past, Plan]:
    """The steps that take back a verb, and all that the view has done since."""
    past = engine.own_changes(retired, and_later=True)
    outlook = aborting.look_ahead(engine, past, engine.compare(past), conventions)
    found = outlook.repositories
    return past, engine.plan(outlook.survey, Policy(True, found.leave, found.additive, touch))
