"""Partial verbs and undo, in the corners where random histories have found them wrong."""

import pytest

from cowfs.errors import RefusedError
from tests.engine.acts import PID
from tests.engine.conftest import Bench, PrivateBench
from tests.support.syscalls import RENAME_EXCHANGE


@pytest.fixture
def view(tmp_path, mode):
    bench = (Bench if mode == "through" else PrivateBench)(tmp_path / "project", tmp_path / "store")
    bench.holds_nodes = True
    bench.open()
    yield bench
    assert bench.view.check() == []
    bench.close()


@pytest.mark.modes("private")
@pytest.mark.parametrize("by", ["undo", "checkpoint"])
def test_an_aborted_edit_returns_to_every_link_of_its_file(view, by):
    view.do("append", "c/a", b"more\n")
    view.do("create", "other")
    point = view.checkpoint()
    view.abort(paths=["c/a"])
    view.open()
    view.do("node", "a/c")
    view.view.undo(pid=PID) if by == "undo" else view.abort(to=point)
    assert view.view.read("a/c") == view.view.read("c/a") == b"linked\nmore\n"


def test_the_rename_of_a_link_is_aborted_whole_to_a_checkpoint(view):
    point, before = view.checkpoint(), view.do("tree")
    view.do("chmod", "c/a", 0o600)
    view.do("rename", "a/c", "moved")
    view.abort(to=point, paths=["moved"])
    assert view.do("tree") == before


@pytest.mark.parametrize("verb", ["commit", "abort"])
def test_directories_that_took_each_others_place_are_settled_whole_or_not_at_all(view, verb):
    view.do("rename", "a", "c", RENAME_EXCHANGE)
    view.do("create", "other")
    pending, settle = view.changes(), getattr(view, verb)
    with pytest.raises(RefusedError, match="replaced as a whole"):
        settle(paths=["c/c"])
    assert view.changes() == pending
    done = settle(paths=["a"])
    assert {change.path for change in done.changes} == pending.keys() - {"other"}
    assert "c/c" in done.completed
    assert view.changes() == {"other": "added"}
