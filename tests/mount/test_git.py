"""After any abort `git fsck` passes, and no commit made by someone else has become unreachable."""

from collections.abc import Callable
from pathlib import Path

import pytest

from tests.support import layouts
from tests.support.snapshot import Snapshot, assert_same, snapshot
from tests.support.view import View
from tests.support.workspace import Workspace

# Only a through view's abort changes the repository that the user works in.
shared_repository = pytest.mark.modes("through")
START = "echo a >a; echo b >b; git init -q; git add -A; git commit -qm start"
FSCK = "git fsck --no-dangling --strict"
Shell = Callable[[Path, str], str]


@pytest.fixture
def sh(workspace: Workspace) -> Shell:
    return workspace.sh


@pytest.fixture
def project(workspace: Workspace, sh: Shell) -> Path:
    """A repository with a nested one. Backdating makes the next `git status` rewrite the index."""
    sh(workspace.project, f"printf 'nested/\\n*.log\\n' >.gitignore; {START}")
    sh(
        workspace.project,
        f"echo old >old.log; echo mine >untracked; mkdir nested; cd nested; {START}",
    )
    layouts.backdate(workspace.project)
    return workspace.project


def test_refreshed_index_is_rewound_but_is_no_change(
    sh: Shell, view: View, baseline: Snapshot
) -> None:
    sh(view.path, "git status")
    assert snapshot(view.path)[".git/index"].content != baseline[".git/index"].content
    assert view.changes("--all") == {}
    assert view.status()["pending_changes"] == 0
    view.assert_abort_restores(baseline)


def test_git_status_on_both_sides_taints_nothing(sh: Shell, view: View) -> None:
    sh(view.path, "echo view >a; git status")
    sh(view.project, "touch b; git status")
    assert view.status()["tainted_paths"] == []
    view.cowfs("abort")
    assert sh(view.project, f"{FSCK}; git status --short") == "?? untracked\n"


@shared_repository
def test_staging_on_both_sides_taints_the_index(sh: Shell, view: View) -> None:
    sh(view.path, "echo view >a; git add a")
    sh(view.project, "git add untracked")
    view.cowfs("abort", code=3)
    view.cowfs("abort", "--keep-outside")
    assert sh(view.project, f"{FSCK}; git show :untracked") == "mine\n"


def test_abort_restores_ignored_untracked_and_nested(
    sh: Shell, view: View, baseline: Snapshot
) -> None:
    sh(view.path / "nested", "echo view >a; git commit -qam nested; git gc -q")
    sh(view.path, "echo view >a; git commit -qam view; git clean -qffdx; echo new >new.log")
    assert not (view.path / "nested").exists()
    view.assert_abort_restores(baseline)


@shared_repository
@pytest.mark.parametrize("repository", [".", "nested"])
@pytest.mark.parametrize("flag", ["--keep-outside", "--force"])
def test_git_directory_whose_head_moved_outside_is_left_alone(
    sh: Shell, view: View, repository: str, flag: str
) -> None:
    theirs = view.project / repository
    sh(view.path / repository, "echo view >a; git commit -qam view; git branch ours")
    sh(theirs, "echo user >b; git commit -qm user b")
    before, git_directory = snapshot(view.project), snapshot(theirs / ".git")
    view.cowfs("abort", code=3)
    assert_same(before, snapshot(view.project))
    view.cowfs("abort", flag)
    assert_same(git_directory, snapshot(theirs / ".git"), links=False)
    assert sh(theirs, f"{FSCK}; git log --format=%s; cat a b") == "user\nview\nstart\na\nuser\n"


@shared_repository
@pytest.mark.parametrize("move", ["git commit -qam user", "git checkout -qb other"])
def test_abort_refuses_when_head_moved_though_the_view_never_ran_git(
    sh: Shell, view: View, move: str
) -> None:
    (view.path / "a").write_text("view")
    sh(view.project, move)
    view.cowfs("abort", code=3)
    assert (view.project / "a").read_text() == "view"


def test_head_moved_before_the_checkpoint_is_no_obstacle(sh: Shell, view: View) -> None:
    sh(view.project, "echo user >b; git commit -qam user")
    view.cowfs("review", "begin")
    anchor = snapshot(view.project)
    sh(view.path, "echo view >a; git commit -qam view")
    view.assert_abort_restores(anchor)


@shared_repository
@pytest.mark.parametrize("flag", ["--keep-outside", "--force"])
@pytest.mark.parametrize("then", ["true", "git gc -q --prune=now"], ids=["loose", "packed"])
def test_outside_branch_keeps_the_objects_that_the_view_made(
    sh: Shell, view: View, flag: str, then: str
) -> None:
    sh(view.path, "echo view >a; git commit -qam view")
    sh(view.project, "git branch theirs $(git commit-tree -m user -p HEAD 'HEAD^{tree}')")
    view.cowfs("status")
    sh(view.path, then)
    view.cowfs("abort", flag)
    history = sh(view.project, f"{FSCK}; git log --format=%s theirs; git show theirs:a")
    assert history == "user\nview\nstart\nview\n"


@shared_repository
def test_outside_repack_does_not_let_abort_break_the_repository(sh: Shell, view: View) -> None:
    sh(view.path, "echo view >a; git commit -qam view; git gc -q")
    sh(view.project, "git tag theirs; git gc -q --prune=now")
    view.cowfs("abort", "--force")
    assert sh(view.project, f"{FSCK}; git log --format=%s theirs") == "view\nstart\n"


def test_mount_warns_of_a_git_directory_outside_the_project(
    workspace: Workspace, sh: Shell, mode: str
) -> None:
    sh(workspace.root, f"mkdir main; cd main; {START}; git worktree add -q ../project")
    warning = workspace.cowfs("mount", "--mode", mode, ".", workspace.root / "mount").stderr
    assert "git directory" in warning


def test_mount_warns_of_a_worktree_that_leads_back_to_the_project(workspace, sh, mode):
    sh(workspace.project, f"{START}; git worktree add -q trees/one; git worktree add -q ../two")
    warning = workspace.cowfs("mount", "--mode", mode, ".", workspace.root / "mount").stderr
    assert "trees/one" in warning and "two" not in warning


def test_mount_warns_of_an_environment_that_names_the_project(
    workspace: Workspace, sh: Shell, mode: str
) -> None:
    sh(workspace.project, "mkdir -p .venv/bin; echo 'home = /usr/bin' >.venv/pyvenv.cfg")
    sh(workspace.project, 'echo "#!$PWD/.venv/bin/python" >.venv/bin/pip; chmod +x .venv/bin/pip')
    sh(workspace.project, 'echo "VIRTUAL_ENV=$PWD/.venv" >.venv/bin/activate')
    warning = workspace.cowfs("mount", "--mode", mode, ".", workspace.root / "mount").stderr
    assert "--in-place" in warning
