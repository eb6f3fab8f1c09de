"""Everyday work that partial verbs and undo must not trip over."""

import pytest

from cowfs.errors import OutsideEditError, RefusedError
from tests.engine.acts import PID
from tests.engine.conftest import Bench, PrivateBench

TOP = b"top\n" * 3000


@pytest.fixture
def view(tmp_path, mode):
    bench = (Bench if mode == "through" else PrivateBench)(tmp_path / "project", tmp_path / "store")
    yield bench
    bench.close()


@pytest.mark.parametrize("path", ["b", "b.bak"])
@pytest.mark.parametrize("verb", ["commit", "abort"])
def test_a_backup_and_its_file_are_settled_apart(view, verb, path):
    view.do("rename", "b", "b.bak")
    view.do("save", "b", b"edited")
    for dry_run in (True, False):
        done = getattr(view, verb)(paths=[path], dry_run=dry_run)
        assert ([change.path for change in done.changes], done.completed) == ([path], [])
    view.abort() if verb == "commit" else view.commit()
    edited = (verb == "commit") == (path == "b")
    assert (view.project / "b").read_bytes() == (b"edited" if edited else TOP)
    assert [p.read_bytes() for p in view.project.glob("*.bak")] == ([] if edited else [TOP])


def test_an_unchanged_file_is_committed_by_the_rename_of_its_directory(view):
    view.do("rename", "a", "moved")
    view.do("create", "other")
    assert view.commit(paths=["moved/b/c"]).completed == ["a", "moved"]
    assert (view.changes(), (view.project / "moved/b/c").exists()) == ({"other": "added"}, True)


def test_a_newer_file_in_the_same_directory_does_not_stop_an_undo(view):
    view.do("create", "first")
    view.abort()
    view.do("create", "second")
    view.view.undo(pid=PID)
    assert view.changes() == {"first": "added", "second": "added"}


@pytest.mark.parametrize("editor", ["do", "outside"])
def test_a_forced_undo_keeps_the_newer_edit_in_a_checkpoint(bench, editor):
    bench.do("write", "b", 0, b"one")
    bench.abort()
    getattr(bench, editor)("write", "b", 0, b"two")
    with pytest.raises(RefusedError):
        bench.view.undo(pid=PID)
    undone = bench.view.undo(force=True, pid=PID)
    assert (bench.project / "b").read_bytes()[:3] == b"one"
    bench.abort(to=str(undone.checkpoint))
    assert (bench.project / "b").read_bytes()[:3] == b"two"


def test_undo_can_give_files_a_new_mtime(view):
    view.do("write", "b", 0, b"edit")
    view.do("utime", "b", 1)
    view.abort()
    view.view.undo(touch=True, pid=PID)
    with view.view.engine:
        assert view.view.engine.status(view.do.node("b")).st_mtime_ns > 1


@pytest.mark.parametrize("commits", [True, False])
def test_hunks_of_a_file_that_was_also_edited_outside_are_not_settled(bench, commits):
    bench.do("append", "a/b/c", b"view\n")
    bench.outside("append", "a/b/c", b"mine\n")
    with pytest.raises(OutsideEditError):
        bench.view.settle_text(
            "a/b/c", b"deep\nview\n", b"deep\nview\nmine\n", commits=commits, pid=PID
        )
    assert bench.view.summary().tainted_paths == ["a/b/c"]


def test_what_forks_inherited_outlasts_an_undo_and_a_siblings_commit(private):
    base = private("base")
    base.do("create", "inherited")
    one, two = private("one", base), private("two", base)
    two.do("create", "own")
    one.commit()
    assert two.changes() == {"own": "added"}
    one.view.undo(pid=PID)
    with pytest.raises(RefusedError, match="has been undone"):
        two.commit()
    two.commit(side="ours")
    assert one.changes() == {"inherited": "added"}
    one.commit()
    assert {"inherited", "own"} <= {path.name for path in one.project.iterdir()}
