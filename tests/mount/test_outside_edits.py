"""Abort never overwrites an outside edit unasked."""

import mmap
import os
import shutil
from collections.abc import Callable
from pathlib import Path

import pytest

from tests.support.layouts import LARGE, MIB
from tests.support.snapshot import Snapshot, assert_same, snapshot
from tests.support.syscalls import opened, patch
from tests.support.view import View
from tests.support.workspace import Workspace

# A private view has conflicts instead, which tests/private covers.
taints = pytest.mark.modes("through")

# What the view does, then what the user does, and the path that both have touched.
CLASHES = {
    "edit-edit": ("echo view >a", "echo user >a", "a"),
    "edit-save": ("echo view >a", "echo user >a.tmp; mv a.tmp a", "a"),
    "edit-delete": ("echo view >a", "rm a", "a"),
    "edit-chmod": ("echo view >a", "chmod 600 a", "a"),
    "save-edit": ("sed -i s/a/view/ a", "echo user >>a", "a"),
    "delete-create": ("rm a", "echo user >a", "a"),
    "create-edit": ("echo view >new", "echo user >>new", "new"),
    "rename-create": ("mv a renamed", "echo user >a", "a"),
}


def assert_abort_is_refused(view: View) -> list[str]:
    """Return the paths that the refusal names."""
    before = snapshot(view.project)
    error = view.cowfs.json("abort", code=3)["error"]
    assert_same(before, snapshot(view.project))
    return list(error["paths"])


def test_abort_leaves_edits_to_other_paths(
    workspace: Workspace, view: View, baseline: Snapshot
) -> None:
    workspace.sh(view.path, "echo view >a; rm dir/c; echo view >dir/new")
    workspace.sh(view.project, "echo user >b; rm dir/sub/d; echo user >dir/theirs; mv other moved")
    theirs = snapshot(view.project)
    assert view.changes() == {"a": "modified", "dir/c": "deleted", "dir/new": "added"}
    assert not view.status()["tainted"]
    view.cowfs("abort")
    theirs.pop("dir/new", None)  # Only a through view put it there.
    expected = theirs | {name: baseline[name] for name in ("a", "dir/c")}
    for root in (view.path, view.project):
        assert_same(expected, snapshot(root), times=False)


def test_outside_edit_before_the_views_is_what_abort_returns_to(view: View) -> None:
    (view.project / "a").write_text("user")
    view.cowfs("status")
    theirs = snapshot(view.project)
    (view.path / "a").write_text("view")
    view.assert_abort_restores(theirs)


@taints
@pytest.mark.parametrize("clash", CLASHES)
def test_tainted_path_refuses_until_forced(
    workspace: Workspace, view: View, baseline: Snapshot, clash: str
) -> None:
    ours, theirs, path = CLASHES[clash]
    workspace.sh(view.path, f"echo view >b; {ours}")
    workspace.sh(view.project, theirs)
    status = view.status()
    assert status["tainted"] and path in status["tainted_paths"]
    assert path in assert_abort_is_refused(view)
    view.cowfs("abort", "--force")
    assert_same(baseline, snapshot(view.project), times=False)
    view.assert_shows(snapshot(view.project))
    assert not view.status()["tainted"]


@taints
@pytest.mark.parametrize("clash", CLASHES)
def test_keep_outside_rewinds_all_but_the_tainted_path(
    workspace: Workspace, view: View, baseline: Snapshot, clash: str
) -> None:
    ours, theirs, path = CLASHES[clash]
    workspace.sh(view.path, f"echo view >b; {ours}")
    workspace.sh(view.project, theirs)
    users = snapshot(view.project).get(path)
    view.cowfs("abort", "--keep-outside")
    for root in (view.path, view.project):
        found = snapshot(root)
        assert (found.get(path), found["b"]) == (users, baseline["b"])


@taints
def test_later_write_by_the_view_does_not_hide_an_outside_edit(view: View) -> None:
    with opened(view.path / "small") as file:
        os.pwrite(file, b"view", 0)
        patch(view.project / "small", 100, b"user")
        os.pwrite(file, b"view", 200)
    assert assert_abort_is_refused(view) == ["small"]


