"""Exports, judged by git: the patch applies, and the branch outlives the view's changes."""

import io
import os
import random
import shutil

import pytest

import cowfs
from cowfs.review.wholepatch import STREAMED_ABOVE
from tests.support.modes import usually
from tests.support.snapshot import assert_same, snapshot

LINES = "".join(f"{number}\n" for number in range(1, 31))
EDITS = r"""
printf 'no end' >> README.md; mv src lib; echo more >> lib/app.py; chmod +x lib/lib.py
printf 'a\0b' > 'odd "name"
\'; ln -s README.md link; rm gone; mkdir gone; printf 'crlf\r\n' > gone/file
"""
one_mode = pytest.mark.modes("private")


@pytest.fixture
def repository(workspace, project):
    (project / "numbers").write_text(LINES)
    (project / "gone").write_text("gone\n")
    (project / ".gitignore").write_text("*.log\n")
    workspace.sh(
        project,
        "git init -q --template=; echo 1 > tracked.log; git add -f .; git commit -qm first",
    )
    return project


@pytest.fixture
def mount(workspace, mode):
    def mount(directory=workspace.project, **options):
        return cowfs.mount(directory, mode=mode, **options)

    return mount


def files(directory):
    """What git can know of a tree."""
    return {
        str(path.relative_to(directory)): (
            os.readlink(path)
            if path.is_symlink()
            else (path.read_bytes(), path.stat().st_mode & 0o100)
        )
        for path in directory.rglob("*")
        if ".git" not in path.parts and (path.is_symlink() or path.is_file())
    }


def checked_out(workspace, branch, source=None):
    clone = workspace.root / f"clone-{branch}"
    workspace.sh(
        source or workspace.project, f"git fsck --strict; git clone -qb {branch} . {clone}"
    )
    return files(clone)


@usually("through")
def test_a_patch_gives_the_views_files_however_large(workspace, repository, mount):
    noise = random.Random(1).randbytes
    for name in ("rewritten", "deleted", "relinked"):
        (repository / name).write_bytes(noise(1000) + bytes(STREAMED_ABOVE))
    copy = shutil.copytree(repository, workspace.root / "copy")
    with mount() as view:
        workspace.sh(view.path, EDITS + "rm deleted relinked; ln -s x relinked; mv rewritten moved")
        view.write("moved", noise(3000) + bytes(STREAMED_ABOVE))
        view.write("huge", noise(100_000) + b"line\n" * (4 << 20))
        expected, pending = files(view.path), view.diff().changes
        exported = view.export_patch(workspace.root / "out.patch")
        assert view.diff().changes == pending
    assert (exported.beyond, exported.left_out) == ([], 0)
    assert exported.size == (workspace.root / "out.patch").stat().st_size
    workspace.sh(copy, "git apply ../out.patch")
    assert files(copy) == expected


@pytest.mark.long
@one_mode
def test_a_large_file_never_lies_in_the_daemons_memory(workspace, repository, mount):
    with mount() as view:
        workspace.sh(view.path, "truncate -s 200M large")
        view.export_patch(workspace.root / "out.patch")
        view.export_branch("work")
        peak = workspace.sh(repository, f"grep VmHWM /proc/{view.status().pid}/status")
    assert int(peak.split()[1]) < 150 << 10
    assert workspace.sh(repository, "git cat-file -s work:large") == f"{200 << 20}\n"


@one_mode
def test_a_patch_says_what_it_lacks(workspace, repository, mount):
    with mount() as view:
        script = "mkdir empty; mkfifo fifo; chmod 600 gone; echo x > new.log; echo x > .git/note"
        workspace.sh(view.path, script)
        plain, whole = io.BytesIO(), io.BytesIO()
        exported = view.export_patch(plain)
        everything = view.export_patch(whole, everything=True)
    assert (exported.beyond, exported.left_out) == (["empty", "fifo", "gone"], 2)
    assert plain.getvalue() == b""
    assert (everything.files, everything.left_out) == (2, 0)
    assert "--exclude='*.git/*'" in everything.notices[0]
    (workspace.root / "out.patch").write_bytes(whole.getvalue())
    workspace.sh(repository, "git apply --exclude='*.git/*' ../out.patch; test -f new.log")


@usually("through")
def test_a_patch_written_inside_the_mount_survives_the_abort(workspace, project, mount):
    with mount() as view:
        view.write("new/file", b"new\n")
        view.export_patch(view.path / "out.patch")
        assert b"+new\n" in (view.path / "out.patch").read_bytes()
        with pytest.raises(cowfs.UsageError, match="an abort would take back"):
            view.export_patch(view.path / "new/out.patch")
        view.abort()
    workspace.sh(project, "git apply out.patch; test -f new/file")


