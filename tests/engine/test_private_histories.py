"""Seeded random histories of private views, with a plain directory as the model."""

import random
import subprocess
from io import BytesIO

import pytest

from cowfs.disk.removal import remove_tree
from cowfs.engine.terms import Terms
from cowfs.errors import ConflictError
from tests.engine.acts import PID, OnDirectory, outcome, plain_tree, populate, random_operation
from tests.engine.conftest import Bench
from tests.engine.test_random_histories import SEEDS, contents, texts
from tests.support.snapshot import assert_same, snapshot

pytestmark = pytest.mark.sampled


def copy(source, target):
    remove_tree(str(target))
    subprocess.run(["cp", "-a", "--sparse=never", source, target], check=True)
    return target


def work(bench, plain, chance, count):
    for _ in range(count):
        operation = random_operation(chance, plain)
        assert outcome(bench.do, operation) == outcome(OnDirectory(plain), operation), operation


@pytest.mark.parametrize("seed", SEEDS)
def test_the_project_is_untouched_until_commit_and_then_equals_the_model(private, tmp_path, seed):
    bench, chance, plain = private(), random.Random(seed), tmp_path / "plain"
    bench.do.holds_nodes = seed % 2
    populate(plain)
    for _ in range(4):
        before = snapshot(bench.project)
        for _ in range(3):
            work(bench, plain, chance, chance.randrange(25))
            bench.checkpoint()
        assert bench.do("tree") == plain_tree(plain)
        assert_same(before, snapshot(bench.project))
        committed = bench.commit()
        assert (committed.merged, committed.settled) == ([], [])
        assert plain_tree(bench.project) == plain_tree(plain)
        assert bench.do("tree") == plain_tree(plain)
        assert bench.changes() == {}


@pytest.mark.parametrize("seed", SEEDS)
def test_checkpoints_aborts_and_forks_follow_the_model(private, tmp_path, seed, monkeypatch):
    monkeypatch.setattr(Bench, "terms", Terms(history_count=1))
    bench, chance = private(), random.Random(seed)
    bench.holds_nodes = bench.do.holds_nodes = seed % 2
    plain = copy(bench.project, tmp_path / "plain")
    points = [("baseline", bench.project)]
    for step in range(25):
        work(bench, plain, chance, chance.randrange(12))
        event = chance.choice(["checkpoint", "abort"] * 3 + ["reopen", "reclaim", "commit", "fork"])
        if event == "checkpoint":
            points.append((bench.checkpoint(), copy(plain, tmp_path / f"point-{step}")))
        elif event == "abort":
            del points[chance.randrange(len(points)) + 1 :]
            bench.abort(to=points[-1][0])
            copy(points[-1][1], plain)
            assert bench.changes(start=points[-1][0]) == {}
        elif event == "commit":
            bench.commit()
            del points[1:]
        elif event == "fork":
            point, tree = chance.choice([*points, (None, plain)])
            source, bench = bench, private(f"fork-{step}", bench, point)
            points[1:] = [("fork", copy(tree, tmp_path / f"point-{step}"))]
            copy(points[1][1], plain)
            source.abort(everything=True)
            source.abort(everything=True)
            source.reclaim()
        else:
            bench.open() if event == "reopen" else bench.reclaim()
        assert bench.do("tree") == plain_tree(plain), event
    assert bench.view.check() == []
    bench.commit()
    assert plain_tree(bench.project) == plain_tree(plain)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_fork_lands_on_top_of_its_sources_commit(private, tmp_path, seed):
    source, chance = private(), random.Random(seed)
    plain = copy(source.project, tmp_path / "plain")
    work(source, plain, chance, 25)
    fork, inherited = private("fork", source), copy(plain, tmp_path / "inherited")
    fork.do.holds_nodes = seed % 2
    work(fork, plain, chance, chance.choice([0, 15]))
    source.commit()
    assert fork.view.check() == []
    if seed % 3 == 0:
        fork.abort()
        assert fork.changes() == {}
        copy(inherited, plain)
    work(fork, plain, chance, 15)
    assert fork.do("tree") == plain_tree(plain)
    fork.commit()
    assert plain_tree(fork.project) == plain_tree(plain)


@pytest.mark.parametrize("seed", SEEDS)
def test_the_patch_between_two_trees_applies(private, tmp_path, seed):
    bench, chance, old = private(), random.Random(seed), tmp_path / "old"
    (bench.project / "c/a").unlink()  # A diff shows only the hard links that the view has met.
    plain, start, end = copy(bench.project, tmp_path / "plain"), "baseline", None
    if seed % 2:
        work(bench, plain, chance, 20)
        start = bench.checkpoint()
    subprocess.run(["cp", "-dR", "--preserve=mode", "--no-preserve=links", plain, old], check=True)
    work(bench, plain, chance, 25)
    expected = snapshot(plain)
    if seed % 3:
        end = bench.checkpoint()
        work(bench, plain, chance, 25)
    subprocess.run(["find", old, "-type", "p", "-delete"], check=True)
    subprocess.run(["find", old, "-mindepth", "1", "-type", "d", "-empty", "-delete"], check=True)
    patch = BytesIO()
    bench.view.patch(patch, start=start, end=end)
    subprocess.run(["git", "apply", "--allow-empty"], input=patch.getvalue(), cwd=old, check=True)
    assert contents(snapshot(old)) == contents(expected)


def edit(acts, root, chance, text):
    """Mostly an ordinary operation, and now and then a write that can be looked for."""
    operation = random_operation(chance, root)
    writes = operation[0] in ("create", "write")
    for act in acts:
        outcome(act, ("create", operation[1]) if writes else operation)
        path = root / operation[1]
        if writes and path.is_file() and not path.is_symlink():
            act("write", operation[1], 0, text)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("then", ["ours", "theirs", "update"])
def test_commit_loses_neither_sides_edits_unasked(private, tmp_path, seed, then):
    bench, chance = private(), random.Random(seed)
    for round_ in range(5):
        plain, marks = copy(bench.project, tmp_path / "plain"), []
        for step in range(chance.randrange(15)):
            marks.append(b"<view %d %2d>" % (round_, step))
            edit([OnDirectory(plain), bench.do], plain, chance, marks[-1])
        for step in range(chance.randrange(6)):
            marks.append(b"<user %d %2d>" % (round_, step))
            edit([bench.outside], bench.project, chance, marks[-1])
        before, written = snapshot(bench.project), texts(bench.project) + texts(plain)
        marks = [each for each in marks if each in written]
        try:
            bench.commit()
        except ConflictError as refusal:
            assert set(refusal.paths) == set(refusal.reasons)
            assert_same(before, snapshot(bench.project))
            marks = [each for each in marks if each.startswith(b"<user") and then != "ours"]
            if then == "update":
                bench.view.update(pid=PID)
                assert_same(before, snapshot(bench.project))
            try:
                bench.commit(side="ours" if then == "ours" else "theirs")
            except ConflictError as again:
                assert all("only part of it" in reason for reason in again.reasons.values())
                bench.abort()
        written = texts(bench.project)
        assert [each for each in marks if each not in written] == []
        assert b"<<<<<<<" not in written
        assert not list(bench.project.rglob(".cowfs*"))
        assert bench.changes() == {}
        assert bench.do("tree") == plain_tree(bench.project)
