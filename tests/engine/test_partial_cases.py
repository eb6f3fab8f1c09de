"""Partial verbs and undo, in the corners where random histories have found them wrong."""

import pytest

from tests.engine.acts import PID
from tests.engine.conftest import Bench, PrivateBench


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
