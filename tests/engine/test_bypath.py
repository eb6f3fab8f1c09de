"""What a view by paths notices with no watcher."""

import contextlib
import errno
import shutil

import pytest

from cowfs.engine.bypath import Paths
from cowfs.errors import ConflictError
from tests.engine.acts import ByPath, outcome
from tests.support.waiting import comes_true


@pytest.fixture
def served(benches, mode):
    bench = benches(mode, "view")
    with contextlib.closing(Paths(bench.view.engine)) as paths:
        bench.by_path = ByPath(paths)
        yield bench


def test_a_directory_that_was_replaced_outside_shows_its_new_entries(served):
    served.by_path("save", "a/b/mine")
    served.by_path("tree")
    shutil.rmtree(served.project / "a/b")
    (served.project / "a/b").mkdir()
    (served.project / "a/b/theirs").write_text("theirs")
    assert comes_true(lambda: served.by_path("tree").get("a/b/theirs") == b"theirs")


def test_a_held_file_outlives_an_outside_save_and_a_verb(served):
    paths = served.by_path.paths
    with paths:
        paths.hold(node := paths.find([b"b"])[0])
    with paths.settled():
        served.checkpoint()
    (served.project / "a/b/c").rename(served.project / "b")
    with paths.settled():
        served.checkpoint()
    with paths:
        assert paths.files.read(node, 0, 4) == b"top\n"


def test_no_descriptor_stays_open_once_the_view_is_idle(served):
    served.by_path("save", "a/b/c")
    nodes = served.view.engine.nodes.by_number
    assert comes_true(lambda: [n.number for n in list(nodes.values()) if n.fd >= 0] == [1])


@pytest.mark.modes("private")
def test_a_file_that_came_after_the_view_found_none_is_not_overwritten_unread(served):
    assert outcome(served.by_path, ("unlink", "new")) == errno.ENOENT
    (served.project / "new").write_text("theirs")
    served.by_path("save", "new")
    with pytest.raises(ConflictError):
        served.commit()


@pytest.mark.modes("private")
def test_a_file_that_an_abort_or_a_commit_brought_is_no_news(served):
    served.by_path("unlink", "b")
    assert outcome(served.by_path, ("unlink", "b")) == errno.ENOENT
    served.abort()
    for _ in range(2):
        served.by_path("save", "b")
        served.by_path("save", "new")
        served.commit()
    assert (served.project / "new").read_text() == "newnew"


def test_a_path_cannot_lead_out_of_the_project(served):
    assert outcome(served.by_path, ("save", "../escaped")) == errno.EINVAL
    assert outcome(served.by_path, ("save", "c/b/escaped")) == errno.ENOTDIR


def test_a_closed_view_serves_nothing(served):
    served.by_path.paths.close()
    assert outcome(served.by_path, ("save", "b")) == errno.ENOTCONN
