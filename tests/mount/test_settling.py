"""Committing and aborting some paths, and undo, as a user meets them."""

import os
import pty
import subprocess
import sys

import pytest

from tests.support.snapshot import assert_same, snapshot


@pytest.fixture
def repository(workspace, mode):
    workspace.sh(
        workspace.project,
        "mkdir src; for f in a b c; do echo $f > src/$f; done; echo readme > README\n"
        "git init -q; git add .; git commit -qm first",
    )
    workspace.mode = mode
    return workspace.mount()


def texts(root):
    files = (p for p in root.rglob("*") if p.is_file() and ".git" not in p.parts)
    return {str(path.relative_to(root)): path.read_text().strip() for path in files}


def test_some_paths_are_committed_and_the_rest_aborted(workspace, repository):
    view = repository
    workspace.sh(
        view.path,
        "echo A > src/a; echo B > src/b; mv src/c c2; rm README\n"
        "mkdir n; echo x > n/x; echo y > n/y",
    )
    assert "src/c" in view.cowfs("commit", "--dry-run", "c2").stdout
    done = view.cowfs.json("commit", "src/a", "c2", "n/x")
    assert done["completed"] == ["src/c"]
    assert view.changes() == {"README": "deleted", "n/y": "added", "src/b": "modified"}
    view.cowfs("abort")
    mix = {"README": "readme", "c2": "c", "n/x": "x", "src/a": "A", "src/b": "b"}
    assert texts(view.path) == texts(view.project) == mix


def test_a_path_that_is_not_there_is_wrong_usage_and_an_unchanged_one_is_nothing(repository):
    (repository.path / "new").touch()
    for verb in ("commit", "abort"):
        assert "typo" in repository.cowfs(verb, "typo", code=2).stderr
        assert "nothing to" in repository.cowfs(verb, "README").stdout
    assert repository.changes() == {"new": "added"}


@pytest.mark.parametrize("how", [["src/a"], ["--touch", "--to", "built"]])
def test_make_rebuilds_from_a_file_that_was_put_back(workspace, repository, how):
    view = repository
    (workspace.root / "Makefile").write_text("../out: src/a\n\tcp src/a ../out\n")
    view.cowfs("checkpoint", "built")
    workspace.sh(view.path, "echo wrong > src/a; make -sf ../Makefile; sleep 0.02")
    view.cowfs("abort", *how)
    workspace.sh(view.path, "make -sf ../Makefile")
    assert (workspace.root / "out").read_text() == "a\n"
    assert view.changes() == {}


def test_a_path_that_was_put_back_is_the_users_again(workspace, repository):
    view = repository
    workspace.sh(view.path, "echo A > src/a; echo B > src/b")
    view.cowfs("abort", "src/a")
    (view.project / "src/a").write_text("mine")
    view.cowfs("abort")
    assert texts(view.path)["src/a"] == texts(view.project)["src/a"] == "mine"


@pytest.mark.parametrize("verb", ["commit", "abort"])
def test_undo_brings_back_git_work_and_checkpoints(workspace, repository, verb):
    view, baseline = repository, snapshot(repository.project)
    view.cowfs("checkpoint", "before")
    workspace.sh(view.path, "git mv src lib; echo A > lib/a; git commit -qam next; echo x > new")
    pending, shown, project = view.changes(), texts(view.path), texts(view.project)
    with subprocess.Popen(["cat"], cwd=view.path / "lib", stdin=subprocess.PIPE) as inside:
        view.cowfs(verb, *(["--all"] if verb == "abort" else []))
        workspace.sh(view.path, "git status")
        workspace.sh(view.project, "git status")
        assert view.cowfs.json("undo", "--dry-run")["op"] == verb
        assert view.changes() == {}
        assert f"undid the {verb}" in view.cowfs("undo").stdout
        assert sorted(os.listdir(f"/proc/{inside.pid}/cwd")) == ["a", "b", "c"]
    assert (view.changes(), texts(view.path), texts(view.project)) == (pending, shown, project)
    assert workspace.sh(view.path, "git fsck; git log --format=%s").split() == ["next", "first"]
    assert "nothing to undo" in view.cowfs("undo").stdout
    view.cowfs("abort", "--to", "before")
    for root in (view.path, view.project):
        found = {path: entry for path, entry in snapshot(root).items() if ".git" not in path}
        assert_same({path: e for path, e in baseline.items() if ".git" not in path}, found)