@taints
def test_edit_that_keeps_size_and_mtime_taints(view: View) -> None:
    (view.path / "a").write_text("view")
    before = (view.project / "a").stat()
    patch(view.project / "a", 0, b"user")
    os.utime(view.project / "a", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert assert_abort_is_refused(view) == ["a"]


@taints
def test_edits_that_no_watcher_sees_taint(
    workspace: Workspace, project: Path, mount: Callable[..., View]
) -> None:
    os.link(project / "b", workspace.root / "outside-link")
    view = mount()
    workspace.sh(view.path, "echo view >a; echo view >b")
    view.cowfs("status")
    patch(workspace.root / "outside-link", 0, b"user")
    with opened(project / "a") as file, mmap.mmap(file, 0) as mapping:
        mapping[:4] = b"user"
        assert sorted(assert_abort_is_refused(view)) == ["a", "b"]


@taints
@pytest.mark.parametrize("mounted", [True, False], ids=["mounted", "unmounted"])
def test_outside_file_in_a_directory_made_by_the_view_is_not_lost(
    workspace: Workspace, view: View, mounted: bool
) -> None:
    workspace.sh(view.path, "mkdir -p fresh/inner; echo view >fresh/inner/ours")
    if not mounted:
        view.cowfs("unmount")
    (view.project / "fresh/inner/theirs").write_text("user")
    assert any(path.startswith("fresh") for path in assert_abort_is_refused(view))
    view.cowfs("abort", "--keep-outside")
    assert os.listdir(view.project / "fresh/inner") == ["theirs"]
    assert (view.project / "fresh/inner/theirs").read_text() == "user"


@taints
def test_edits_while_unmounted_are_kept_or_taint(
    workspace: Workspace, view: View, baseline: Snapshot
) -> None:
    workspace.sh(view.path, "echo view >a; echo view >b")
    view.cowfs("unmount")
    workspace.sh(view.project, "echo user >a; echo user >dir/c")
    view.mount()
    assert assert_abort_is_refused(view) == ["a"]
    view.cowfs("abort", "--keep-outside")
    found = [(view.path / name).read_text() for name in ("a", "b", "dir/c")]
    assert found == ["user\n", "b", "user\n"]


@taints
def test_commit_accepts_a_tainted_path_as_it_is(view: View) -> None:
    (view.path / "a").write_text("view")
    (view.project / "a").write_text("user")
    view.cowfs("commit")
    assert not view.status()["tainted"]
    view.cowfs("abort")
    assert (view.project / "a").read_text() == "user"


@taints
def test_abort_does_not_follow_a_symlink_put_in_a_directorys_place(
    workspace: Workspace, view: View
) -> None:
    neighbour = workspace.root / "neighbour"
    neighbour.mkdir()
    (neighbour / "e").write_text("not in the project")
    before = snapshot(neighbour)
    (view.path / "other/e").write_text("view")
    shutil.rmtree(view.project / "other")
    (view.project / "other").symlink_to(neighbour)
    assert_abort_is_refused(view)
    view.cowfs("abort", "--force", code=None)
    assert_same(before, snapshot(neighbour))


@taints
def test_large_file_rewritten_outside_is_never_restored_as_a_mixture(view: View) -> None:
    patch(view.path / "large", MIB, b"view")
    (view.path / "a").write_text("view")
    patch(view.project / "large", 0, LARGE[::-1])
    before = snapshot(view.project)
    assert assert_abort_is_refused(view) == ["large"]
    forced = view.cowfs("abort", "--force", code=None)
    if forced.returncode == 0:  # Only where a reflink saved the whole file.
        assert (view.project / "large").read_bytes() == LARGE
        return
    assert "large" in forced.stderr
    assert_same(before, snapshot(view.project))
    view.cowfs("abort", "--keep-outside")
    assert (view.path / "large").read_bytes() == LARGE[::-1]
    assert (view.path / "a").read_text() == "a"


@taints
def test_volatile_paths_never_taint(workspace: Workspace, view: View) -> None:
    caches = "dir/__pycache__ .pytest_cache node_modules/.vite"
    workspace.sh(view.path, f"echo view >a; for d in {caches}; do mkdir -p $d; echo v >$d/x; done")
    workspace.sh(view.project, f"for d in {caches}; do echo user >$d/x; echo user >$d/y; done")
    assert view.status()["tainted_paths"] == []
    view.cowfs("abort")
    assert (view.project / "a").read_text() == "a"


def test_a_small_file_that_is_being_read_outlives_an_outside_save(view):
    before = (view.project / "a").read_bytes()
    with opened(view.path / "a", os.O_RDONLY) as file:
        assert os.pread(file, 1, 0) == before[:1]
        (view.project / "saved").write_text("the editor's")
        (view.project / "saved").rename(view.project / "a")
        view.status()  # A verb takes in the outside edits.
        os.posix_fadvise(file, 0, 0, os.POSIX_FADV_DONTNEED)
        assert (os.fstat(file).st_nlink, os.read(file, len(before))) == (0, before)
    assert (view.path / "a").read_text() == "the editor's"
