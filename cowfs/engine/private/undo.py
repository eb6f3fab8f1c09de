"""Bringing back the overlay as it was before a commit or an abort."""

from cowfs.engine.private.copyup import CopyUp
from cowfs.engine.private.graft import Graft
from cowfs.engine.private.inheritance import tokens_to_announce
from cowfs.engine.private.parts import Parts
from cowfs.engine.private.records import Undoing
from cowfs.engine.private.resettle import Resettler
from cowfs.store.stash import Stash


def retract(parts: Parts, undoing: Undoing) -> None:
    """A fork that still took an undone commit for published would not publish what it inherited."""
    verb = undoing.verbs[0]
    if verb.kind == "commit" and verb.prior is not None:
        for token in tokens_to_announce(parts.journal, verb.prior.baseline.epoch):
            parts.commons.retract(token)


def reinstate(parts: Parts, copy_up: CopyUp, undoing: Undoing) -> None:
    """Only puts records. The project is already as it was."""
    verbs, newer, pid = undoing.verbs, undoing.newer, undoing.pid
    state, timeline, verb, prior = parts.state, parts.timeline, verbs[0], verbs[0].prior
    assert prior is not None
    since = prior.began.epoch if prior.began else prior.after
    resettler, graft = Resettler(parts, rewinds=True), Graft(state, newer, since)
    timeline.reinstate(verbs, keep_newer_points=False)
    for each in verbs:
        if each.moved_baseline:
            state.forget_since(each.last + 1)  # Those are another generation's.
    copy_up.start_generation()
    state.roll_back(verb.last + 1)
    Stash(parts.journal, verb.last).put_back()
    state.roll_back(since)
    timeline.advance()
    graft.apply()
    parts.log_verb("undo", pid, None, verb.kind.encode())
    resettler.run()
    if verb.kind == "commit":
        _note_bases_as_seen(parts)


def _note_bases_as_seen(parts: Parts) -> None:
    state = parts.state
    for object_id in {entry.base for _, entry in state.all_entries()} - {0}:
        base, path = state.object(object_id).base, parts.lower.path(state, object_id)
        status = parts.lower.status(path)
        if base and status and parts.contents.is_unchanged(base, status):
            parts.seen.note_path(path)