@one_mode
@pytest.mark.long
def test_a_patch_that_cannot_be_whole_leaves_the_old_file(workspace, project, mount):
    (project / "large").write_bytes(b"x" * (3 << 20))
    out = workspace.root / "out" / "patch"
    out.parent.mkdir()
    out.write_text("old")
    with mount() as view:
        workspace.sh(view.path, "echo more >> large")
        (project / "large").write_bytes(b"y" * (2 << 20))
        with pytest.raises(cowfs.OutsideEditError) as refusal:
            view.export_patch(out)
        view.abort()
    assert refusal.value.paths == ["large"]
    assert {path.name: path.read_text() for path in out.parent.iterdir()} == {"patch": "old"}


@pytest.mark.parametrize("tidy", ["true", pytest.param("git gc -q", marks=pytest.mark.long)])
def test_a_branch_has_the_views_commits_and_survives_the_abort(workspace, repository, mount, tidy):
    before = files(repository), (repository / ".git/index").read_bytes()
    with mount() as view:
        own = "echo 1 > own; echo 2 > brief; git add .; git commit -qm own; rm brief"
        workspace.sh(view.path, f"{own}; {tidy}; echo 2 > tracked.log; {EDITS}")
        expected = files(view.path)
        view.write("new.log", b"ignored")
        pending = view.diff().changes
        exported = view.export_branch("work", "the rest")
        assert view.diff().changes == pending
        workspace.sh(view.path, tidy)
        view.abort()
        assert not view.diff()
    assert (exported.commits, exported.left_out, exported.mixed) == (2, 1, [])
    assert (files(repository), (repository / ".git/index").read_bytes()) == before
    log = workspace.sh(repository, "git log --format='%s %an' work; git log --format=%s HEAD")
    assert log == "the rest Test\nown Test\nfirst Test\nfirst\n"
    assert checked_out(workspace, "work") == expected


@usually("private")
def test_an_unmounted_view_exports_and_then_commits(workspace, repository, mount):
    view = mount()
    workspace.sh(view.path, "echo 1 > own; git add own; git commit -qm own; echo 2 > rest")
    expected = files(view.path)
    view.unmount()
    before = snapshot(repository)
    view.export_branch("topic/work")
    after = snapshot(repository)
    added = {os.fsdecode(path) for path in after if path not in before}
    assert {path for path in added if "/pack/" not in path} == {
        ".git/refs/heads/topic",
        ".git/refs/heads/topic/work",
    }
    view.commit()
    assert files(repository) == expected == checked_out(workspace, "topic/work")
    assert workspace.sh(repository, "git status -s; git log --format=%s") == "?? rest\nown\nfirst\n"


@usually("through")
def test_the_users_uncommitted_edits_stay_out_of_a_branch(workspace, repository, mount):
    mine = "sed -i 1s/1/mine/ numbers; echo mine | tee untracked scratch README.md src/app.py gone"
    workspace.sh(repository, f"{mine}; git add gone")
    with mount() as view:
        theirs = "sed -i 30s/30/view/ numbers; echo view > src/app.py; mv README.md moved"
        workspace.sh(view.path, f"{theirs}; touch scratch")
        exported = view.export_branch("work")
    tree = checked_out(workspace, "work")
    assert tree["numbers"][0].decode() == LINES.replace("30", "view")
    assert [tree[name][0] for name in ("moved", "gone")] == [b"readme\n", b"gone\n"]
    assert not {"untracked", "scratch", "README.md"} & tree.keys()
    assert (exported.mixed, tree["src/app.py"][0]) == (["src/app.py"], b"view\n")


@usually("through")
def test_a_branch_runs_nothing_that_git_is_set_to_run(workspace, repository, mount):
    trap = workspace.root / "trap"
    trap.write_text(f"#!/bin/sh\ntouch {trap}.sprung\ncat\n")
    trap.chmod(0o755)
    keys = "core.fsmonitor core.pager filter.x.clean gpg.program core.alternateRefsCommand"
    arm = f"""for key in {keys}; do git config $key {trap}; done; git config commit.gpgSign true
        mkdir -p .git/hooks; echo '* filter=x' >> .gitattributes
        for hook in reference-transaction pre-commit; do ln -sf {trap} .git/hooks/$hook; done"""
    workspace.sh(repository, arm)
    with mount() as view:
        workspace.sh(view.path, arm)
        assert view.export_branch("work").files == 1
    assert not trap.with_suffix(".sprung").exists()
    workspace.sh(repository, "git branch other </dev/null; test -e ../trap.sprung")


@usually("through")
def test_a_name_that_is_invalid_or_in_use_is_refused(workspace, repository, mount):
    workspace.sh(repository, "git branch packed/x; git pack-refs --all; git branch deleted")
    with mount() as view:
        workspace.sh(view.path, "git branch own/x; git branch -D deleted; echo 1 > new")
        before = snapshot(repository)
        invalid = ["", "a b", "a..b", "../x", "-x", "HEAD", "x.lock", "x/", "a\nb", "x" * 300]
        taken = ["main", "main/x", "packed", "packed/x", "own/x", "own/y", "deleted"]
        for name in invalid + taken:
            with pytest.raises(cowfs.UsageError, match="cannot name" if name in invalid else "way"):
                view.export_branch(name)
        assert_same(before, snapshot(repository))


