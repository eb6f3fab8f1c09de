import os
import tempfile
from pathlib import Path

import pytest

from cowfs.review.through import ThroughWorkspace
from tests.engine.acts import PID, OnDirectory, OnEngine, populate


class Bench:
    """An unmounted view of a populated project. `do` acts through it, `outside` behind its back."""

    def __init__(self, project, store):
        self.project, self.store = project, store
        self.outside = OnDirectory(project)
        self.view = None
        project.mkdir()
        populate(project)
        self.open(create=True)

    def open(self, *, create=False):
        self.close()
        self.view = ThroughWorkspace(str(self.project), str(self.store), create=create)
        self.do = OnEngine(self.view)

    def close(self):
        if self.view is not None:
            self.view.close()
            self.view = None

    def abort(self, **options):
        return self.view.abort(pid=PID, **options)

    def checkpoint(self, name=None):
        return str(self.view.checkpoint(name, pid=PID).id)

    def commit(self):
        return self.view.commit(pid=PID)

    def reclaim(self):
        while self.view.reclaim():
            pass

    def changes(self, **options):
        return {change.path: change.change for change in self.view.diff(**options)}


def _bench(tmp_path, stores):
    descriptors = len(os.listdir("/proc/self/fd"))
    bench = Bench(tmp_path / "project", stores / "store")
    yield bench
    bench.close()
    assert len(os.listdir("/proc/self/fd")) <= descriptors, "a descriptor leaked"


@pytest.fixture
def bench(tmp_path):
    yield from _bench(tmp_path, tmp_path)


@pytest.fixture(params=["same-filesystem", "other-filesystem"])
def any_bench(request, tmp_path):
    with tempfile.TemporaryDirectory(dir="/dev/shm") as elsewhere:
        assert os.stat(elsewhere).st_dev != tmp_path.stat().st_dev
        near = request.param == "same-filesystem"
        yield from _bench(tmp_path, tmp_path if near else Path(elsewhere))
