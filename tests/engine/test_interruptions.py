"""Each writing call in turn is made a kill, or a failure. The tree is the old one or the new."""

import errno
import itertools
import os
import shutil

import pytest

from cowfs.engine.nodes import failure
from cowfs.engine.through.steps import Steps
from cowfs.errors import Error
from tests.engine.acts import outcome
from tests.engine.faults import failing, killed_at
from tests.support.snapshot import assert_same, differences, snapshot

pytestmark = pytest.mark.sampled

WORK = [
    ("write", "b", 10, b"small"),
    ("write", "d", 5000, b"large"),
    ("truncate", "d", 9000),
    ("mkdir", "n"),
    ("create", "n/x"),
    ("rename", "a/b", "n/b"),
    ("rename", "n/x", "n/b/c"),
    ("unlink", "a/c"),
    ("rmdir", "a"),
    ("link", "b", "a"),
    ("rename", "c", "n", 2),
    ("chmod", "n", 0o500),
    ("removexattr", "b", b"user.a"),
]


def work(bench):
    for operation in WORK:
        bench.do(*operation)


def afresh(bench):
    """Each round starts from a clean view, so that the calls are numbered alike."""
    bench.close()
    shutil.rmtree(bench.store)
    bench.open(create=True)


def in_child(bench, count, action):
    bench.close()
    return killed_at(count, lambda: (bench.open(), action()))


def test_abort_is_exact_after_a_kill_at_any_point_of_the_work(any_bench):
    bench, baseline = any_bench, snapshot(any_bench.project)
    for count in itertools.count(1):
        killed = in_child(bench, count, lambda: work(bench))
        bench.open()
        assert bench.view.summary().tainted_paths == [], count
        bench.abort()
        assert_same(baseline, snapshot(bench.project))
        if not killed:
            break
        afresh(bench)
    assert count > 3 * len(WORK)


@pytest.mark.parametrize("code", [errno.EIO, errno.ENOSPC])
def test_abort_is_exact_after_a_failure_at_any_point_of_the_work(any_bench, code):
    bench, baseline = any_bench, snapshot(any_bench.project)
    for count in itertools.count(1):
        with failing(count, code) as struck:
            all(outcome(bench.do, operation) is None for operation in WORK)
        assert bench.view.summary().tainted_paths == [], count
        bench.abort()
        assert_same(baseline, snapshot(bench.project))
        if not struck:
            break
        afresh(bench)
    assert count > 3 * len(WORK)


def test_a_killed_abort_ends_wholly_done_or_wholly_not(any_bench, stride):
    bench, baseline = any_bench, snapshot(any_bench.project)
    endings = set()
    for count in itertools.count(1, stride):
        work(bench)
        changed = snapshot(bench.project)
        killed = in_child(bench, count, bench.abort)
        in_child(bench, count % 7 + 1, lambda: None)  # Recovery is killed too.
        bench.open()
        done = not differences(baseline, snapshot(bench.project))
        endings.add(done)
        if not done:
            assert_same(changed, snapshot(bench.project))
            bench.abort()
        assert_same(baseline, snapshot(bench.project))
        assert bench.changes() == {}
        if not killed:
            break
        afresh(bench)
    assert endings == {True, False}


@pytest.mark.parametrize("lasting", [False, True], ids=["once", "from-then-on"])
@pytest.mark.parametrize("code", [errno.EIO, errno.ENOSPC])
def test_a_failed_abort_ends_wholly_done_or_wholly_not(any_bench, code, lasting, stride):
    bench, baseline = any_bench, snapshot(any_bench.project)
    for count in itertools.count(1 + (2 * lasting + (code == errno.EIO)) % stride, stride):
        work(bench)
        changed, pending = snapshot(bench.project), bench.changes()
        with failing(count, code, lasting=lasting) as struck:
            try:
                bench.abort()
            except (Error, OSError):
                assert struck
        if bench.changes():
            assert bench.changes() == pending, count
            assert_same(changed, snapshot(bench.project), links=False)
            bench.abort()
        assert_same(baseline, snapshot(bench.project))
        if not struck:
            break
        afresh(bench)
    assert count > 3 * len(WORK)


def test_a_killed_commit_keeps_the_work_either_way(bench):
    endings = set()
    for count in itertools.count(1):
        bench.do("write", "b", 0, b"%d" % count)
        changed = snapshot(bench.project)
        killed = in_child(bench, count, lambda: (bench.commit(), bench.reclaim()))
        bench.open()
        assert_same(changed, snapshot(bench.project))
        endings.add(tuple(bench.changes()))
        if not killed:
            break
    assert endings == {("b",), ()}


def test_recovery_of_an_abort_leaves_newer_outside_edits_alone(bench):
    for count in itertools.count(1):
        bench.do("write", "b", 0, b"view")
        bench.do("mkdir", f"n{count}")
        killed = in_child(bench, count, bench.abort)
        edit = "the user's" + "!" * count  # Recovery goes by the size for a tenth of a second.
        (bench.project / "b").write_text(edit)
        os.makedirs(bench.project / f"n{count}", exist_ok=True)
        (bench.project / f"n{count}/mine").write_text("mine")
        bench.open()
        assert (bench.project / "b").read_text() == edit
        assert (bench.project / f"n{count}/mine").read_text() == "mine"
        bench.commit()
        if not killed:
            break
    assert count > 5


def test_a_deleted_hard_link_can_be_rewound_after_an_abort_was_taken_back(bench, monkeypatch):
    baseline = snapshot(bench.project)
    bench.do("unlink", "a/c")  # The view has never seen its other name.
    bench.do("write", "d", 0, b"edit")
    restore = Steps._restore_content

    def fail_once(*_):
        monkeypatch.setattr(Steps, "_restore_content", restore)
        raise failure(errno.EIO)

    monkeypatch.setattr(Steps, "_restore_content", fail_once)
    with pytest.raises(Error, match="taken back"):
        bench.abort()
    bench.reclaim()
    bench.abort()
    assert_same(baseline, snapshot(bench.project))
