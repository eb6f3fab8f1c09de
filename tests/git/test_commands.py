"""A git view through the command line, in a project that is a repository."""

import os
import sys
import tempfile
from dataclasses import replace

import pytest

import cowfs as api
from tests.support.decoy import state_of
from tests.support.snapshot import assert_same, snapshot

START = "echo a >a; echo b >b; git init -q; git add -A; git commit -qm start"


@pytest.fixture
def project(workspace):
    workspace.sh(
        workspace.project,
        f"""printf 'nested/\\n*.log\\n' >.gitignore; {START}
        echo old >old.log; mkdir empty nested; cd nested; {START}""",
    )
    return workspace.project


@pytest.fixture
def view(workspace, project):
    workspace.mode = "git"
    return workspace.mount()


def test_no_verb_touches_the_users_repository_or_runs_its_settings(workspace, project, cowfs):
    ran, hook = workspace.root / "ran", workspace.root / "hook"
    hook.write_text(f"#!/bin/sh\ntouch {ran}\n")
    hook.chmod(0o755)
    workspace.sh(
        project,
        f"""echo '* filter=x text eol=crlf' >.gitattributes
        for hook in reference-transaction post-index-change; do cp {hook} .git/hooks/$hook; done
        for scope in --local --global; do
            for key in filter.x.clean filter.x.smudge core.fsmonitor; do
                git config $scope $key {hook}
            done
        done
        echo '[not a valid file' >>~/.gitconfig""",
    )
    git = project / ".git"
    env = {"GIT_DIR": git, "GIT_OBJECT_DIRECTORY": git / "objects", "GIT_INDEX_FILE": git / "index"}
    env = {name: str(path) for name, path in env.items()} | {"GIT_CONFIG_COUNT": "wrong"}
    before, baseline = state_of(git), snapshot(project)
    edit = ["sh", "-c", "printf 'one\\r\\ntwo\\n' >>a; echo x >>b; echo x >>old.log"]
    for verb in [
        ["mount", "--mode", "git"],
        ["exec", "--", *edit],
        *(["status"], ["diff"], ["checkpoint", "c"], ["review", "begin"], ["review", "skip"]),
        *(["export", "--patch", workspace.root / "patch"], ["log"], ["update"]),
        *(["commit", "b"], ["abort", "--dry-run"], ["abort", "--all", "a"], ["undo"], ["undo"]),
        *(["abort", "--to", "c"], ["commit"], ["undo"], ["check"], ["gc", "--all"], ["unmount"]),
        ["drop", "--force"],
        ["run", "--mode", "git", "--abort", "--", *edit],
    ]:
        cowfs(*verb, env=env)
        assert state_of(git) == before, verb
    assert not ran.exists()
    assert_same(baseline, snapshot(project))
    assert b"+one\r\n+two\n" in (workspace.root / "patch").read_bytes()


def test_ignored_files_and_nested_repositories_come_back(workspace, view):
    baseline = snapshot(view.project, exclude=[".git"])
    workspace.sh(view.path, "git clean -qffdx; echo new >new.log; echo x >>a; git add a")
    changes = view.cowfs.json("diff")["changes"]
    assert [each["path"] for each in changes if not each["ignored"]] == ["a", "empty"]
    view.cowfs("abort")
    assert_same(baseline, snapshot(view.project, exclude=[".git"]))
    assert workspace.sh(view.path, "git -C nested fsck; git status --short") == "MM a\n"


@pytest.mark.parametrize(("place", "flag"), [(".", "--force"), ("nested", "--keep-outside")])
def test_abort_refuses_once_head_has_moved_and_then_leaves_that_git_alone(
    workspace, view, place, flag
):
    repository = view.project / place
    workspace.sh(repository, "echo next >a; git commit -qam next")
    changed, git = snapshot(view.project), state_of(repository / ".git")
    refused = view.cowfs.json("abort", code=3)["error"]
    assert refused["paths"] == [os.path.normpath(f"{place}/.git/HEAD")]
    assert_same(changed, snapshot(view.project))
    assert "was left alone" in view.cowfs("abort", flag).stderr
    assert state_of(repository / ".git") == git
    assert workspace.sh(repository, "cat a; git show HEAD:a") == "a\nnext\n"
    assert view.changes() == {}


@pytest.mark.parametrize("place", ["app/.git", "backup"])
def test_a_forced_abort_spares_the_repository_where_it_was_moved_to(workspace, view, place):
    workspace.sh(view.path, f"mkdir app; mv a app; mv .git {place}")
    view.cowfs("abort", code=3)
    assert f"{place} was left alone" in view.cowfs("abort", "--force").stderr
    assert workspace.sh(view.path, f"cat a; git --git-dir {place} log --format=%s") == "a\nstart\n"


