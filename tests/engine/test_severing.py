"""Parting a backup from its file takes several calls, and may be interrupted at any of them."""

import contextlib
import errno
import itertools
import os

import pytest

from cowfs.disk.removal import remove_tree
from cowfs.engine.nodes import failure
from tests.engine.acts import plain_tree
from tests.engine.conftest import Bench, PrivateBench
from tests.engine.test_interruptions import in_child
from tests.engine.test_old_or_new import FAULTS, assert_aborts_to, strikes


@contextlib.contextmanager
def with_backup(top, mode):
    """The view, its baseline, and what it shows."""
    remove_tree(str(top))
    bench = (Bench if mode == "through" else PrivateBench)(top / "project", top / "store")
    with contextlib.closing(bench):
        baseline = plain_tree(bench.project)
        bench.do("rename", "a/b/c", "a/b/c.bak")
        bench.do("save", "a/b/c", b"edited")
        yield bench, baseline, bench.do("tree")


@pytest.mark.parametrize("fault", ["kill", "EIO"])
def test_a_copy_that_never_replaced_the_backup_is_removed(tmp_path, mode, fault):
    def strike(*_):
        if fault == "kill":
            os._exit(99)
        raise failure(errno.EIO)

    with with_backup(tmp_path / "round", mode) as (bench, baseline, shown):
        pending = bench.changes()

        def commit():
            with pytest.MonkeyPatch.context() as patch:
                patch.setattr(bench.view.engine.naming, "rename", strike)
                bench.commit(paths=["a/b/c"])

        if fault == "kill":
            assert in_child(bench, 0, commit)
            bench.open()
        else:
            with pytest.raises(OSError, match="Input/output"):
                commit()
        assert bench.do("tree") == shown
        assert bench.changes() == pending
        assert_aborts_to(bench, baseline)


@pytest.mark.long
@pytest.mark.timeout(1200)
@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_at_any_call_leaves_the_view_as_it_was(tmp_path, mode, durability, fault):
    for count in itertools.count(1):
        with with_backup(tmp_path / "round", mode) as (bench, baseline, shown):
            struck = strikes(bench, fault, count, lambda b=bench: b.commit(paths=["a/b/c"]))
            assert bench.do("tree") == shown, count
            assert bench.view.summary().tainted_paths == [], count
            while bench.view.undo(pid=os.getpid()).op:
                pass
            assert_aborts_to(bench, baseline)
        if not struck:
            break
    assert count > 10
