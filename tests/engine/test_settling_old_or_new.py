"""Each writing call of a partial verb or an undo in turn is made to fail, or to kill.

The view, the project, the pending changes and what undo would do are then all old or all new.
Without --long, few calls are struck; COWFS_TEST_STRIDE=2 strikes every second, with one fault each.
"""

import contextlib
import itertools
import os

import pytest

from cowfs.disk.removal import remove_tree
from tests.engine.acts import PID, plain_tree
from tests.engine.conftest import Bench, PrivateBench
from tests.engine.test_interruptions import WORK
from tests.engine.test_old_or_new import FAULTS, strikes, work
from tests.engine.test_partial_histories import state, without_links

STRIDE = int(os.environ.get("COWFS_TEST_STRIDE", "0"))
SOME = ["d", "n/b/c", "a/b"]
TEXT = b"top\ntop\ntosmall\n" + b"top\n" * 2996


def settle_text(bench, *, commits):
    bench.view.settle_text("b", b"shorter\n", TEXT, commits=commits, pid=PID)


VERBS = {
    "commit": lambda bench: bench.commit(),
    "abort": lambda bench: bench.abort(),
    "abort-to": lambda bench: bench.abort(to="first"),
    "commit-some": lambda bench: bench.commit(paths=SOME),
    "abort-some": lambda bench: bench.abort(paths=SOME),
    "abort-some-to": lambda bench: bench.abort(paths=SOME, to="first"),
    "commit-text": lambda bench: settle_text(bench, commits=True),
    "abort-text": lambda bench: settle_text(bench, commits=False),
}
QUICK = ["commit-some", "abort-text", "undo-abort-some"]
CASES = [
    pytest.param(case, marks=[] if case in QUICK else [pytest.mark.long])
    for case in [*list(VERBS)[3:], *(f"undo-{name}" for name in VERBS)]
]


def undo(bench):
    return bench.view.undo(pid=PID)


def strikes_in_turn(*, thorough):
    faults = itertools.cycle(FAULTS)
    if STRIDE:
        return zip(faults, itertools.count(1, STRIDE))
    if thorough:
        return ((fault, count) for count in itertools.count(1) for fault in FAULTS)
    return zip(faults, (4**power for power in itertools.count(1)), strict=False)


def whole_state(bench):
    return *state(bench), bench.view.undo(dry_run=True, pid=PID).op


@pytest.mark.timeout(1200)
@pytest.mark.parametrize(
    "durability", ["fast", pytest.param("strict", marks=pytest.mark.long)], indirect=True
)
@pytest.mark.parametrize("case", CASES)
def test_a_verb_or_its_undo(request, tmp_path, mode, durability, case):
    name, undone = case.removeprefix("undo-"), case.startswith("undo-")
    top, action = tmp_path / "round", undo if undone else VERBS[name]

    @contextlib.contextmanager
    def prepared():
        remove_tree(str(top))
        bench = (Bench if mode == "through" else PrivateBench)(top / "project", top / "store")
        with contextlib.closing(bench):
            work(bench, WORK[:2])
            bench.checkpoint("first")
            work(bench, WORK[2:8])
            if undone:
                VERBS[name](bench)
            yield bench

    def aftermath(bench):
        """Undo and abort must find all that they need."""
        assert bench.view.check() == []
        while undo(bench).op:
            pass
        found = state(bench)
        bench.abort(everything=True)
        return found, bench.do("tree"), without_links(plain_tree(bench.project))

    with prepared() as bench:
        old = whole_state(bench)
        action(bench)
        new, in_the_end = whole_state(bench), aftermath(bench)
    assert old != new
    for fault, count in strikes_in_turn(thorough=request.config.option.long):
        with prepared() as bench:
            struck = strikes(bench, fault, count, lambda bench=bench: action(bench))
            bench.view.summary()  # Any verb finishes what is left.
            found = whole_state(bench)
            assert found == (old if found[-1] == old[-1] else new), (fault, count)
            assert aftermath(bench) == in_the_end, (fault, count)
        if not struck and fault != "kill":  # A killed one also counts the calls that open the view.
            break
