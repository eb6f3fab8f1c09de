"""Between a rewind and its invalidations, the kernel sends nodes that have lost their names."""

import errno

import pytest

from cowfs_linux.handlers import Handlers
from cowfs_linux.invalidation import Invalidator
from tests.engine.acts import PID
from tests.support.snapshot import assert_same, snapshot
from tests.support.syscalls import RENAME_EXCHANGE, fails_with


@pytest.mark.parametrize("path", ["new", "fresh/new"])
@pytest.mark.parametrize("mode", ["through", "private"])
def test_file_that_an_abort_took_away_cannot_be_linked_back(request, mode, path):
    fixture = request.getfixturevalue("bench" if mode == "through" else "private")
    bench = fixture if mode == "through" else fixture()
    baseline, engine = snapshot(bench.project), bench.view.engine
    bench.do.holds_nodes = True
    bench.do("mkdir", "fresh")
    bench.do("create", path)
    node = bench.do("node", path)
    bench.abort()
    with engine, fails_with(errno.ESTALE, errno.ENOENT):
        engine.naming.link(node, engine.root, b"revived", PID)
    assert bench.view.summary().tainted_paths == []
    assert bench.changes() == {}
    assert_same(baseline, snapshot(bench.project))


@pytest.mark.parametrize("flags", [0, RENAME_EXCHANGE])
def test_rename_of_a_stale_entry_makes_its_new_name_stale(bench, flags):
    """The kernel moves the entry that it has, which may be another object's by now."""
    engine = bench.view.engine
    handlers, root = Handlers(engine, Invalidator(engine, -1)), engine.root
    root.lookups = 1
    bench.do("create", "one")
    bench.do("create", "two")
    engine.caches.entries = {(root, b"two" if flags else b"one")}
    handlers.rename(root.number, b"one", root.number, b"two", flags, PID)
    assert engine.caches.entries == {(root, b"one"), (root, b"two")}


def test_writing_on_to_a_deleted_file_that_an_abort_unmade_taints_nothing(bench):
    bench.do.holds_nodes = True
    start = bench.checkpoint()
    bench.do("create", "log")
    node = bench.do("node", "log")
    bench.checkpoint()
    bench.do("unlink", "log")
    bench.abort(to=start)
    with bench.view.engine:
        bench.view.engine.files.write(node, 0, b"more", PID)
    assert bench.view.summary().tainted_paths == []


def test_directory_under_a_stale_entry_is_removed_only_after_a_lookup(bench):
    engine = bench.view.engine
    handlers, root = Handlers(engine, Invalidator(engine, -1)), engine.root
    bench.do("mkdir", "one")
    bench.do("mkdir", "two")
    engine.caches.entries = {(root, b"one")}
    with fails_with(errno.ESTALE):
        handlers.rmdir(root.number, b"one", PID)
    with fails_with(errno.ESTALE):
        handlers.rename(root.number, b"two", root.number, b"one", 0, PID)
    handlers.lookup(root.number, b"one")
    handlers.rmdir(root.number, b"one", PID)
    assert not (bench.project / "one").exists()
