"""Random change sets, settled in part and undone again, in both modes."""

import os
import random
import stat

import pytest

from cowfs.errors import RefusedError
from tests.engine.acts import PID, operation_among, outcome, plain_tree
from tests.engine.conftest import Bench, PrivateBench
from tests.power.subjects import by_kind

pytestmark = pytest.mark.sampled

FIRST = int(os.environ.get("COWFS_TEST_FIRST_SEED", "0"))
SEEDS = range(FIRST, FIRST + int(os.environ.get("COWFS_TEST_SEEDS", "6")))
LINKED = ("a/c", "c/a")


@pytest.fixture(params=SEEDS)
def chance(request):
    return random.Random(request.param)


@pytest.fixture
def view(tmp_path, mode, chance):
    bench = (Bench if mode == "through" else PrivateBench)(tmp_path / "project", tmp_path / "store")
    bench.holds_nodes = chance.random() < 0.5
    bench.open()
    yield bench
    assert bench.view.check() == []
    bench.close()


def work(bench, chance, count):
    for _ in range(count):
        modes = {path: int(entry[0], 8) for path, entry in bench.do("tree").items()}
        operation = operation_among(chance, *by_kind(modes))
        print(operation[:3], outcome(bench.do, operation))
        if chance.random() < 0.1:
            print("checkpoint", bench.checkpoint())


def without_links(tree):
    """A file that the store holds has a link more."""
    return {path: (entry[0], *entry[2:]) for path, entry in tree.items()}


def state(bench):
    points = [point.id for point in bench.view.checkpoints()]
    return bench.do("tree"), without_links(plain_tree(bench.project)), bench.changes(), points


def settle(bench, chance, verb, *, whole=False):
    """None if there was nothing to settle, or it cannot be had without more."""
    changed = sorted(bench.changes().keys() - {"."})
    paths = [] if whole else chance.sample(changed, min(len(changed), chance.randint(1, 3)))
    print(verb, paths)
    if not changed:
        return None
    try:
        if verb == "commit":
            return paths, bench.commit(paths=paths, allow_sensitive=True)
        return paths, bench.abort(paths=paths, everything=True)
    except RefusedError as error:
        if "replaced as a whole" not in error.message:
            raise
    return None


def under(path, tops):
    return any(path == top or path.startswith(top + "/") for top in tops)


@pytest.mark.parametrize("verb", ["commit", "abort"])
def test_settling_some_paths_and_the_rest_the_other_way_gives_that_mix(view, chance, verb):
    old = without_links(view.do("tree"))
    work(view, chance, chance.choice([4, 10, 20]))
    new, changes = without_links(view.do("tree")), view.view.diff()
    paths, done = settle(view, chance, verb) or ([], None)
    if chance.random() < 0.3:
        view.open()
    print(done, view.changes())
    view.abort(everything=True) if verb == "commit" else view.commit(allow_sensitive=True)
    mix = without_links(view.do("tree"))
    assert mix == without_links(plain_tree(view.project))
    chosen, other = (new, old) if verb == "commit" else (old, new)
    settled = {p for c in (done.changes if done else ()) for p in (c.path, c.old_path)}
    # What lies in a directory that moved has two paths, and goes by the directory's fate.
    moved = [
        p for c in changes if c.type == "directory" and c.old_path for p in (c.path, c.old_path)
    ]
    linked = any(e[1] > 1 and not stat.S_ISDIR(int(e[0], 8)) for e in view.do("tree").values())
    for path in old.keys() | new.keys() | mix.keys():
        if under(path, moved):
            continue
        if path in LINKED and path not in {change.path for change in changes}:
            continue  # The view never met this link, so it goes by its twin's fate.
        if under(path, paths) and done:
            assert mix.get(path) == chosen.get(path), path
        elif path not in settled and not (linked and mix.get(path) == chosen.get(path)):
            assert mix.get(path) == other.get(path), path


@pytest.mark.parametrize("verb", ["commit", "abort"])
def test_settling_everything_piece_by_piece_equals_settling_it_at_once(view, chance, verb):
    old = view.do("tree")
    work(view, chance, 15)
    expected = view.do("tree") if verb == "commit" else old
    for _ in range(4):
        settle(view, chance, verb)
        assert verb == "abort" or view.do("tree") == expected
    view.commit(allow_sensitive=True) if verb == "commit" else view.abort()
    assert view.do("tree") == expected
    assert without_links(plain_tree(view.project)) == without_links(expected)


def test_undo_restores_the_project_and_the_pending_changes(view, chance):
    baseline = view.do("tree")
    work(view, chance, chance.choice([5, 15]))
    stack = []
    for _ in range(chance.randint(1, 4)):
        before = state(view)
        if settle(view, chance, chance.choice(["commit", "abort"]), whole=chance.random() < 0.3):
            stack.append(before)
        if chance.random() < 0.3:
            view.reclaim()
            view.open()
    for before in reversed(stack):
        print(view.view.undo(pid=PID))
        assert state(view) == before
    assert view.view.undo(pid=PID).op is None or not stack
    view.abort(everything=True)
    assert view.do("tree") == baseline


def test_undo_keeps_newer_changes_or_refuses_and_changes_nothing(view, chance, tmp_path):
    baseline = view.do("tree")
    work(view, chance, 6)
    before = without_links(view.do("tree"))
    if not settle(view, chance, chance.choice(["commit", "abort"]), whole=chance.random() < 0.5):
        return
    settled = without_links(view.do("tree"))
    work(view, chance, chance.randint(1, 3))
    newer, now = without_links(view.do("tree")), state(view)
    try:
        print(view.view.undo(pid=PID))
    except RefusedError:
        assert state(view) == now
        return
    undone = without_links(view.do("tree"))
    for path in before.keys() | newer.keys() | undone.keys():
        changed = newer.get(path) != settled.get(path)
        assert undone.get(path) == (newer if changed else before).get(path), path
    if chance.random() < 0.5:
        view.abort(everything=True)
        assert view.do("tree") == baseline
    else:
        view.commit(allow_sensitive=True)
        assert without_links(plain_tree(view.project)) == undone


def test_checkpoints_keep_what_a_partial_commit_left_pending(view, chance):
    baseline = view.do("tree")
    view.do("create", "kept")
    pictures = {}
    for _ in range(3):
        for _ in range(5):
            modes = {p: int(e[0], 8) for p, e in view.do("tree").items() if p != "kept"}
            outcome(view.do, operation_among(chance, *by_kind(modes)))
        view.do("append", "kept", b"more\n")
        pictures[view.checkpoint()] = view.do("tree")
    kept = view.do("tree")["kept"]
    view.commit(paths=["kept"])
    for point, picture in reversed(pictures.items()):
        view.abort(to=point)
        assert view.do("tree") == picture | {"kept": kept}
    view.abort()
    assert view.do("tree") == baseline | {"kept": kept}
