import os
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from cowfs.engine.terms import Terms
from cowfs.review.private import PrivateWorkspace
from cowfs.review.through import ThroughWorkspace
from tests.engine.acts import PID, OnDirectory, OnEngine, populate


class Bench:
    """An unmounted view of a populated project. `do` acts through it, `outside` behind its back."""

    holds_nodes = False
    terms = Terms()

    def __init__(self, project, store, *, create=True):
        self.project, self.store = project, store
        self.outside = OnDirectory(project)
        self.view = None
        if not project.exists():
            populate(project)
        self.open(create=create)

    def open(self, *, create=False):
        self.close()
        self.view = self.workspace(create)
        self.do = OnEngine(self.view, holds_nodes=self.holds_nodes)

    def workspace(self, create):
        return ThroughWorkspace(str(self.project), str(self.store), create=create, terms=self.terms)

    def close(self):
        if self.view is not None:
            self.view.close()
            self.view = None

    def abort(self, **options):
        return self.view.abort(pid=PID, **options)

    def checkpoint(self, name=None):
        return str(self.view.checkpoint(name, pid=PID).id)

    def commit(self, **options):
        return self.view.commit(pid=PID, **{"allow_sensitive": True} | options)

    def reclaim(self):
        while self.view.reclaim():
            pass

    def changes(self, **options):
        return {change.path: change.change for change in self.view.diff(**options)}


class PrivateBench(Bench):
    def workspace(self, create):
        commons, name = self.store.parent / "commons", self.store.name
        commons.mkdir(exist_ok=True)
        return PrivateWorkspace(
            str(self.project),
            str(self.store),
            commons=str(commons),
            uid=name,
            name=name,
            create=create,
            terms=self.terms,
        )


@pytest.fixture
def stride(request):
    """Where each round is costly, only --long strikes every call."""
    return 1 if request.config.option.long else 4


@pytest.fixture(params=["fast", "strict"])
def durability(request, monkeypatch):
    monkeypatch.setattr(Bench, "terms", Terms(durability=request.param))
    return request.param


@pytest.fixture
def private(tmp_path):
    """Makes private views of one project, by name; with `source`, as its fork."""
    descriptors, made = len(os.listdir("/proc/self/fd")), []

    def make(name="one", source=None, checkpoint=None):
        if source is not None:
            source.view.fork(str(tmp_path / name), uid=name, checkpoint=checkpoint, pid=PID)
        made.append(PrivateBench(tmp_path / "project", tmp_path / name, create=source is None))
        return made[-1]

    yield make
    for bench in made:
        bench.close()
    assert len(os.listdir("/proc/self/fd")) <= descriptors, "a descriptor leaked"


@pytest.fixture
def benches(tmp_path):
    """Makes views in either mode, each of a project of its own."""
    with ExitStack() as stack:

        def make(mode, name):
            (tmp_path / name).mkdir()
            kind = PrivateBench if mode == "private" else Bench
            bench = kind(tmp_path / name / "project", tmp_path / name / "store")
            return stack.enter_context(closing(bench))

        yield make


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
        near = request.param == "same-filesystem"
        assert near or os.stat(elsewhere).st_dev != tmp_path.stat().st_dev
        yield from _bench(tmp_path, tmp_path if near else Path(elsewhere))
