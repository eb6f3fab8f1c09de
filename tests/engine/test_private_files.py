"""A private view's files when a call fails, or the project takes away what they rest on."""

import errno
import os
from io import BytesIO

import pytest

from tests.engine.acts import PID, outcome


@pytest.mark.parametrize("path", ["b", "d"], ids=["small", "large"])
@pytest.mark.parametrize(
    "change", [("write", -1, b"x"), ("fallocate", 0, 0, 0)], ids=["write", "fallocate"]
)
def test_a_failed_change_of_content_leaves_the_mtime(private, path, change):
    bench = private()
    os.utime(bench.project / path, ns=(7, 7))
    assert outcome(bench.do, (change[0], path, *change[1:])) == errno.EINVAL
    with bench.view.engine:
        assert bench.view.engine.status(bench.do.node(path)).st_mtime_ns == 7
    assert bench.changes() == {}


def test_reading_the_rest_of_a_large_file_that_the_project_moved_fails_with_eio(private):
    bench = private()
    bench.do("write", "d", 0, b"view")
    bench.outside("rename", "d", "moved")
    with bench.view.engine, pytest.raises(OSError) as caught:
        bench.view.engine.files.read(bench.do.node("d"), 0, 100)
    assert caught.value.errno == errno.EIO


@pytest.mark.parametrize("met", [False, True])
def test_a_hard_link_outlives_the_name_by_which_the_view_changed_its_attributes(private, met):
    bench = private()
    bench.do.holds_nodes = True
    if met:
        bench.do("tree")
    bench.do("chmod", "c/a", 0o600)
    bench.outside("unlink", "c/a")
    assert bench.view.read("a/c") == b"linked\n"
    bench.do("append", "a/c", b"more\n")
    bench.commit()
    assert (bench.project / "a/c").read_bytes() == b"linked\nmore\n"
    assert not (bench.project / "c/a").exists()


@pytest.mark.parametrize(("gone", "other"), [("a/c", "c/a"), ("c/a", "a/c")])
@pytest.mark.parametrize("then", ["abort", "commit"])
def test_update_after_the_project_removed_one_link_of_a_written_file(private, gone, other, then):
    bench = private()
    for path in ("c/a", "a/c"):
        bench.do("append", path, b"more\n")
    bench.outside("unlink", gone)
    bench.view.update(pid=PID)
    assert other in bench.changes()
    if then == "abort":
        bench.abort()
        assert bench.view.read(other) == b"linked\n"
    else:
        bench.commit(side="ours")
        assert (bench.project / other).read_bytes() == b"linked\nmore\nmore\n"
        assert (bench.project / gone).read_bytes() == b"linked\nmore\nmore\n"


def test_update_after_the_project_removed_a_file_that_the_view_renamed(private):
    bench = private()
    bench.do("rename", "a/b/c", "moved")
    bench.do("append", "moved", b"more\n")
    bench.outside("unlink", "a/b/c")
    bench.view.update(pid=PID)
    assert bench.changes()["moved"] == "added"
    bench.commit(side="ours")
    assert (bench.project / "moved").read_bytes() == b"deep\nmore\n"


def test_update_leaves_a_link_that_the_view_never_met_as_the_project_has_it(private):
    bench = private()
    (bench.project / "c/third").hardlink_to(bench.project / "c/a")
    bench.do("append", "a/c", b"more\n")
    bench.outside("unlink", "a/c")
    bench.view.update(pid=PID)
    bench.do("rename", "c", "moved")
    bench.view.patch(BytesIO())
    bench.abort()
    assert bench.view.read("c/a") == b"linked\n"
