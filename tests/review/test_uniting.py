"""Real git works on both sides, and judges the result."""

import shutil

import pytest

from cowfs.review.gitbasis import concerns, needs_basis
from tests.review.overlay import Overlay, run, scan

GC = "git gc -q --prune=now"
CHECKOUT = ["HEAD", "index", "logs/HEAD", "logs/refs/heads/main", "ORIG_HEAD", "MERGE_HEAD"]


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    root = tmp_path_factory.mktemp("template")
    run(root, f"git init -q; save one; git branch packed; {GC}; save two; git branch loose")
    return root


@pytest.fixture
def project(template, tmp_path):
    return shutil.copytree(template, tmp_path / "project")


@pytest.fixture
def view(project):
    return Overlay(project, "agent")


def publish(view, repository="."):
    rulings = view.publish()
    assert not run(view.project / repository, "git fsck --strict --no-dangling 2>&1")
    return rulings


def tips(root):
    """The subject of each ref's commit."""
    lines = run(root, "git for-each-ref --format='%(refname:short) %(subject)'").splitlines()
    return dict(line.split(" ", 1) for line in lines)


def changed_tips(root):
    usual = {"main": "two", "loose": "two", "packed": "one"}
    now = dict.fromkeys(usual) | tips(root)
    return dict(now.items() - usual.items())


def checkout(project):
    contents = scan(project / ".git")
    return [contents.get(name.encode()) for name in CHECKOUT]


def test_git_paths_are_told_by_name():
    for path in (b".git/HEAD", b"a/.git/refs/tags/v", b".git/modules/a/b/index", b"a.git/HEAD"):
        assert concerns(path) and needs_basis(path)
    for path in (b".git", b".git/refs/heads/a.lock", b".git/objects/ab/cd", b".git/config"):
        assert concerns(path) and not needs_basis(path)
    for path in (b".gitignore", b".github/HEAD", b"refs/heads/a"):
        assert not concerns(path) and not needs_basis(path)


@pytest.mark.parametrize(
    "scripts",
    [
        ["save a", "git branch -D packed", "git branch x/y", GC, "save b"],
        ["git checkout -qb topic", "save a", "echo b > a; git stash -q"],
        ["rm -rf .git", "git init -q; save a"],
        ["git init -q inner; cd inner; save a"],
    ],
)
def test_alone_the_project_becomes_the_view_byte_for_byte(project, view, scripts):
    view.run(*scripts)
    expected = view.contents()
    assert not publish(view).notices
    assert scan(project) == expected


def test_a_refreshed_index_does_not_count_as_work(project, view):
    view.run("save a", GC)
    run(project, "touch -d 2001-01-01 one; git status")
    expected = view.contents()
    publish(view)
    assert scan(project) == expected


@pytest.mark.parametrize("outside", ["touch -d 2001-01-01 one; git status", "save user"])
def test_an_index_that_the_view_only_refreshed_gives_way(project, view, outside):
    view.run("touch -d 2002-02-02 one; git status")
    run(project, outside)
    before = scan(project)
    rulings = publish(view)
    assert scan(project) == before
    assert not rulings.locks and not rulings.notices


@pytest.mark.parametrize("ours", ["true", GC])
@pytest.mark.parametrize("theirs", ["true", GC + "; git multi-pack-index write"])
def test_commits_land_on_a_branch_when_the_user_committed_too(project, view, ours, theirs):
    view.run("save a", ours)
    run(project, f"save user; {theirs}")
    before = checkout(project)
    rulings = publish(view)
    assert changed_tips(project) == {"main": "user", "cowfs/agent": "a"}
    assert checkout(project) == before
    assert ["cowfs/agent" in notice for notice in rulings.notices] == [True]


@pytest.mark.parametrize(
    "outside",
    [
        "echo u > u; git add u",
        "git checkout -qb topic",
        "git checkout -q --detach",
        "git merge -q --no-commit -s ours $(git commit-tree -p HEAD~ -m side HEAD^{tree})",
    ],
)
def test_the_users_checkout_stays_once_they_have_changed_it(project, view, outside):
    view.run("save a")
    run(project, outside)
    before = checkout(project)
    publish(view)
    assert tips(project).items() >= {"main": "two", "cowfs/agent": "a"}.items()
    assert checkout(project) == before


def test_a_commit_from_an_index_older_than_the_users_commit_lands_aside(project, view):
    view.run("echo a > a; git add a")
    run(project, "git update-ref HEAD $(git commit-tree -p HEAD -m user HEAD~^{tree})")
    view.run("git commit -qm a")
    publish(view)
    assert changed_tips(project) == {"main": "user", "cowfs/agent": "a"}


