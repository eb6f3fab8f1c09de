"""Between a rewind and its invalidations, the kernel sends nodes that have lost their names."""

import errno

import pytest

from tests.engine.acts import PID
from tests.support.snapshot import assert_same, snapshot
from tests.support.syscalls import fails_with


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
