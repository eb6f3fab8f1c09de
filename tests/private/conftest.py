"""Here every view is private, and the project holds one of everything and the file `text`."""

from collections.abc import Callable
from pathlib import Path

import pytest

from tests.support import layouts
from tests.support.snapshot import Snapshot, snapshot
from tests.support.texts import text
from tests.support.view import View
from tests.support.workspace import Workspace


@pytest.fixture
def project(workspace: Workspace) -> Path:
    layouts.assorted(workspace.project)
    (workspace.project / "text").write_text(text())
    layouts.backdate(workspace.project)
    return workspace.project


@pytest.fixture
def baseline(project: Path) -> Snapshot:
    return snapshot(project)


@pytest.fixture
def mount(workspace: Workspace, project: Path) -> Callable[..., View]:
    """`mount(name="b", source="a")` is a fork."""
    workspace.mode = "private"
    return workspace.mount


@pytest.fixture
def view(baseline: Snapshot, mount: Callable[..., View]) -> View:
    return mount(name="agent")