@pytest.mark.parametrize("editor", ["view", "project"])
def test_undo_refuses_over_a_newer_edit_and_keeps_an_unrelated_one(repository, mode, editor):
    view = repository
    root = view.path if editor == "view" else view.project
    (view.path / "src/a").write_text("A")
    view.cowfs("abort" if mode == "through" else "commit")
    (root / "src/b").write_text("unrelated")
    view.cowfs("undo")
    assert (texts(view.path)["src/a"], texts(view.path)["src/b"]) == ("A", "unrelated")
    view.cowfs("abort" if mode == "through" else "commit", "src/a")
    (root / "src/a").write_text("newer")
    assert view.cowfs.json("undo", code=3)["error"]["paths"] == ["src/a"]
    assert texts(root)["src/a"] == "newer"


@pytest.mark.modes("private")
def test_undo_spares_another_views_commit_and_refuses_after_a_git_commit(workspace, repository):
    one, two = repository, workspace.mount(name="two")
    one.cowfs = one.cowfs.with_options("--view", "default")
    (one.path / "src/a").write_text("one")
    (two.path / "src/b").write_text("two")
    one.cowfs("commit")
    two.cowfs("commit")
    one.cowfs("undo")
    assert (texts(one.project)["src/a"], texts(one.project)["src/b"]) == ("a", "two")
    workspace.sh(two.project, "git commit -qam two")
    assert ".git/HEAD" in two.cowfs("undo", code=3).stderr


def test_part_of_a_files_changes_is_committed_or_aborted_and_undone(repository):
    with repository.handle() as view:
        view.write("src/a", b"a\n1\n2\n3\n")
        view.abort_text("src/a", b"a\n1\n2\n", expected=b"a\n1\n2\n3\n")
        view.commit_text("src/a", b"a\n1\n", expected=b"a\n1\n2\n")
        assert (view.path / "src/a").read_text() == "a\n1\n2\n"
        assert [line for line in view.diff().patch().split("\n") if line[:1] == "+"][1:] == ["+2"]
        assert [view.undo().op, view.undo().op] == ["commit", "abort"]
        assert (view.path / "src/a").read_text() == "a\n1\n2\n3\n"
        view.abort()
        assert (view.project / "src/a").read_text() == "a\n"


def test_a_repository_is_settled_whole_except_for_its_hooks(workspace, repository):
    view, hook = repository, ".git/hooks/pre-push"
    workspace.sh(view.path, f"echo A > src/a; git commit -qam next; echo true > {hook}")
    assert view.cowfs.json("abort", hook)["completed"] == []
    workspace.sh(view.path, "git config a.b c")
    assert view.cowfs.json("commit", ".git/config")["completed"] == []
    assert workspace.sh(view.project, "git fsck; git config a.b; git branch") == "c\n* main\n"
    assert view.cowfs.json("commit", ".git/refs")["completed"] == [".git"]
    view.cowfs("abort")
    assert not (view.project / hook).exists()
    assert workspace.sh(view.project, "git fsck; git log --format=%s").split() == ["next", "first"]


def test_gc_keeps_what_undo_needs_unless_told_otherwise(repository):
    (repository.path / "large").write_bytes(os.urandom(4 << 20))
    repository.cowfs("abort")
    assert repository.cowfs.json("gc")["undoable"] == 1
    done = repository.cowfs.json("gc", "--all")
    assert (done["freed_bytes"] > 3 << 20, done["undoable"]) == (True, 0)
    assert repository.cowfs.json("undo")["op"] is None


@pytest.mark.modes("private")
def test_publishing_a_hook_needs_consent(workspace, repository):
    view, hook = repository, ".git/hooks/pre-commit"
    workspace.sh(view.path, f"echo true > {hook}; echo A > src/a; echo B > src/b")
    assert view.cowfs.json("commit", code=3)["error"]["paths"] == [hook]
    view.cowfs("commit", "src/a")
    for answer, code in ((b"\n", 3), (b"y\n", 0)):
        assert not (view.project / hook).exists()
        ours, theirs = pty.openpty()
        os.write(ours, answer)
        command = [sys.executable, "-m", "cowfs", "-C", view.project, "commit"]
        done = subprocess.run(command, env=workspace.env, stdin=theirs, stderr=theirs)
        assert (done.returncode, b"publish them?" in os.read(ours, 9999)) == (code, True)
        os.close(ours)
        os.close(theirs)
    assert (view.project / hook).exists()
