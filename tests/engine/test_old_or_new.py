"""Each writing call of a mutation, a verb or a recovery in turn is made to fail, or to kill.

Whatever the mode and durability, the view then shows the state before or the state after.
"""

import contextlib
import errno
import itertools

import pytest

from cowfs.disk.removal import remove_tree
from cowfs.errors import Error
from tests.engine.acts import OnDirectory, outcome, plain_tree, populate
from tests.engine.conftest import Bench, PrivateBench
from tests.engine.faults import failing
from tests.engine.test_interruptions import WORK, in_child

FAULTS = ["kill", "EIO", "ENOSPC"]
HALF = len(WORK) // 2


@pytest.fixture
def states(tmp_path):
    """The tree before the work, and after each operation of it."""
    populate(plain := tmp_path / "plain")
    found = [plain_tree(plain)]
    for operation in WORK:
        OnDirectory(plain)(*operation)
        found.append(plain_tree(plain))
    return found


@pytest.fixture
def rounds(tmp_path, mode, durability, fault, stride):
    """Fresh views, each with the number of the call to strike. Without --long, the faults take
    turns."""
    step = 1 if stride == 1 else stride * len(FAULTS)
    top = tmp_path / "round"

    def benches():
        for count in itertools.count(FAULTS.index(fault) * stride % step + 1, step):
            remove_tree(str(top))
            bench = (Bench if mode == "through" else PrivateBench)(top / "project", top / "store")
            with contextlib.closing(bench):
                yield bench, count

    with contextlib.closing(benches()) as each:
        yield each


def strikes(bench, fault, count, action):
    """False if the action makes fewer calls than that."""
    if fault == "kill":
        killed = in_child(bench, count, action)
        bench.open()
        return killed
    with failing(count, getattr(errno, fault)) as struck:
        try:
            action()
        except (Error, OSError):
            assert struck
    return bool(struck)


def work(bench, operations):
    for operation in operations:
        bench.do(*operation)


def assert_aborts_to(bench, state):
    assert bench.view.check() == []
    bench.abort(everything=True)
    assert bench.do("tree") == state


pytestmark = [pytest.mark.sampled, pytest.mark.parametrize("fault", FAULTS)]


def test_a_mutation(rounds, states, fault, tmp_path):
    progress = tmp_path / "progress"
    for bench, count in rounds:

        def go_on(bench=bench):
            for index, operation in enumerate(WORK):
                progress.write_text(str(index))
                if outcome(bench.do, operation):
                    return

        progress.write_text("0")
        struck = strikes(bench, fault, count, go_on)
        done = int(progress.read_text())
        assert bench.do("tree") in states[done : done + 2], count
        assert_aborts_to(bench, states[0])
        if not struck:
            break
    assert count > len(WORK)


def test_an_abort_to_a_checkpoint(rounds, states, fault):
    for bench, count in rounds:
        work(bench, WORK[:HALF])
        bench.checkpoint("half")
        work(bench, WORK[HALF:])
        struck = strikes(bench, fault, count, lambda bench=bench: bench.abort(to="half"))
        bench.view.summary()  # Any verb finishes what is left.
        assert bench.do("tree") in (states[HALF], states[-1]), count
        assert_aborts_to(bench, states[0])
        if not struck:
            break
    assert bench.view.checkpoints() == []


def test_a_commit(rounds, states, fault):
    for bench, count in rounds:
        work(bench, WORK[:HALF])
        struck = strikes(bench, fault, count, bench.commit)
        pending = bench.changes()
        assert bench.do("tree") == states[HALF], count
        assert_aborts_to(bench, states[0] if pending else states[HALF])
        if not struck:
            break
    assert not pending


def test_the_recovery_of_a_killed_verb(rounds, states, fault, mode):
    """The verb that changes the project is killed with half of that done."""
    for bench, count in rounds:
        work(bench, WORK[:HALF])
        verb = bench.abort if mode == "through" else bench.commit
        assert in_child(bench, 25 if mode == "through" else 70, verb)
        struck = strikes(bench, fault, count, bench.open)
        bench.open()
        bench.view.summary()
        # An abort whose recovery fails is taken back.
        assert bench.do("tree") == states[HALF if bench.changes() else 0], count
        assert mode == "through" or bench.changes()
        bench.abort()
        assert plain_tree(bench.project) == states[0]
        if not struck:
            break
    assert count > 10
