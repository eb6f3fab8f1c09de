"""A copy view of a small project, driven through the Python API."""

import pytest

import cowfs as api

LINES = "".join(f"line {number}\n" for number in range(1, 10))


@pytest.fixture
def project(workspace):
    (workspace.project / "src").mkdir()
    for name in ("text", "other", "src/inner"):
        (workspace.project / name).write_text(LINES)
    (workspace.project / "binary").write_bytes(b"\0old")
    (workspace.project / "link").symlink_to("text")
    return workspace.project


@pytest.fixture
def make_copy(workspace, project):
    made = []

    def make(name="copy"):
        made.append(api.mount(project, workspace.root / name, name=name, mode="copy"))
        return made[-1]

    yield make
    for view in made:
        view.close()


@pytest.fixture
def copy(make_copy):
    return make_copy()
