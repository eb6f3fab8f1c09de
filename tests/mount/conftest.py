"""Here the project holds one of everything; `baseline` is its snapshot from before the mount."""

from collections.abc import Callable
from pathlib import Path

import pytest

from bench.sources import copy_standard_library
from tests.support import layouts
from tests.support.snapshot import Snapshot, snapshot
from tests.support.view import View
from tests.support.workspace import Workspace


@pytest.fixture
def project(workspace: Workspace) -> Path:
    layouts.assorted(workspace.project)
    layouts.backdate(workspace.project)
    return workspace.project


@pytest.fixture
def baseline(project: Path) -> Snapshot:
    return snapshot(project)


@pytest.fixture
def mount(workspace: Workspace, mode: str) -> Callable[..., View]:
    """`Workspace.mount` in each mode, for a test that prepares the project first."""
    workspace.mode = mode
    return workspace.mount


@pytest.fixture
def view(baseline: Snapshot, mount: Callable[..., View]) -> View:
    return mount()


@pytest.fixture(scope="session")
def library_template(tmp_path_factory: pytest.TempPathFactory) -> Path:
    workspace = Workspace(tmp_path_factory.mktemp("library"))
    copy_standard_library(workspace.project, tests=False)
    workspace.sh(
        workspace.project,
        """
        printf '%s\\n' .venv/ '*.o' >.gitignore
        git init -q; git add -A; git commit -qm library
        git checkout -qb feature
        git rm -rq email; git mv json json5; echo '# feature' >>os.py; git commit -qam feature
        git checkout -q main
        echo untracked >notes.txt; echo ignored >stale.o
        """,
    )
    return workspace.project


@pytest.fixture
def library(workspace: Workspace, library_template: Path) -> Path:
    """The project is a git repository of some thousands of files, with a branch `feature`."""
    workspace.sh(workspace.project, f"cp -a '{library_template}/.' .; git status >/dev/null")
    return workspace.project
