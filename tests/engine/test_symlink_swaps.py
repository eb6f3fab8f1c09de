"""Before one call of the disk layer, directories of the project become symlinks to decoys.

COWFS_TEST_SWAPS calls of each scenario are tried, evenly spread. `--long` tries every one.
"""

import contextlib
import inspect
import itertools
import os
import shutil

import pytest

from cowfs.disk import attributes, data, entries, flushing
from cowfs.disk.removal import remove_tree
from cowfs.engine.terms import Terms
from cowfs.errors import Error
from tests.engine.acts import PID, outcome
from tests.engine.conftest import Bench, PrivateBench
from tests.engine.test_interruptions import WORK, in_child
from tests.support.decoy import make_decoy, state_of

DISK_CALLS = [
    (module, name)
    for module in (entries, attributes, data, flushing)
    for name, function in inspect.getmembers(module, inspect.isfunction)
    if function.__module__ == module.__name__ and not name.startswith("_")
]
# Work in the directories that are swapped, at both depths, before WORK rearranges them.
BELOW = [
    ("save", "a/b/new", b"new\n"),
    ("write", "a/b/c", 0, b"DEEP"),
    ("append", "a/c", b"more\n"),
    ("mkdir", "c/d"),
    ("symlink", "c/d/link", b"nowhere"),
    ("link", "a/b/c", "c/d/twin"),
    ("fallocate", "a/b/c", 0, 0, 9000),
    ("chmod", "a/b", 0o750),
    ("setxattr", "a/b", b"user.a", b"1"),
    ("utime", "a/b/c", 5),
    ("unlink", "c/b"),
]
SAMPLES = int(os.environ.get("COWFS_TEST_SWAPS", "4"))


@contextlib.contextmanager
def before_call(number, action):
    """Yields a list that grows with each call."""
    calls = []

    def counted(function):
        def call(*arguments, **options):
            calls.append(function.__name__)
            if len(calls) == number:
                action()
            return function(*arguments, **options)

        return call

    with pytest.MonkeyPatch.context() as patch:
        for module, name in DISK_CALLS:
            patch.setattr(module, name, counted(getattr(module, name)))
        yield calls


def work(bench):
    for operation in BELOW + WORK:
        outcome(bench.do, operation)


def mutations(bench):
    return lambda: (work(bench), bench.view.write("c/b/made/file", b"by path\n", pid=PID))


def abort(bench):
    work(bench)
    return lambda: bench.abort(force=True)


def commit(bench):
    work(bench)
    return lambda: bench.commit(side="ours")


def update(bench):
    for operation in BELOW:
        bench.do(*operation)
    bench.outside("write", "a/b/c", 0, b"mine")
    bench.outside("write", "a/c", 0, b"mine\n")
    return lambda: bench.view.update(pid=PID)


def recovery_of_work(bench):
    assert in_child(bench, 25, lambda: work(bench))
    return lambda: (bench.open(), bench.view.summary())


def recovery_of_abort(bench):
    work(bench)
    assert in_child(bench, 25, bench.abort)
    return lambda: (bench.open(), bench.view.summary())


def recovery_of_commit(bench):
    work(bench)
    assert in_child(bench, 110, bench.commit)
    return lambda: (bench.open(), bench.view.summary())


SCENARIOS = [
    *((Bench, each) for each in (mutations, abort, recovery_of_work, recovery_of_abort)),
    *((PrivateBench, each) for each in (mutations, abort, commit, update, recovery_of_commit)),
]


class Swap:
    """Replaces each directory at one depth with a symlink to a copy of it outside the project."""

    def __init__(self, root, depth, fate):
        self._project, self.decoys = root / "project", root / "decoys"
        self._pattern, self._fate = "/".join("*" * depth), fate
        self.made = self.state = None

    def __call__(self):
        self.decoys.mkdir()
        found = sorted(self._project.glob(self._pattern))
        self.made = [path for path in found if path.is_dir() and path.resolve() == path]
        for number, path in enumerate(self.made):
            make_decoy(path, self.decoys / str(number))
            for directory in (path, path.parent):
                if not os.access(directory, os.W_OK):
                    directory.chmod(0o700)
            if self._fate == "moved":
                path.rename(self._project / f"aside-{number}")
            else:
                path.chmod(0o700)
                for inner in filter(os.path.isdir, path.rglob("*")):
                    inner.is_symlink() or inner.chmod(0o700)
                shutil.rmtree(path)
            path.symlink_to(self.decoys / str(number))
        self.state = state_of(self.decoys)


def play(root, kind, scenario, number, swap):
    """The scenario's calls. It may fail, but only with an error that is meant for a user."""
    root.mkdir()
    with contextlib.closing(kind(root / "project", root / "store")) as bench:
        action = scenario(bench)
        with before_call(number, swap) as calls, contextlib.suppress(Error, OSError):
            action()
        # What the engine recorded in its confusion must not mislead the next commands either.
        settle = [lambda: bench.abort(force=True), lambda: bench.commit(side="ours")]
        for step in [bench.open, settle[number % 2], bench.commit, bench.reclaim]:
            with contextlib.suppress(Error):
                step()
    return calls


@pytest.mark.timeout(3600)
@pytest.mark.parametrize("fate", ["moved", "deleted"])
@pytest.mark.parametrize(
    ("kind", "scenario"),
    SCENARIOS,
    ids=[f"{'through' if k is Bench else 'private'}-{s.__name__}" for k, s in SCENARIOS],
)
def test_no_write_follows_a_swapped_directory(tmp_path, request, monkeypatch, kind, scenario, fate):
    monkeypatch.setattr(Bench, "terms", Terms(history_count=0))
    total = len(play(tmp_path / "count", kind, scenario, 0, None))
    if request.config.option.long:
        trials = itertools.product(range(1, total + 1), (1, 2))
    else:
        start = 1 + (fate == "moved") * total // SAMPLES // 2
        trials = zip(range(start, total, total // SAMPLES + 1), itertools.cycle((1, 2)))
    swapped = 0
    for number, depth in trials:
        root = tmp_path / f"call-{number}-depth-{depth}"
        swap = Swap(root, depth, fate)
        calls = play(root, kind, scenario, number, swap)
        if swap.made:
            assert state_of(swap.decoys) == swap.state, f"{root.name}: {calls[number - 1]}"
            swapped += 1
        remove_tree(str(root))
    print(f"{total} calls, {swapped} swaps")
    assert swapped >= 2
