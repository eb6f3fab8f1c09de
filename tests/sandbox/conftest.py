"""One mounted view for each module that only runs commands in it."""

import os
from contextlib import closing

import pytest

import cowfs
from tests.support.workspace import SETTING_PREFIXES, Workspace


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """The workspace of a private view of README.md and src/app.py."""
    with closing(Workspace(tmp_path_factory.mktemp("site"), "private")) as workspace:
        (workspace.project / "src").mkdir()
        (workspace.project / "README.md").write_text("readme\n")
        (workspace.project / "src/app.py").write_text("app\n")
        workspace.mount()
        yield workspace


@pytest.fixture
def handle(site, monkeypatch):
    """That view in the Python API. What the test leaves pending is aborted."""
    for name in [name for name in os.environ if name.startswith(SETTING_PREFIXES)]:
        monkeypatch.delenv(name)
    for name, value in site.settings.items():
        monkeypatch.setenv(name, value)
    with cowfs.open(site.project) as view:
        yield view
        view.abort(everything=True)