def test_a_commit_on_top_of_the_users_moves_their_branch(project, view):
    view.run("git tag early")
    run(project, "save user")
    view.run("save a")
    publish(view)
    assert changed_tips(project) == {"main": "a", "early": "two"}
    assert not run(project, "git status --porcelain")


@pytest.mark.parametrize("ours", ["true", GC])
@pytest.mark.parametrize("theirs", ["true", GC])
def test_refs_merge_one_by_one(project, view, ours, theirs):
    view.run("save a; git branch -D packed; git tag -am note v1", ours)
    run(project, f"git branch -f loose HEAD~; git branch new; {theirs}")
    rulings = publish(view)
    expected = {"main": "a", "packed": None, "v1": "note", "loose": "one", "new": "two"}
    assert changed_tips(project) == expected
    assert run(project, "git status --porcelain; git reflog --format=%s -1") == "a"
    assert not rulings.notices


@pytest.mark.parametrize("theirs", ["save user", f"save user; {GC}"])
def test_a_view_that_only_ran_gc_adds_no_ref(project, view, theirs):
    view.run(GC)
    run(project, theirs)
    assert not publish(view).notices
    assert changed_tips(project) == {"main": "user"}


@pytest.mark.parametrize("packing", ["true", "git pack-refs --all"])
def test_packing_a_branch_does_not_hide_that_both_moved_it(project, view, packing):
    move = "git branch -f packed $(git commit-tree -p packed -m {} HEAD^{{tree}})"
    view.run(move.format("a"))
    run(project, f"{move.format('user')}; {packing}")
    view.run("git pack-refs --all")
    publish(view)
    assert changed_tips(project) == {"packed": "user", "cowfs/agent-packed": "a"}


def test_a_packed_branch_that_the_view_moved_and_packed_again_is_taken(project, view):
    view.run("git branch -f packed main", GC)
    run(project, f"git tag v1; {GC}")
    publish(view)
    assert changed_tips(project) == {"packed": "two", "v1": "two"}


def test_objects_that_the_user_staged_survive_the_views_gc(project):
    run(project, "echo old > old; git add old; git rm -q --cached old")
    view = Overlay(project, "agent")
    view.run(GC)
    run(project, "git add old")
    publish(view)
    assert run(project, "git show :old") == "old"


def test_reflog_entries_that_the_user_expired_stay_away(project):
    run(project, "save dropped; git reset -q --hard HEAD~; rm .git/ORIG_HEAD")
    view = Overlay(project, "agent")
    view.run("save a")
    run(project, f"git reflog expire --expire=all --all; {GC}")
    publish(view)
    assert run(project, "git reflog --format=%s; git reflog --format=%s main") == "a\na"


def test_every_view_and_the_user_keep_their_commits(project):
    views = [Overlay(project, name) for name in ("x", "y", "y")]
    for number, view in enumerate(views):
        view.run(f"save v{number}")
    run(project, "save user")
    for view in views:
        publish(view)
    expected = {"main": "user", "cowfs/x": "v0", "cowfs/y": "v1", "cowfs/y-2": "v2"}
    assert changed_tips(project) == expected


@pytest.mark.parametrize(
    ("name", "outside", "branch"),
    [
        (".a b..c.lock", "true", "cowfs/-a-b-.c-lock"),
        ("agent", "git branch cowfs", "cowfs-agent"),
        ("agent", "git branch cowfs/agent/x", "cowfs/agent-2"),
    ],
)
def test_the_landing_branch_gets_a_name_that_git_accepts(project, name, outside, branch):
    view = Overlay(project, name)
    view.run("git checkout -q --detach", "save a")
    run(project, f"save user; {outside}")
    publish(view)
    assert tips(project)[branch] == "a"


def test_diverged_tags_and_every_stash_get_names_of_their_own(project, view):
    stash = "echo {0} > one; git stash -qm {0}"
    view.run("git tag v1", stash.format("s1"), stash.format("s2"))
    run(project, "git tag v1 HEAD~; " + stash.format("user"))
    assert len(publish(view).notices) == 3
    assert changed_tips(project) == {
        "v1": "one",
        "cowfs/agent-v1": "two",
        "stash": "On main: user",
        "cowfs/agent-stash": "On main: s2",
        "cowfs/agent-stash-2": "On main: s1",
    }


@pytest.mark.parametrize("outside", ["git branch -f loose HEAD~", "git checkout -q loose"])
def test_a_branch_that_the_user_moved_or_entered_is_not_deleted(project, view, outside):
    view.run("git branch -D loose")
    run(project, outside)
    before = tips(project)
    publish(view)
    assert tips(project) == before


