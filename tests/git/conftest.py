"""`opened` is a git view of one of everything, in this process; `baseline` is its snapshot."""

import pytest

from cowfs.review.git import GitWorkspace
from tests.support import layouts
from tests.support.snapshot import snapshot


class Opened:
    """Each verb opens the store anew, as each command does."""

    def __init__(self, project, store):
        self.project, self.store = project, store
        self.shadow = store / "shadow"
        GitWorkspace(str(project), str(store), create=True).close()

    def __getattr__(self, verb):
        def run(*arguments, **options):
            workspace = GitWorkspace(str(self.project), str(self.store))
            if verb in ("checkpoint", "commit", "abort", "undo", "settle_text"):
                options["pid"] = 1
            try:
                return getattr(workspace, verb)(*arguments, **options)
            finally:
                workspace.close()

        return run

    def changes(self, **options):
        return {change.path: change.change for change in self.diff(**options)}


@pytest.fixture
def project(tmp_path):
    (project := tmp_path / "project").mkdir(exist_ok=True)
    layouts.assorted(project)
    (project / "large").write_bytes(layouts.SMALL)  # Compressing it would be most of each test.
    layouts.backdate(project)
    return project


@pytest.fixture
def baseline(project):
    return snapshot(project)


@pytest.fixture
def open_view(project, tmp_path):
    """For a test that prepares the project first."""
    return lambda: Opened(project, tmp_path / "store")


@pytest.fixture
def opened(baseline, open_view):
    return open_view()
