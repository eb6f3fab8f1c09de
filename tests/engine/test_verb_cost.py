"""A verb's cost follows its own change, however much came before. Calls are counted, not timed."""

import sys

import pytest

from cowfs.engine.terms import Terms
from cowfs.service.announcing import concerned
from tests.engine.acts import PID
from tests.engine.conftest import Bench

FEW, MANY = 10, 100


def calls(action):
    count = 0

    def note(frame, event, argument):
        nonlocal count
        count += event == "call"

    sys.setprofile(note)
    try:
        action()
    finally:
        sys.setprofile(None)
    return count


def tidy(bench):
    bench.reclaim()
    while bench.view.seal():
        pass


def new_file(bench, number):
    bench.do("create", f"a/new{number}")
    bench.do("node", f"a/new{number}")  # As a kernel would, which then keeps it.


def checkpoint(bench, number):
    bench.view.write("counter", b"%d" % number, pid=PID)
    bench.checkpoint()


def aborted_review(bench, number):
    bench.view.begin_review(pid=PID)
    bench.abort()


def step(bench, *, whole):
    view = bench.view
    bench.view.engine.store.journal.fold()  # Else the count depends on where each record lies.
    return {
        "begin": calls(lambda: view.begin_review(pid=PID)),
        "write": calls(lambda: view.write("b", b"edited", pid=PID)),
        "diff": calls(lambda: view.diff(review=not whole)),
        "abort": calls(bench.abort),
        "tidy": calls(lambda: tidy(bench)),
    }


@pytest.fixture(autouse=True)
def short_history(monkeypatch):
    monkeypatch.setattr(Bench, "terms", Terms(history_count=2))
    monkeypatch.setattr(Bench, "holds_nodes", True)


@pytest.mark.parametrize("grow", [new_file, checkpoint, aborted_review])
@pytest.mark.parametrize("mode", ["through", "private"])
def test_review_costs_no_more_after_ten_times_as_much(request, private, mode, grow):
    bench = request.getfixturevalue("bench") if mode == "through" else private()
    costs = []
    for numbers in (range(FEW), range(FEW, MANY)):
        for number in numbers:
            grow(bench, number)
        costs.append([step(bench, whole=grow is aborted_review) for _ in range(5)][-1])
    few, many = costs
    assert {verb: many[verb] - few[verb] for verb in few if many[verb] - few[verb] > 20} == {}


def test_checkpoint_and_through_commit_cost_the_same_for_any_number_of_changes(bench):
    costs = []
    for numbers in (range(1), range(1, 2), range(2, MANY)):
        for number in numbers:
            new_file(bench, number)
        costs.append((calls(bench.checkpoint), calls(bench.commit)))
    assert costs[1] == costs[2]


def test_through_abort_of_a_new_directory_costs_the_same_for_any_number_of_files(bench):
    bench.view.engine.caches.adapter.watch = lambda directory, fd: True
    costs = []
    for count in (1, 1, MANY):
        bench.do("mkdir", "new")
        for number in range(count):
            bench.do("create", f"new/{number}")
        bench.view.engine.store.journal.fold()
        costs.append(calls(bench.abort))
        assert not (bench.project / "new").exists()
    assert costs[2] - costs[1] <= 20


def test_watchers_are_told_of_an_aborted_directory_without_a_lookup_of_it(bench):
    bench.do("mkdir", "a/new")
    bench.do("write", "b", 0, b"edited")
    assert set(concerned(bench.abort().changes, 9, taken_back=True)) == {"b", "", "a"}