def test_switching_to_a_branch_that_the_user_then_moved_is_not_published(project, view):
    view.run("git checkout -q loose")
    run(project, "git branch -f loose HEAD~")
    publish(view)
    assert run(project, "git branch --show-current") == "main"


def test_refs_may_take_the_place_of_directories_and_the_reverse(project):
    run(project, "git branch a/b")
    view = Overlay(project, "agent")
    view.run("git branch -D a/b loose", "git branch a; git branch loose/x; git branch c/d")
    run(project, "git branch c HEAD~")
    publish(view)
    expected = {"a": "two", "loose": None, "loose/x": "two", "c": "one", "cowfs/agent-c-d": "two"}
    assert changed_tips(project) == expected


def test_a_fork_may_publish_what_its_source_has_published(project, view):
    view.run("save a; git tag v1")
    twin, further = view.fork("twin"), view.fork("further")
    further.run("save b")
    publish(view)
    assert not publish(twin).notices
    publish(further)
    assert changed_tips(project) == {"main": "a", "v1": "a", "cowfs/further": "b"}


def test_only_what_is_written_is_locked_and_no_lock_is_published(project, view):
    view.run("save a; touch .git/index.lock")
    assert publish(view).locks == {b".git/index.lock", b".git/refs/heads/main.lock"}
    assert not list(project.rglob("*.lock"))


def test_a_stale_lock_that_the_view_removed_is_not_waited_for(project):
    run(project, "touch .git/index.lock")
    view = Overlay(project, "agent")
    view.run("rm .git/index.lock; save a")
    publish(view)
    assert run(project, "save b; git log --format=%s -2") == "b\na"


def test_configuration_is_left_to_the_ordinary_merge(project, view):
    view.run("git config a.b view; git fetch -q . loose; save a")
    run(project, "git config a.b user; git fetch -q . packed; save user")
    assert view.conflicts(view.rulings()) == [b".git/config"]


def test_reftable_files_are_left_to_the_ordinary_merge(project):
    run(project, "mkdir .git/reftable; echo a > .git/reftable/tables.list")
    view = Overlay(project, "agent")
    view.run("echo b >> .git/reftable/tables.list")
    run(project, "echo c >> .git/reftable/tables.list")
    assert view.conflicts(view.rulings()) == [b".git/reftable/tables.list"]


def test_an_unused_repository_can_be_deleted(project, view):
    view.run("rm -rf .git")
    run(project, "touch -d 2001-01-01 one; git status")
    view.publish()
    assert not (project / ".git").exists()


def test_a_deleted_repository_stays_whole_if_somebody_worked_in_it(project, view):
    view.run("rm -rf .git")
    run(project, "git tag v1")
    before = scan(project)
    assert publish(view).notices
    assert scan(project) == before


def test_a_replaced_repository_stays_and_gains_the_views_commits(project, view):
    view.run("rm -rf .git", "git init -q; save a")
    run(project, "git tag v1")
    before = checkout(project)
    publish(view)
    assert changed_tips(project) == {"v1": "two", "cowfs/agent": "a"}
    assert checkout(project) == before


def test_a_replacement_with_another_hash_is_a_conflict(project, view):
    view.run("rm -rf .git", "git init -q --object-format=sha256; save a")
    run(project, "save user")
    assert b".git/refs/heads/main" in view.conflicts(view.rulings())


def test_commits_whose_parents_the_project_has_lost_are_a_conflict(project, view):
    view.run("save a")
    run(project, "rm -rf .git; git init -q; save user")
    assert b".git/refs/heads/main" in view.conflicts(view.rulings())


def test_a_refreshed_index_does_not_bring_a_deleted_repository_back(project, view):
    view.run("touch -d 2001-01-01 one; git status")
    run(project, "rm -rf .git")
    view.publish()
    assert not (project / ".git").exists()


def test_a_submodule_is_united_on_its_own(project, template):
    run(project, f"git submodule -q add {template} lib/sub; git commit -qm sub")
    view = Overlay(project, "agent")
    view.run("save outer; cd lib/sub; save a")
    run(project, "cd lib/sub; save user")
    publish(view, "lib/sub")
    assert tips(project)["main"] == "outer"
    assert tips(project / "lib/sub").items() >= {"main": "user", "cowfs/agent": "a"}.items()


def test_a_worktree_in_use_outlives_its_removal_in_the_view(project, tmp_path):
    run(project, "git worktree add -q --detach ../linked")
    view = Overlay(project, "agent")
    view.run("rm -r .git/worktrees; save a")
    run(tmp_path / "linked", "save user")
    publish(view)
    assert run(tmp_path / "linked", "git status --porcelain; git log --format=%s -1") == "user"
    assert changed_tips(project) == {"main": "a"}
