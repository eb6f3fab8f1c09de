"""What strict mode pays, and what it does not."""

import errno
import threading

import pytest

from cowfs.engine.barriers import DeferredError
from cowfs.engine.through import lease
from tests.engine.acts import outcome

pytestmark = pytest.mark.parametrize("durability", ["strict"], indirect=True)


@pytest.fixture(autouse=True)
def one_lease(monkeypatch, durability):
    monkeypatch.setattr(lease, "LENGTH", 3600 * 10**9)


def barriers(bench, *operations):
    journal = bench.view.engine.store.journal
    before = journal.barriers
    for operation in operations:
        bench.do(*operation)
    return journal.barriers - before


def test_only_a_new_before_image_costs_a_barrier(bench):
    assert barriers(bench, ("write", "b", 0, b"first")) == 1
    assert barriers(bench, ("write", "b", 9000, b"again"), ("truncate", "b", 5)) == 0
    assert barriers(bench, ("write", "d", 0, b"a range"), ("write", "d", 9, b"the same")) == 1
    assert barriers(bench, ("write", "d", 8192, b"another")) == 1
    assert barriers(bench, ("unlink", "a/b/c")) == 1
    bench.checkpoint()
    assert barriers(bench, ("write", "b", 0, b"next epoch")) == 1


def test_work_in_a_new_directory_costs_none(bench):
    assert barriers(bench, ("mkdir", "n")) == 1
    work = [("mkdir", "n/m"), ("create", "n/m/x"), ("write", "n/m/x", 0, b"x")]
    assert barriers(bench, *work, ("rename", "n/m/x", "n/y"), ("unlink", "n/y")) == 0


def test_a_private_view_pays_only_at_fsync_and_verbs(private):
    bench = private()
    assert barriers(bench, ("write", "b", 0, b"x"), ("unlink", "d"), ("create", "n")) == 0
    journal = bench.view.engine.store.journal
    assert not journal.is_synced
    bench.checkpoint()
    assert journal.is_synced


def test_deferred_mutations_change_nothing_and_share_one_barrier(bench):
    engine, before = bench.view.engine, bench.do("tree")
    work = [("write", "b", 0, b"x"), ("unlink", "a/b/c"), ("rename", "d", "c/d")]
    engine.barriers.patient_thread = threading.get_ident()
    for operation in work:
        with pytest.raises(DeferredError):
            bench.do(*operation)
    assert bench.do("tree") == before
    engine.barriers.pay()
    assert barriers(bench, *work) == 0
    engine.barriers.patient_thread = None
    assert [entry.op for entry in bench.view.log()] == ["write", "unlink", "rename"]
    bench.abort()
    assert bench.do("tree") == before


def test_a_deferred_mutation_that_then_fails_taints_nothing(bench):
    barriers = bench.view.engine.barriers
    barriers.patient_thread = threading.get_ident()
    assert outcome(bench.do, ("create", "n")) == DeferredError().errno
    barriers.patient_thread = None
    bench.outside("create", "n")
    assert outcome(bench.do, ("create", "n")) == errno.EEXIST
    bench.abort()
    assert (bench.project / "n").exists()


def test_removing_a_directory_that_is_not_empty_costs_no_barrier(bench):
    journal = bench.view.engine.store.journal
    before = journal.barriers
    assert outcome(bench.do, ("rmdir", "a/b")) == errno.ENOTEMPTY
    assert journal.barriers == before


def test_an_outside_edit_between_the_two_tries_is_not_lost(bench):
    barriers = bench.view.engine.barriers
    barriers.patient_thread = threading.get_ident()
    assert outcome(bench.do, ("write", "b", 0, b"view"))
    barriers.patient_thread = None
    (bench.project / "b").write_text("the user's")
    bench.do("write", "b", 0, b"view")
    assert bench.view.summary().tainted_paths == ["b"]
