"""Publishing unites repositories: no commit is lost, and the user's HEAD and index stay theirs."""

from collections.abc import Callable
from pathlib import Path

import pytest

import cowfs
from tests.support.conflicts import commit_at_once
from tests.support.snapshot import snapshot
from tests.support.view import View
from tests.support.workspace import Workspace

FSCK = "git fsck --no-dangling --strict"
USERS_STATE = "git symbolic-ref HEAD; git rev-parse HEAD main; git ls-files --stage"
GC = "git gc -q --prune=now"
Shell = Callable[[Path, str], str]


def commit(name: str) -> str:
    """A script that commits a new file and prints the commit's id."""
    return f"echo {name} >{name}; git add {name}; git commit -qm {name}; git rev-parse HEAD"


@pytest.fixture
def sh(workspace: Workspace) -> Shell:
    return workspace.sh


@pytest.fixture
def project(workspace: Workspace, sh: Shell) -> Path:
    """A repository with packed and loose objects."""
    sh(workspace.project, f"git init -q; {commit('packed')}; {GC}; {commit('loose')}")
    return workspace.project


def test_commit_moves_the_branch_if_nobody_else_did(sh: Shell, view: View) -> None:
    made = sh(view.path, commit("view"))
    sh(view.project, "touch loose; git status")
    view.cowfs("commit")
    state = sh(view.project, f"{FSCK}; git rev-parse main; git status --short; git branch")
    assert state == f"{made}* main\n"


@pytest.mark.parametrize("collector", ["nobody", "views", "user", "all"])
def test_three_views_and_the_user_commit_and_every_commit_stays_reachable(
    sh: Shell, project: Path, mount: Callable[..., View], collector: str
) -> None:
    views = {name: mount(name=name) for name in ("one", "two", "three")}
    made = {name: sh(view.path, commit(name)) for name, view in views.items()}
    if collector in ("views", "all"):
        for name in ("one", "three"):
            sh(views[name].path, GC)
    sh(project, f"{commit('user')}; echo staged >staged; git add staged")
    if collector in ("user", "all"):
        sh(project, GC)
    users = sh(project, USERS_STATE)
    outcomes = commit_at_once(list(views.values()))
    assert sh(project, f"{FSCK}; {USERS_STATE}") == users
    for (name, view), outcome in zip(views.items(), outcomes, strict=True):
        assert isinstance(outcome, cowfs.Committed), outcome
        assert f"cowfs/{name}" in " ".join(outcome.notices)
        assert sh(project, f"git rev-parse cowfs/{name}; cat {name}") == f"{made[name]}{name}\n"
        assert view.changes() == {}
        assert sh(view.path, f"{FSCK}; {USERS_STATE}") == users


def test_user_commits_between_the_views_add_and_commit(sh: Shell, view: View) -> None:
    """The view's index lacks the user's file, so its commit on their branch would delete that."""
    sh(view.path, "echo view >view; git add view")
    sh(view.project, commit("user"))
    users = sh(view.project, USERS_STATE)
    view.cowfs("status")
    made = sh(view.path, "git commit -qm view; git rev-parse HEAD")
    assert "cowfs/agent" in view.cowfs("commit").stdout
    assert sh(view.project, f"{FSCK}; {USERS_STATE}") == users
    assert sh(view.project, "git rev-parse cowfs/agent; cat user view") == f"{made}user\nview\n"


def test_second_diverging_commit_does_not_orphan_the_first(sh: Shell, view: View) -> None:
    made = []
    for number in range(2):
        made.append(sh(view.path, commit(f"view{number}")).strip())
        sh(view.project, commit(f"user{number}"))
        view.cowfs("commit")
    assert set(made) <= set(sh(view.project, f"{FSCK}; git rev-list --branches").split())


def test_refs_are_merged_one_by_one_though_both_sides_pack_them(sh: Shell, view: View) -> None:
    sh(view.project, f"git branch doomed; git branch kept; {GC}")
    view.cowfs("status")
    sh(view.path, f"git branch ours; git tag -am v1 v1; git branch -qD doomed; {GC}")
    sh(view.project, f"git branch theirs; git tag v2; {GC}")
    view.cowfs("commit")
    refs = sh(view.project, f"{FSCK}; git for-each-ref --format='%(refname:short)'")
    assert refs.split() == ["kept", "main", "ours", "theirs", "v1", "v2"]


def test_user_who_switched_branch_stays_on_it(sh: Shell, view: View) -> None:
    made = sh(view.path, commit("view"))
    sh(view.project, "git checkout -qb other")
    users = sh(view.project, USERS_STATE)
    view.cowfs("commit")
    assert sh(view.project, f"{FSCK}; {USERS_STATE}; git rev-parse cowfs/agent") == users + made


def test_abort_takes_back_the_views_commit_and_not_the_users(sh: Shell, view: View) -> None:
    sh(view.path, f"{commit('view')}; {GC}")
    sh(view.project, commit("user"))
    view.assert_abort_restores(snapshot(view.project))
    assert sh(view.path, f"{FSCK}; git log --all --format=%s").split() == [
        "user",
        "loose",
        "packed",
    ]