@pytest.mark.parametrize("part", ["modules/sub", "objects"])
def test_abort_spares_what_was_moved_out_of_the_repository(workspace, project, part):
    workspace.sh(project, "git clone -q --bare --no-hardlinks . .git/modules/sub; sleep .05")
    workspace.mode = "git"
    view, before = workspace.mount(), snapshot(project / ".git" / part)
    workspace.sh(project, f"mv .git/{part} moved; git clone -q --no-hardlinks nested new")
    assert "moved was left alone" in view.cowfs("abort").stderr
    assert_same(before, snapshot(project / "moved"))
    assert not (project / "new").exists()


def test_abort_refuses_where_a_moved_repository_is_in_a_files_way(workspace, view):
    workspace.sh(view.path, "rm a; mkdir a; mv .git a")
    assert view.cowfs.json("abort", "--force", code=3)["error"]["paths"] == ["a/.git"]


def test_a_forced_undo_spares_a_moved_repository(workspace, view):
    workspace.sh(view.path, "echo work >a")
    view.cowfs("abort")
    workspace.sh(view.path, "echo newer >a; mv .git backup")
    view.cowfs("undo", "--force")
    assert workspace.sh(view.path, "cat a; git --git-dir backup log --format=%s") == "work\nstart\n"


def test_run_warns_that_its_abort_cannot_be_undone(project, cowfs):
    assert "no undo" in cowfs("run", "--mode", "git", "--abort", "--", "true").stderr


def test_export_makes_a_branch_when_asked_and_abort_keeps_it(workspace, view):
    (view.path / "a").write_text("exported\n")
    view.cowfs("export", "--branch", "work")
    view.cowfs("abort")
    assert workspace.sh(view.path, "git fsck; git show work:a; cat a") == "exported\na\n"


def test_status_says_what_is_not_covered_and_strict_is_refused(view):
    status = view.status()
    assert (status["mode"], status["visibility"], status["pid"]) == ("git", "immediate", None)
    for words in ("cannot tell your edits from a tool's", "own .git"):
        assert words in status["rollback_guarantee"]
    assert "None" not in view.cowfs("status").stdout
    view.drop()
    view.cowfs("mount", "--mode", "git", "--strict", code=2)


def test_without_git_nothing_is_made_and_a_view_waits_for_it(workspace, project, cowfs):
    bare = {"PATH": str(workspace.root / "nothing")}
    assert "not on PATH" in cowfs("mount", "--mode", "git", env=bare, code=4).stderr
    assert cowfs.json("list")["views"] == []
    cowfs("mount", "--mode", "git")
    (project / "a").unlink()
    cowfs("abort", env=bare, code=4)
    cowfs("abort")
    assert (project / "a").exists()


def test_the_store_stays_out_of_the_project_also_from_another_filesystem(workspace, project):
    baseline = snapshot(project, exclude=[".git"])
    with tempfile.TemporaryDirectory(dir="/dev/shm") as elsewhere:
        env = {name: value for name, value in workspace.env.items() if name != "COWFS_STATE_DIR"}
        cowfs = replace(workspace.cowfs, env=env | {"XDG_STATE_HOME": elsewhere})
        cowfs("run", "--mode", "git", "--abort", "--", "git", "clean", "-qffdx")
    assert_same(baseline, snapshot(project, exclude=[".git"]))


def test_other_views_stores_are_neither_rewound_nor_open_to_a_confined_command(view):
    (view.project / ".cowfs").mkdir()
    (view.project / ".cowfs/journal").write_text("another view's")
    confined = ["exec", "--isolation", "bubblewrap", "--", "cat"]
    assert view.cowfs(*confined, "a").stdout == "a\n"
    view.cowfs(*confined, ".cowfs/journal", code=1)
    view.cowfs("abort")
    assert (view.project / ".cowfs/journal").read_text() == "another view's"


def test_the_python_api_has_its_tools_and_commands(project, state_dir):
    baseline = snapshot(project)
    with api.mount(project, mode="git", state_dir=state_dir) as view:
        view.write("new/file.txt", b"one\n")
        view.write("a", b"replaced\n")
        view.edit("new/file.txt", b"one", b"two")
        assert view.read("new/file.txt") == (project / "new/file.txt").read_bytes() == b"two\n"
        assert [entry.path for entry in view.ls("new")] == ["new/file.txt"]
        assert [match.path for match in view.grep("two").matches] == ["new/file.txt"]
        result = view.exec([sys.executable, "-c", "open('made', 'w')"])
        assert [change.path for change in result.changes] == ["made"]
        assert ("create", "made") in [(entry.op, entry.path) for entry in view.log()]
        view.abort()
    assert_same(baseline, snapshot(project))
