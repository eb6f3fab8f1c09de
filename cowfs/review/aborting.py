"""Deciding what the abort of a through view may do."""

import os
from dataclasses import dataclass

from cowfs.engine.conventions import Conventions
from cowfs.engine.through.engine import ThroughEngine
from cowfs.engine.through.past import Past
from cowfs.engine.through.plan import Plan, Policy
from cowfs.engine.through.survey import Survey
from cowfs.engine.trees import Comparison, within
from cowfs.errors import OutsideEditError
from cowfs.review import repositories
from cowfs.review.changes import Difference
from cowfs.review.orders import AbortOrder


@dataclass(frozen=True)
class Outlook:
    """What a rewind to one checkpoint would meet."""

    survey: Survey
    repositories: repositories.Repositories
    tainted: list[bytes]


def look_ahead(
    engine: ThroughEngine, past: Past, trees: Comparison, conventions: Conventions
) -> Outlook:
    survey = engine.survey(past)
    tainted, changed = survey.tainted(), list(survey.paths())
    found = repositories.assess(trees.old, trees.new, past.point, changed, tainted, conventions)
    # Objects are only ever added to, so there an outside edit is in no danger.
    tainted = [path for path in tainted if not any(within(path, top) for top in found.additive)]
    return Outlook(survey, found, tainted)


def plan_abort(engine: ThroughEngine, outlook: Outlook, order: AbortOrder) -> Plan:
    """The plan, or an OutsideEditError if it would need the user's consent."""
    moved = outlook.repositories.moved
    if not order.force and not order.keep_outside and (outlook.tainted or moved):
        raise _refusal(outlook.tainted, moved)
    found = outlook.repositories
    policy = Policy(order.force, found.leave, found.additive, order.touch)
    return engine.plan(outlook.survey, policy)


def without_kept(found: list[Difference], kept: list[bytes]) -> list[Difference]:
    tops = set(kept)
    above = {path[:index] for path in kept for index, byte in enumerate(path) if byte == ord("/")}

    def is_kept(path: bytes) -> bool:
        if path in above:
            return True
        while path and path not in tops:
            path = path.rpartition(b"/")[0]
        return bool(path)

    return [each for each in found if not is_kept(each.latest.path)] if kept else found


def _refusal(tainted: list[bytes], moved: list[bytes]) -> OutsideEditError:
    others = [path for path in tainted if not any(within(path, top) for top in moved)]
    paths = map(os.fsdecode, [*(top + b"/HEAD" for top in moved), *others])
    counted = "1 file was" if len(others) == 1 else f"{len(others)} files were"
    edited = f"{counted} also edited outside this view"
    if not moved:
        hint = "`cowfs abort --keep-outside` rewinds everything else; `--force` rewinds these too"
        return OutsideEditError(edited, paths=paths, hint=hint)
    return OutsideEditError(
        "git's HEAD or refs changed outside this view" + (f", and {edited}" if others else ""),
        paths=paths,
        hint="`cowfs abort --keep-outside` rewinds everything else, and leaves that `.git` alone",
    )
