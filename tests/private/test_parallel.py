"""Many views of one project."""

import os
from collections.abc import Callable
from pathlib import Path

import cowfs
from tests.support.conflicts import commit_at_once, refusal
from tests.support.layouts import LARGE
from tests.support.snapshot import Snapshot, assert_same, snapshot
from tests.support.texts import edit, text
from tests.support.upheaval import upheave
from tests.support.view import View
from tests.support.waiting import comes_true
from tests.support.workspace import Workspace


def test_eight_views_commit_at_the_same_moment_and_all_land(
    workspace: Workspace, project: Path, mount: Callable[..., View]
) -> None:
    workspace.sh(project, "for n in $(seq 0 7); do echo old >dir/file$n; done")
    workspace.sh(project, "git init -q; git add -A; git commit -qm start; touch dir/*")
    views = [mount(name=f"agent{number}") for number in range(8)]
    for number, view in enumerate(views):
        script = f"echo {number} >dir/file{number}; mkdir new; echo {number} >new/{number}"
        status = workspace.sh(view.path, f"{script}; git status --short")
        assert status == f" M dir/file{number}\n?? new/\n"
    outcomes = commit_at_once(views)
    assert all(isinstance(outcome, cowfs.Committed) for outcome in outcomes), outcomes
    assert workspace.sh(project, "cat dir/file? new/*").split() == list("01234567") * 2
    status = workspace.sh(project, "git fsck --no-dangling --strict; git status --short")
    assert status == "".join(f" M dir/file{number}\n" for number in range(8)) + "?? new/\n"
    published = snapshot(project)
    for view in views:
        with cowfs.open(view.path) as handle:
            assert handle.diff().changes == []
        assert_same(published, snapshot(view.path))


def test_of_two_edits_to_one_line_exactly_one_lands(mount: Callable[..., View]) -> None:
    views = [mount(name=name) for name in ("left", "right")]
    for attempt in range(3):
        for number, view in enumerate(views):
            edit(view.path / "text", 2, f"view {number}, attempt {attempt}")
            (view.path / f"from-{number}-{attempt}").touch()
        outcomes = commit_at_once(views)
        refused = [isinstance(outcome, cowfs.RefusedError) for outcome in outcomes]
        assert sorted(refused) == [False, True]
        winner, loser = refused.index(False), refused.index(True)
        assert outcomes[loser].paths == ["text"]
        for root, number in ((views[0].project, winner), (views[loser].path, loser)):
            assert (root / "text").read_text() == text({2: f"view {number}, attempt {attempt}"})
            assert (root / f"from-{number}-{attempt}").exists()
        assert not (views[0].project / f"from-{loser}-{attempt}").exists()
        views[loser].cowfs("abort")


def test_view_sees_anothers_changes_only_once_they_are_committed(
    baseline: Snapshot, mount: Callable[..., View]
) -> None:
    writer, reader = mount(name="writer"), mount(name="reader")
    upheave(writer.path)
    reader.assert_shows(baseline)
    published = writer.assert_commit_publishes()
    assert comes_true(lambda: (reader.path / "a").read_text() == "rewritten")
    assert reader.changes() == {}
    reader.assert_shows(published)


def test_read_from_before_another_views_commit_is_stale(mount: Callable[..., View]) -> None:
    slow, quick = mount(name="slow"), mount(name="quick")
    read = (slow.path / "text").read_text()
    edit(quick.path / "text", 18, "quick")
    quick.cowfs("commit")
    (slow.path / "text").write_text(read.replace("line 2\n", "slow\n"))
    assert list(refusal(slow)) == ["text"]


def test_through_view_works_beside_private_ones(workspace: Workspace, view: View) -> None:
    workspace.mode = "through"
    through = workspace.mount(name="direct")
    workspace.sh(view.path, "echo private >a; echo private >dir/c")
    workspace.sh(through.path, "echo through >b; echo through >dir/c")
    assert list(refusal(view)) == ["dir/c"]
    assert (view.path / "b").read_text() == "through\n"
    view.cowfs("commit", "--ours")
    assert through.status()["tainted_paths"] == ["dir/c"]
    through.cowfs("abort", code=3)
    through.cowfs("abort", "--keep-outside")
    assert view.changes() == {}
    for root in (view.project, view.path, through.path):
        assert workspace.sh(root, "cat a dir/c b") == "private\nprivate\nb"


def test_dropping_every_view_leaves_no_data_behind(
    state_dir: Path, view: View, mount: Callable[..., View]
) -> None:
    upheave(view.path)
    (view.path / "fresh/big").write_bytes(LARGE)
    child = mount(name="child", source="agent")
    grandchild = mount(name="grandchild", source="child")
    (grandchild.path / "fresh/big").write_bytes(LARGE[::-1])
    published = child.assert_commit_publishes()
    view.drop("--force")
    child.drop()
    grandchild.drop("--force")
    assert_same(published, snapshot(view.project))
    # Empty lock files may stay: removing one would race with whoever is about to take it.
    files = [Path(parent, name) for parent, _, names in os.walk(state_dir) for name in names]
    assert [path for path in files if path.lstat().st_size] == []
    assert os.listdir(state_dir / "views") == []
