"""Links within the project stay one file. One that leads outside is never written through."""

import os
from collections.abc import Callable
from pathlib import Path

import pytest

from tests.support.layouts import MIB
from tests.support.snapshot import assert_same, snapshot
from tests.support.syscalls import patch
from tests.support.view import View
from tests.support.workspace import Workspace

CHANGES: dict[str, Callable[[Path], object]] = {
    "write": lambda path: patch(path, 2, b"view"),
    "chmod": lambda path: path.chmod(0o600),
}


@pytest.mark.parametrize("name", ["small", "large"])
def test_edit_reaches_a_link_that_the_view_never_looked_up(
    project: Path, mount: Callable[..., View], name: str
) -> None:
    os.link(project / name, project / "dir/sub/alias")
    view = mount()
    patch(view.path / name, 0, b"view")
    view.cowfs("commit")
    published = snapshot(project)
    assert published[name].group == ("dir/sub/alias", name)
    assert published[name].links == 2
    assert (project / "dir/sub/alias").read_bytes()[:4] == b"view"
    view.assert_shows(published)


def test_edit_outlives_the_name_that_it_was_made_through(view: View) -> None:
    (view.path / "twin").write_text("view")
    (view.path / "twin").unlink()
    view.remount()
    view.cowfs("commit")
    assert (view.project / "dir/twin").read_text() == "view"
    assert not (view.project / "twin").exists()


def test_links_made_and_broken_in_the_view_are_published_so(
    workspace: Workspace, view: View
) -> None:
    workspace.sh(view.path, "ln a other/a; echo new >new; ln new dir/new; sed -i s/t/T/ twin")
    groups = {entry.group for entry in view.assert_commit_publishes().values()}
    assert groups == {(), ("a", "other/a"), ("dir/new", "new")}
    assert (view.project / "dir/twin").read_text() == "twin"


@pytest.mark.parametrize("change", CHANGES)
def test_link_that_leads_outside_is_not_written_through(
    workspace: Workspace, project: Path, mount: Callable[..., View], change: str
) -> None:
    """As into pnpm's store. `twin` has a second name inside the project as well."""
    names, shared = ("small", "large", "twin"), workspace.root / "shared"
    shared.mkdir()
    for name in names:
        os.link(project / name, shared / name)
    before = snapshot(shared)
    view = mount()
    for name in names:
        CHANGES[change](view.path / name)
    patch(view.path / "large", MIB, b"view")
    shown = snapshot(view.path)
    assert_same(before, snapshot(shared))
    view.cowfs("commit")
    assert_same(before, snapshot(shared), links=False)
    assert_same(shown, snapshot(project), links=False)
    view.assert_shows(snapshot(project))


@pytest.mark.parametrize(
    "script", ["rm small", "echo new >saved; mv saved small", "echo x >>small"]
)
def test_undo_brings_back_a_file_whose_other_link_is_outside(workspace, project, mount, script):
    os.link(project / "small", workspace.root / "shared")
    before, view = snapshot(project), mount()
    workspace.sh(view.path, script)
    view.cowfs("commit")
    view.cowfs("undo")
    assert_same(before, snapshot(project), links=False)
