"""Seeded random histories, with a plain directory and snapshots as the judges."""

import os
import random
import shutil
import subprocess
from io import BytesIO

import pytest

from cowfs.engine.terms import Terms
from cowfs.errors import OutsideEditError
from tests.engine.acts import OnDirectory, outcome, populate, random_operation
from tests.engine.conftest import Bench
from tests.support.snapshot import assert_same, snapshot

pytestmark = pytest.mark.sampled

SEEDS = range(int(os.environ.get("COWFS_TEST_SEEDS", "6")))


def work(bench, chance, count):
    for _ in range(count):
        outcome(bench.do, random_operation(chance, bench.project))


def contents(tree):
    """What a patch can carry."""
    return {
        path: (entry.type, entry.content, entry.type == "file" and int(entry.mode, 8) & 0o100)
        for path, entry in tree.items()
        if entry.type in ("file", "symlink")
    }


@pytest.mark.parametrize("seed", SEEDS)
def test_operations_act_as_in_a_plain_directory(any_bench, tmp_path, seed):
    chance, plain = random.Random(seed), tmp_path / "plain"
    populate(plain)
    for step in range(150):
        operation = random_operation(chance, plain)
        assert outcome(any_bench.do, operation) == outcome(OnDirectory(plain), operation), operation
        if step % 40 == 0:
            any_bench.checkpoint()
    any_bench.commit()
    assert_same(snapshot(plain), snapshot(any_bench.project), times=False, links=False)


@pytest.mark.parametrize("seed", SEEDS)
def test_every_checkpoint_is_rewound_to_exactly(any_bench, seed, monkeypatch):
    monkeypatch.setattr(Bench, "terms", Terms(history_count=2))
    any_bench.open()
    bench, chance = any_bench, random.Random(seed)
    points = [("baseline", snapshot(bench.project))]
    committed = False
    for _ in range(40):
        work(bench, chance, chance.randrange(12))
        event = chance.choice(["checkpoint"] * 4 + ["abort"] * 3 + ["reopen", "reclaim", "commit"])
        if event == "checkpoint":
            points.append((bench.checkpoint(), snapshot(bench.project)))
        elif event == "abort":
            del points[chance.randrange(len(points)) + 1 :]
            assert bench.abort(to=points[-1][0]).kept == []
            # The store's links to names removed before the point show in the project.
            links = len(points) == 1 and not committed
            assert_same(points[-1][1], snapshot(bench.project), links=links)
            assert bench.changes(start=points[-1][0]) == {}
        elif event == "commit":
            bench.commit()
            points, committed = [("baseline", snapshot(bench.project))], True
        else:
            bench.open() if event == "reopen" else bench.reclaim()
    assert bench.view.check() == []
    bench.abort(everything=True)
    assert_same(points[0][1], snapshot(bench.project), links=not committed)


@pytest.mark.parametrize("seed", SEEDS)
def test_the_patch_between_two_trees_applies(bench, tmp_path, seed):
    chance, copy = random.Random(seed), tmp_path / "copy"
    for path in ("a/c", "c/a"):  # A diff shows only the hard links that the view has met.
        bench.do("utime", path, 0)
    work(bench, chance, 20)
    first = bench.checkpoint()
    subprocess.run(["cp", "-dR", "--preserve=mode", "--no-preserve=links", bench.project, copy])
    work(bench, chance, 25)
    second, expected = bench.checkpoint(), snapshot(bench.project)
    work(bench, chance, 25)
    for path, entry in snapshot(copy).items():
        if entry.type == "fifo":
            (copy / path).unlink()
    # A patch knows no directories, and git removes only those that it empties itself.
    subprocess.run(["find", copy, "-mindepth", "1", "-type", "d", "-empty", "-delete"], check=True)
    patch = BytesIO()
    bench.view.patch(patch, start=first, end=second)
    subprocess.run(["git", "apply", "--allow-empty"], input=patch.getvalue(), cwd=copy, check=True)
    assert contents(snapshot(copy)) == contents(expected)
    shutil.rmtree(copy)


def texts(root):
    return b"".join(path.read_bytes() for path in root.rglob("*") if path.is_file())


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("consent", [{}, {"keep_outside": True}], ids=["unasked", "keep-outside"])
def test_abort_never_takes_away_an_outside_edit(any_bench, seed, consent):
    bench, chance = any_bench, random.Random(seed)
    for round_ in range(6):
        for step in range(chance.randrange(40)):
            operation = random_operation(chance, bench.project)
            if chance.random() < 0.85:
                outcome(bench.do, operation)
            elif operation[0] in ("create", "write"):
                outcome(bench.outside, ("create", operation[1]))
                if (bench.project / operation[1]).is_file():
                    bench.outside("write", operation[1], 0, b"<outside %d %2d>" % (round_, step))
            else:
                outcome(bench.outside, operation)
        before, written = snapshot(bench.project), texts(bench.project)
        marks = [m for step in range(40) if (m := b"<outside %d %2d>" % (round_, step)) in written]
        try:
            bench.abort(**consent)
        except OutsideEditError:
            assert not consent
            assert_same(before, snapshot(bench.project))
            bench.commit()
        written = texts(bench.project)
        assert [mark for mark in marks if mark not in written] == []
        assert not list(bench.project.rglob(".cowfs*"))
        assert bench.changes() == {}
