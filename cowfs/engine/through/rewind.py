"""Rewinding, all or nothing: record a plan, apply it, and roll it back if a step fails."""

import errno
from collections.abc import Callable

from msgspec.structs import replace

from cowfs.engine.barriers import AT_RISK
from cowfs.engine.through import verify
from cowfs.engine.through.parts import Parts
from cowfs.engine.through.past import Past
from cowfs.engine.through.plan import Plan, Policy
from cowfs.engine.through.reclaim import Reclaimer
from cowfs.engine.through.records import (
    MASKS,
    PLAN,
    REVERTED,
    REWIND,
    STEPS_DONE,
    Batch,
    Name,
    Rewind,
    Step,
)
from cowfs.engine.through.resolver import Resolver
from cowfs.engine.through.steps import Steps
from cowfs.engine.through.survey import Survey
from cowfs.engine.timeline import HISTORY, Purport, Retired
from cowfs.errors import DamagedStoreError, Error
from cowfs.store.table import one

_BATCH = 256
_NO_SPACE = (errno.ENOSPC, errno.EDQUOT)


class Rewinder:
    def __init__(
        self, parts: Parts, reclaimer: Reclaimer, landmark: Callable[[], bytes | None]
    ) -> None:
        self._parts = parts
        self._journal = parts.journal
        self._reclaimer = reclaimer
        self._landmark = landmark
        self._spares_history = False
        parts.frozen = self._journal.get(REWIND, b"") is not None

    def rewind(self, past: Past, plan: Plan, rewind: Rewind) -> None:
        """Raises with the project as it was, unless not even that could be brought about."""
        if plan.steps:
            self._journal.verify_once()
        verify.require_sound(self._parts, past, plan.steps)
        self._spares_history = bool(rewind.verbs)
        self._record(rewind, plan)
        self._finish(past, plan.steps, resumed=False)

    def distrust(self) -> None:
        """Images of what an unfinished rewind displaced may be missing, so there is no way back."""
        if rewind := self._journal.get(REWIND, b""):
            self._journal.put(REWIND, b"", replace(rewind, retaining=False))

    def resume(self) -> None:
        """Finish the rewind that a kill or a failure left unfinished, if there is one."""
        rewind = self._journal.get(REWIND, b"")
        if rewind is not None:
            stop = rewind.stop or rewind.start.epoch
            resolver, verbatim = Resolver(self._parts), bool(rewind.verbs)
            past = Past(self._parts, resolver, rewind.target, stop, verbatim=verbatim)
            steps = [step for _, batch in self._journal.scan(PLAN) for step in batch.steps]
            self._finish(past, steps, resumed=True)

    def _record(self, rewind: Rewind, plan: Plan) -> None:
        """The instant of an abort: once this is written, recovery will see it through."""
        parts = self._parts
        self._with_space(self._flush)
        self._with_space(self._journal.make_room)
        landmark = self._landmark()
        if plan.steps and not parts.barriers.strict:
            self._journal.put(AT_RISK, b"", True)
        self._mark_kept(plan)
        self._forget_plan()
        for start in range(0, len(plan.steps), _BATCH):
            self._journal.put(PLAN, one(start), Batch(plan.steps[start : start + _BATCH]))
        self._journal.put(REWIND, b"", replace(rewind, start=parts.timeline.advance(landmark)))
        parts.log.tick()
        parts.frozen = True

    def _mark_kept(self, plan: Plan) -> None:
        """Their before-images are about to be retired, so earlier checkpoints must take what
        stays for an outside edit."""
        ledger, now = self._parts.ledger, self._parts.log.now
        for object_id in plan.kept_objects:
            ledger.put(object_id, replace(ledger.require(object_id), token=now))
        for slot in plan.kept_slots:
            known = ledger.name(slot.place.directory, slot.place.name)
            known = known or Name(0, self._parts.timeline.epoch)
            ledger.put_name(slot.place.directory, slot.place.name, replace(known, token=now))

    def _forget_plan(self) -> None:
        for key, _ in list(self._journal.scan(PLAN)):
            self._journal.put(PLAN, key, None)
        self._journal.put(STEPS_DONE, b"", None)
        self._journal.put(REWIND, b"", None)

    def _current(self) -> Rewind:
        rewind = self._journal.get(REWIND, b"")
        assert rewind is not None
        return rewind

    def _finish(self, past: Past, steps: list[Step], *, resumed: bool) -> None:
        parts = self._parts
        parts.images.rewinding = True
        try:
            self._apply(past, steps, resumed=resumed)
        except (OSError, DamagedStoreError) as error:
            raise self._roll_back(error) from error
        finally:
            parts.images.rewinding = False
            parts.images.retaining = True
        self._conclude()

    def _apply(self, past: Past, steps: list[Step], *, resumed: bool) -> None:
        parts = self._parts
        if steps and not resumed:
            self._with_space(lambda: self._sync(past))

        def apply(step: Step) -> None:
            rewind = self._current()
            parts.images.retaining = rewind.retaining
            try:
                Steps(parts, past, rewind, resumed=resumed).apply(step)
            except OSError:
                past.resolver.forget_all()  # The step may have got halfway.
                raise

        left = range(self._journal.get(STEPS_DONE, b"") or 0, len(steps))
        for index in parts.progress.over("rewinding", left):
            self._with_space(apply, steps[index])
            self._journal.put(STEPS_DONE, b"", index + 1)
        parts.easing.restore()
        self._with_space(self._flush)

    def _flush(self) -> None:
        if self._parts.barriers.strict:
            self._parts.unflushed.flush_project(Resolver(self._parts).node)

    def _conclude(self) -> None:
        parts, rewind = self._parts, self._current()
        landmark = self._landmark()
        parts.easing.restore()
        self._forget_plan()
        if rewind.purpose == "abort":
            self._conclude_abort(rewind, landmark)
        elif rewind.purpose == "undo":
            self.reinstate(rewind.verbs, rewind.pid)
        elif rewind.purpose == "revert":
            self._journal.put(REVERTED, one(rewind.verbs[0].first), True)
            parts.timeline.expect(Purport(), [])
            parts.timeline.commit(landmark)
        else:
            parts.timeline.expect(Purport(), [])
            parts.timeline.rewound(rewind.target, landmark, rewind.start)
        parts.frozen = False
        if not parts.timeline.mutations:
            parts.reserve.reset()
        self._journal.write()

    def _conclude_abort(self, rewind: Rewind, landmark: bytes | None) -> None:
        parts, key = self._parts, one(self._parts.timeline.epoch)
        parts.log_verb("abort", rewind.pid, rewind.path, rewind.target.label)
        if rewind.mask is None:
            parts.timeline.rewound(rewind.target, landmark, rewind.start)
        else:
            self._journal.put(MASKS, key, replace(rewind.mask, landmark=landmark))
            parts.timeline.settle("abort", rewind.start)
        if not rewind.retaining and (retired := self._journal.get(HISTORY, key)):
            self._journal.put(HISTORY, key, replace(retired, expired=True))

    def reinstate(self, verbs: list[Retired], pid: int) -> None:
        """The project is as it was before these verbs. Their steps, and those that took them
        back, stay among the live epochs, whose before-images are as true as any."""
        parts = self._parts
        self._journal.put(MASKS, one(verbs[0].last), None)
        parts.timeline.reinstate(verbs, keep_newer_points=True)
        parts.timeline.advance()
        parts.log_verb("undo", pid, None, verbs[0].kind.encode())
        self._reclaimer.restart()

    def _sync(self, past: Past) -> None:
        """A power cut must not leave half a rewind and no plan, in fast mode either."""
        for epoch in {epoch for former in past.objects.values() for epoch in former.contents}:
            self._parts.store.saved.sync(epoch)
        self._parts.leases.renew()
        self._parts.barriers.pay()

    def _roll_back(self, cause: OSError | DamagedStoreError) -> Error:
        parts, rewind = self._parts, self._current()
        reason = getattr(cause, "strerror", None) or str(cause)
        verb = "undo" if rewind.verbs else "abort"
        try:
            if rewind.purpose != "rollback" and rewind.retaining:
                past = Past(parts, Resolver(parts), rewind.start)
                plan = Plan(parts, Survey(parts, past), Policy(force=True, takes_back=True))
                self._record(Rewind("rollback", rewind.start, rewind.start, rewind.pid), plan)
                self._apply(past, plan.steps, resumed=False)
                self._conclude()
                return Error(f"the {verb} failed and was taken back: {reason}")
        except (OSError, Error):
            pass  # The recorded plan stands, and the error below says so.
        return Error(
            f"an {verb} is unfinished: {reason}",
            hint="nothing is lost, and the view is read-only until any cowfs command"
            " can finish it; remove the cause and run `cowfs status`",
        )

    def _with_space(self, action: Callable[..., None], *arguments: Step) -> None:
        """On a full disk, give up the reserve, then the history, then the displaced work."""
        while True:
            try:
                action(*arguments)
                return
            except OSError as error:
                if error.errno not in _NO_SPACE or not self._free_space():
                    raise

    def _free_space(self) -> bool:
        self._parts.descriptors.close_cached()  # They may be all that keeps a deleted file.
        rewind = self._journal.get(REWIND, b"")
        if self._parts.reserve.release():
            return True
        if self._spares_history or (rewind is not None and rewind.verbs):
            return False  # An undo lives on it.
        if self._reclaimer.empty_history():
            return True
        if rewind is None or rewind.purpose != "abort":
            return False
        self._journal.put(REWIND, b"", replace(rewind, retaining=False))
        self._journal.write()
        return self._reclaimer.empty_epoch(rewind.start.epoch) or rewind.retaining