@one_mode
@pytest.mark.long
def test_a_tree_that_git_fsck_would_reject_is_not_exported(workspace, repository, mount):
    with mount() as view:
        (view.path / ".gitmodules").symlink_to("README.md")
        before = snapshot(repository)
        with pytest.raises(cowfs.Error, match="gitmodules"):
            view.export_branch("work")
        assert_same(before, snapshot(repository))


@pytest.mark.long
def test_an_unborn_head_and_no_identity_give_a_root_commit(workspace, project, mount):
    workspace.sh(project, "git init -q --template= --object-format=sha256")
    (workspace.root / "home/.gitconfig").write_text("[user]\nuseConfigOnly = true\n")
    with mount() as view:
        assert view.export_branch("work").commit is None
        view.write("new", b"new\n")
        with pytest.raises(cowfs.UsageError, match="exists"):
            view.export_branch("main")
        assert "no identity" in view.export_branch("work").notices[0]
        view.abort()
    shown = workspace.sh(project, "git fsck; git log --format=%an --name-only work")
    assert shown.split() == ["cowfs", "new"]


@one_mode
@pytest.mark.parametrize("place", ["project/src", "linked"])
@pytest.mark.long
def test_a_git_directory_outside_the_project_gets_the_branch(workspace, repository, mount, place):
    workspace.sh(repository, "git worktree add -q ../linked")
    expected = files(repository) | {"src/new" if "src" in place else "new": (b"new\n", 0)}
    with mount(workspace.root / place) as view:
        view.write("new", b"new\n")
        view.export_branch("work")
    assert checked_out(workspace, "work") == expected


@pytest.mark.long
def test_a_branch_needs_a_repository_that_will_stay(workspace, project, mount):
    with mount() as view:
        with pytest.raises(cowfs.UsageError, match="in no git repository"):
            view.export_branch("work")
        workspace.sh(view.path, "git init -q --template=")
        with pytest.raises(cowfs.UsageError, match="would not last"):
            view.export_branch("work")


@pytest.mark.modes("through")
@pytest.mark.long
def test_a_view_in_place_exports_a_branch_once_unmounted(workspace, repository, mount):
    with mount(in_place=True) as view:
        view.write("new", b"new\n")
        assert view.export_patch(workspace.root / "out.patch").files == 1
        with pytest.raises(cowfs.UsageError, match="an abort would take back"):
            view.export_patch(repository / "out.patch")
        with pytest.raises(cowfs.UnavailableError, match="in place"):
            view.export_branch("work")
    view.export_branch("work")
    view.abort()
    assert "new" in checked_out(workspace, "work")


@one_mode
def test_the_command_writes_where_it_is_told(workspace, repository, mount):
    run = workspace.cowfs
    with mount() as view:
        view.write("new", b"new\n")
        view.write("new.log", b"ignored\n")
        piped = run("export", "--patch", "-")
        assert "1 change in .git or ignored paths left out" in piped.stderr
        assert run.json("export", "--patch", "../out.patch")["files"] == 1
        assert "+new\n" in piped.stdout == (workspace.root / "out.patch").read_text()
        assert run("export", "--branch", "work", "-m", "note").stdout.startswith("made branch work")
        run("export", code=2)
    assert workspace.sh(repository, "git log -1 --format=%s work") == "note\n"


@pytest.mark.modes("through")
def test_exports_hold_tracked_files_and_name_outside_edits(workspace, repository, mount):
    with mount() as view:
        workspace.sh(view.path, "echo 2 | tee -a tracked.log new.log numbers; git add -f new.log")
        workspace.sh(repository, "echo mine >> numbers")
        patch = view.export_patch(io.BytesIO())
        branch = view.export_branch("work")
    assert (patch.files, branch.files, branch.mixed) == (3, 3, ["numbers"])
    assert patch.notices == ["the patch also has edits from outside the view in numbers"]


@one_mode
def test_a_patch_replaces_no_file_of_the_project_but_a_patch(project, mount):
    (project / "out").touch()
    with mount() as view:
        view.write("new", b"new\n")
        for root in (view.path, project):
            with pytest.raises(cowfs.UsageError, match="is not a patch"):
                view.export_patch(root / "src/app.py")
            view.export_patch(root / "out")
    assert (project / "src/app.py").read_text() == "app\n"
    assert "+new" in (project / "out").read_text()


@one_mode
def test_a_patch_names_what_it_lacks_though_an_outer_index_has_it(workspace, repository, mount):
    workspace.sh(repository, "cp .gitignore tracked.log src; git add -f src")
    with mount(repository / "src") as view:
        view.write("tracked.log", b"2\n")
        view.write("loose.log", b"2\n")
        exported = view.export_patch(io.BytesIO())
    assert exported.notices == ["tracked.log is left out as ignored, though git tracks it"]
