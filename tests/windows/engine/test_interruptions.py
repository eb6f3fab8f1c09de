"""Writing calls in turn are made a kill, or a failure. The tree is the old one or the new."""

import contextlib
import errno
import itertools
import subprocess
import sys
from pathlib import Path

import pytest

from cowfs.errors import Error
from tests.engine.faults import failing
from tests.windows.trees import WORK, snapshot, worked_on

KILLED = 99
STRIDE = 11
VICTIM = f"""
import _winapi, sys
from pathlib import Path
from tests.engine.conftest import Bench, PrivateBench
from tests.engine.faults import striking
from tests.windows.trees import WORK
mode, verb, count, folder = sys.argv[1:]
kind = PrivateBench if mode == "private" else Bench
bench = kind(Path(folder, "project"), Path(folder, "store"), create=False)
with striking(int(count), lambda: _winapi.TerminateProcess(_winapi.GetCurrentProcess(), {KILLED})):
    [bench.do(*each) for each in WORK] if verb == "work" else getattr(bench, verb)()
"""


@pytest.fixture(autouse=True)
def slow_calls(monkeypatch):
    """On a busy machine Wine takes so long over a call that it would pass for an outside edit."""
    monkeypatch.setattr("cowfs.engine.through.recovery.WINDOW", 60 * 10**9)


def killed(bench, mode, verb, count):
    bench.close()
    arguments = [sys.executable, "-c", VICTIM, mode, verb, str(count), bench.project.parent]
    status = subprocess.run(arguments, cwd=Path(__file__).parents[3]).returncode
    assert status in (0, KILLED)
    bench.open()
    return status == KILLED


def failed(bench, mode, verb, count):
    with failing(count, errno.EIO) as struck, contextlib.suppress(Error, OSError):
        [bench.do(*each) for each in WORK] if verb == "work" else getattr(bench, verb)()
    return bool(struck)


def rounds(benches, tmp_path):
    for count in itertools.count(1, STRIDE):
        bench = benches(tmp_path / str(count))
        yield bench, count
        assert bench.view.check() == []
        bench.close()


@pytest.mark.parametrize("strike", [killed, failed])
def test_abort_is_exact_after_interrupted_work(benches, tmp_path, mode, strike):
    for bench, count in rounds(benches, tmp_path):
        before = snapshot(bench.project, times=True)
        struck = strike(bench, mode, "work", count)
        assert bench.view.summary().tainted_paths == [], count
        bench.abort()
        assert (snapshot(bench.project, times=True), bench.changes()) == (before, {}), count
        if not struck:
            break
    assert count > len(WORK)


@pytest.mark.parametrize("strike", [killed, failed])
@pytest.mark.parametrize(("mode", "verb"), [("through", "abort"), ("private", "commit")])
def test_an_interrupted_verb_ends_wholly_done_or_wholly_not(benches, tmp_path, mode, verb, strike):
    worked = worked_on(tmp_path / "plain")
    for bench, count in rounds(benches, tmp_path):
        original = snapshot(bench.project)
        old, new = (worked, original) if verb == "abort" else (original, worked)
        for operation in WORK:
            bench.do(*operation)
        struck = strike(bench, mode, verb, count)
        is_pending = bool(bench.changes())
        assert snapshot(bench.project) == (old if is_pending else new), count
        getattr(bench, verb)()
        assert snapshot(bench.project) == new, count
        if not struck:
            break
    assert count > len(WORK)
