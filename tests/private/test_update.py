"""`cowfs update` brings the project's edits into the view. Its markers stay there."""

from collections.abc import Callable

import pytest

from tests.support.conflicts import refusal
from tests.support.snapshot import Snapshot, snapshot
from tests.support.texts import OURS_MARKER, THEIRS_MARKER, edit, text
from tests.support.view import View
from tests.support.workspace import Workspace

MARKED = text({2: f"{OURS_MARKER}\nview\n=======\nuser\n{THEIRS_MARKER}", 18: "user"})


@pytest.fixture
def marked(view: View) -> View:
    """The view, with one hunk of `text` merged and another between markers."""
    edit(view.path / "text", 2, "view")
    (view.project / "text").write_text(text({2: "user", 18: "user"}))
    view.cowfs("update", code=1)
    assert (view.path / "text").read_text() == MARKED
    return view


def test_update_with_nothing_to_merge_changes_nothing(view: View, baseline: Snapshot) -> None:
    edit(view.path / "text", 2, "view")
    changed = snapshot(view.path)
    assert view.cowfs.json("update") == {"merged": [], "conflicts": []}
    view.assert_shows(changed, over=baseline)


def test_clean_update_merges_into_the_view_alone(view: View) -> None:
    edit(view.path / "text", 2, "view")
    edit(view.project / "text", 18, "user")
    assert view.cowfs.json("update") == {"merged": ["text"], "conflicts": []}
    assert (view.path / "text").read_text() == text({2: "view", 18: "user"})
    assert (view.project / "text").read_text() == text({18: "user"})
    edit(view.path / "text", 18, "the user's line is the base now")
    view.assert_commit_publishes()


def test_update_fails_for_as_long_as_a_conflict_awaits(marked: View) -> None:
    marked.remount()
    conflicts = marked.cowfs.json("update", code=1)["conflicts"]
    assert [conflict["path"] for conflict in conflicts] == ["text"]
    assert (marked.path / "text").read_text() == MARKED
    (marked.path / "text").write_text("resolved\n")
    marked.cowfs("update")
    marked.assert_commit_publishes()


@pytest.mark.parametrize(
    ("script", "path"),
    [
        ("echo more >>text", "text"),
        ("sed -i 's/line 9/nine/' text", "text"),
        ("mv text dir/renamed", "dir/renamed"),
        ("cp text copy; echo resolved >text", "copy"),
    ],
    ids=["edited", "saved-anew", "renamed", "copied"],
)
def test_markers_never_reach_the_project(
    workspace: Workspace, marked: View, script: str, path: str
) -> None:
    workspace.sh(marked.path, script)
    assert path in refusal(marked)
    assert path in refusal(marked, "--ours")


def test_fork_cannot_publish_its_sources_markers(marked: View, mount: Callable[..., View]) -> None:
    assert list(refusal(mount(name="fork", source="agent"), "--ours")) == ["text"]


def test_theirs_gives_up_the_marked_file(marked: View) -> None:
    theirs = snapshot(marked.project)
    marked.cowfs("commit", "--theirs")
    marked.assert_shows(theirs)


def test_abort_ends_the_wait_for_a_resolution(marked: View) -> None:
    marked.assert_abort_restores(snapshot(marked.project))
    edit(marked.path / "text", 2, "afresh")
    marked.assert_commit_publishes()


def test_resolution_conflicts_with_a_still_newer_edit(marked: View) -> None:
    (marked.path / "text").write_text(text({2: "resolved", 18: "user"}))
    edit(marked.project / "text", 2, "newer")
    assert list(refusal(marked)) == ["text"]


def test_file_that_merely_holds_gits_markers_is_published(view: View) -> None:
    (view.path / "fixture").write_text("<<<<<<< HEAD\na\n=======\nb\n>>>>>>> topic\n")
    assert "fixture" in view.assert_commit_publishes()


def test_touching_or_deleting_resolves_a_conflict_that_has_no_markers(
    workspace: Workspace, view: View
) -> None:
    workspace.sh(view.path, r"printf 'view\0' | tee small a >b")
    workspace.sh(view.project, r"printf 'user\0' | tee small >a; rm b")
    view.cowfs("update", code=1)
    workspace.sh(view.path, "touch small; rm a")
    assert list(refusal(view)) == ["b"]
    workspace.sh(view.path, "touch b")
    view.cowfs("commit")
    view.assert_shows(snapshot(view.project))
    assert workspace.sh(view.project, "cat small b; test ! -e a") == "view\0view\0"
