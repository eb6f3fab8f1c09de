"""The volume over the real engine, in each mode. These tests run on Linux too."""

import contextlib
import os
from pathlib import Path

import pytest

from cowfs.disk import folding
from cowfs.engine.bypath import Paths
from cowfs.engine.terms import Terms
from cowfs.review.private import PrivateWorkspace
from cowfs.review.through import ThroughWorkspace
from cowfs_windows.winfsp.volume import Volume
from tests.windows.winfsp.programs import PID, Program


def tree_of(folder):
    return {
        path.relative_to(folder).as_posix(): None if path.is_dir() else path.read_bytes()
        for top, directories, files in os.walk(folder)
        for path in (Path(top, name) for name in directories + files)
    }


class Served(Program):
    def __init__(self, project, workspace, paths, volume):
        super().__init__(volume)
        self.project, self.workspace, self.paths = project, workspace, paths
        self.baseline = tree_of(project)

    def changes(self):
        with self.paths.settled():
            return {change.path: change.change for change in self.workspace.diff()}

    def abort(self):
        with self.paths.settled():
            self.workspace.abort(pid=PID)
        assert tree_of(self.project) == self.baseline

    def commit(self):
        """Returns the project."""
        with self.paths.settled():
            self.workspace.commit(pid=PID, allow_sensitive=True)
        self.baseline = tree_of(self.project)
        return self.baseline


@pytest.fixture(params=["through", "private"])
def kind(request):
    return request.param


@pytest.fixture
def folder(tmp_path):
    project = tmp_path / "project"
    (project / "Src").mkdir(parents=True)
    (project / "Src/App.py").write_bytes(b"app")
    (project / "ReadMe.md").write_bytes(b"0123456789")
    return project


@pytest.fixture
def serve(folder, tmp_path, kind):
    with contextlib.ExitStack() as stack:

        def serve(probe=lambda engine, node: None, **terms):
            places, options = (str(folder), str(tmp_path / "store")), {"terms": Terms(**terms)}
            if kind == "private":
                (tmp_path / "commons").mkdir()
                options |= {"commons": str(tmp_path / "commons"), "uid": "one", "name": "one"}
            opener = PrivateWorkspace if kind == "private" else ThroughWorkspace
            workspace = opener(*places, create=True, **options)
            stack.callback(workspace.close)
            paths = Paths(workspace.engine, folding.upcased)
            stack.callback(paths.close)
            volume = Volume(paths, lambda: PID, lambda node: probe(workspace.engine, node))
            return Served(folder, workspace, paths, volume)

        yield serve


@pytest.fixture
def win(serve):
    served = serve()
    yield served
    engine = served.workspace.engine
    assert not served.volume.in_use
    assert [node for node in engine.nodes.by_number.values() if node.lookups] == [engine.root]
    with engine:
        assert engine.verify() == []
