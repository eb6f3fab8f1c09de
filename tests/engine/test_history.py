"""What commits and aborts displace is retained, within bounds."""

import os

import pytest

from cowfs.engine.terms import Terms
from tests.engine.conftest import Bench
from tests.support.snapshot import assert_same, snapshot


def stored(bench):
    files = [path for path in bench.store.rglob("*") if path.is_file()]
    return b"".join(path.read_bytes() for path in files)


def test_commit_and_abort_retain_what_they_displace(any_bench):
    bench = any_bench
    bench.do("unlink", "a/b/c")
    bench.commit()
    bench.do("mkdir", "n")
    bench.do("create", "n/new")
    bench.do("write", "n/new", 0, b"a new file")
    bench.do("write", "b", 0, b"an edit")
    bench.abort()
    bench.reclaim()
    assert all(text in stored(bench) for text in (b"deep\n", b"a new file", b"an edit"))


@pytest.fixture
def small_history(monkeypatch):
    monkeypatch.setattr(Bench, "terms", Terms(history_bytes=1 << 20))


@pytest.mark.usefixtures("small_history")
def test_the_oldest_history_goes_once_it_passes_the_size_bound(any_bench):
    bench, contents = any_bench, [os.urandom(400_000) for _ in range(5)]
    for content in contents:
        bench.do("mkdir", "n")
        bench.do("create", "n/new")
        bench.do("write", "n/new", 0, content)
        bench.abort()
        bench.reclaim()
    assert [content in stored(bench) for content in contents] == [False] * 3 + [True] * 2


def test_reclaiming_spares_what_pending_changes_need(bench, monkeypatch):
    monkeypatch.setattr(Bench, "terms", Terms(history_bytes=0))
    bench.open()
    baseline = snapshot(bench.project)
    bench.do("unlink", "a/c")
    point = bench.checkpoint()
    bench.do("unlink", "c/a")
    bench.abort(to=point)
    bench.reclaim()
    bench.outside("unlink", "c/a")
    bench.abort()
    assert snapshot(bench.project)["a/c"].content == baseline["a/c"].content


def test_the_journal_stops_growing(bench, monkeypatch):
    monkeypatch.setattr(Bench, "terms", Terms(history_count=3))
    bench.open()
    sizes = []
    for round_ in range(60):
        for index in range(30):
            bench.do("create", f"{round_}-{index}")
        bench.commit()
        bench.reclaim()
        bench.open()
        sizes.append(
            sum((bench.store / name).stat().st_size for name in ("journal", "journal-log"))
        )
    assert sizes[-1] < 1.5 * sizes[19]
    assert len(bench.view.log()) < 6 * 31


def test_a_failed_mutation_leaves_no_trace(bench):
    baseline = snapshot(bench.project)
    with pytest.raises(OSError, match="not empty"):
        bench.do("rmdir", "a")
    with pytest.raises(OSError, match="Is a directory"):
        bench.do("rename", "b", "c")
    with pytest.raises(OSError, match="Not a directory"):
        bench.do("rename", "c", "b")
    assert bench.view.log() == []
    assert bench.commit().mutations == 0
    assert_same(baseline, snapshot(bench.project))
