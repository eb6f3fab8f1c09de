"""Partial verbs and undo, in the corners where random histories have found them wrong."""

import os

import pytest

from cowfs.engine.private.publishing import knowledge
from cowfs.errors import RefusedError
from tests.engine.acts import PID
from tests.engine.conftest import Bench, PrivateBench
from tests.engine.test_interruptions import in_child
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
    for part in ("a/c", "c/c"):
        with pytest.raises(RefusedError, match="replaced as a whole"):
            settle(paths=[part])
    assert view.changes() == pending
    done = settle(paths=["a"])
    assert {change.path for change in done.changes} == pending.keys() - {"other"}
    assert "c/c" in done.completed
    assert view.changes() == {"other": "added"}


@pytest.mark.modes("through")
def test_a_directory_that_was_aborted_brought_back_and_removed_is_no_damage(view):
    view.do("mkdir", "new")
    view.abort(paths=["new"])
    view.view.undo(pid=PID)
    view.do("rmdir", "new")
    assert view.view.check() == []


@pytest.mark.modes("private")
@pytest.mark.parametrize("killed", [False, True])
def test_what_a_committed_text_was_merged_with_outlasts_the_next_commit(view, monkeypatch, killed):
    def lines(first, middle, last):
        return b"\n1\n2\n3\n4\n5\n".join([first, middle, last]) + b"\n"

    def settle():
        text, expected = lines(b"A", b"b", b"c"), lines(b"A", b"B", b"c")
        view.view.settle_text("text", text, expected, commits=True, pid=PID)

    (view.project / "text").write_bytes(lines(b"a", b"b", b"c"))
    view.view.write("text", lines(b"A", b"B", b"c"), pid=PID)
    (view.project / "text").write_bytes(lines(b"a", b"b", b"C"))
    if killed:
        with monkeypatch.context() as patch:
            patch.setattr(knowledge, "note_seen", lambda *_: os._exit(99))
            assert in_child(view, 0, settle)
        view.open()
    else:
        settle()
    assert (view.project / "text").read_bytes() == lines(b"A", b"b", b"C")
    view.commit()
    assert (view.project / "text").read_bytes() == lines(b"A", b"B", b"C")


@pytest.mark.parametrize("naming", [("link", "d", "c/n"), ("rename", "d", "c/n")])
def test_a_large_file_with_a_new_name_is_readable_after_its_commit_is_undone(view, naming):
    view.do("write", "d", 3, b"mine")
    view.do(*naming)
    before = view.do("tree")
    view.commit()
    view.view.undo(pid=PID)
    assert view.do("tree") == before
    view.view.gc(everything=True)
    view.commit()
    assert view.do("tree") == before
