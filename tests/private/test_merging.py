"""Changes on both sides that fit together are published without a question."""

import os
import stat
from collections.abc import Callable

import pytest

from tests.support.snapshot import snapshot
from tests.support.texts import edit, text
from tests.support.view import View
from tests.support.workspace import Workspace

BOTH = text({2: "view", 18: "user"})
SAVES = {
    "in-place": "sed '{}' text >../draft; cat ../draft >text",
    "rename-over": "sed -i '{}' text",
}


@pytest.mark.parametrize("save", SAVES)
def test_edits_to_different_lines_are_merged(workspace: Workspace, view: View, save: str) -> None:
    workspace.sh(view.path, SAVES[save].format("2c view") + "; echo view >a")
    workspace.sh(view.project, SAVES[save].format("18c user"))
    assert view.cowfs.json("commit")["merged"] == ["text"]
    assert (view.project / "text").read_text() == BOTH
    view.assert_shows(snapshot(view.project))
    assert view.changes() == {}


def test_output_names_what_was_merged_even_in_a_dry_run(view: View) -> None:
    edit(view.path / "text", 2, "view")
    view.cowfs("unmount")
    edit(view.project / "text", 18, "user")
    for options, result in ((["--dry-run"], text({18: "user"})), ([], BOTH)):
        output = view.cowfs("commit", *options).stdout
        assert "merge" in output.lower() and "text" in output
        assert (view.project / "text").read_text() == result


def test_merge_keeps_line_ends_and_bytes_that_are_not_utf_8(view: View) -> None:
    base = text().replace("\n", "\r\n").encode() + b"caf\xe9"
    (view.project / "text").write_bytes(base)
    view.cowfs("status")
    (view.path / "text").write_bytes(base.replace(b"line 2\r", b"view\r"))
    (view.project / "text").write_bytes(base.replace(b"line 18\r", b"user\r"))
    view.cowfs("commit")
    assert (view.project / "text").read_bytes() == BOTH.replace("\n", "\r\n").encode() + b"caf\xe9"


def test_another_views_commit_is_merged_like_the_users_edit(mount: Callable[..., View]) -> None:
    first, second = mount(name="first"), mount(name="second")
    edit(first.path / "text", 18, "user")
    edit(second.path / "text", 2, "view")
    assert first.cowfs.json("commit")["merged"] == []
    assert second.cowfs.json("commit")["merged"] == ["text"]
    first.cowfs("status")
    assert {(root / "text").read_text() for root in (first.path, second.path)} == {BOTH}


def test_mode_from_one_side_and_content_from_the_other_are_both_kept(view: View) -> None:
    edit(view.path / "text", 2, "view")
    (view.project / "text").chmod(0o755)
    (view.path / "a").chmod(0o755)
    (view.project / "a").write_text("user")
    view.cowfs("commit")
    for name, content in {"text": text({2: "view"}), "a": "user"}.items():
        path = view.project / name
        assert (path.read_text(), stat.S_IMODE(path.stat().st_mode)) == (content, 0o755)


def test_same_change_on_both_sides_is_no_conflict(workspace: Workspace, view: View) -> None:
    script = r"sed -i '2c same' text; rm a; printf 'same\0' >small; mkdir new; echo same >new/file"
    workspace.sh(view.path, f"{script}; echo view >new/ours")
    workspace.sh(view.project, f"{script}; echo user >new/theirs")
    view.cowfs("commit")
    assert workspace.sh(view.project, "cat new/*") == "same\nview\nuser\n"
    assert (view.project / "text").read_text() == text({2: "same"})
    view.assert_shows(snapshot(view.project))


def test_outside_save_that_changes_no_byte_is_no_conflict(workspace: Workspace, view: View) -> None:
    workspace.sh(view.path, "cat small >/dev/null; echo view | tee small >a")
    workspace.sh(view.project, "cp small draft; mv draft small; touch a")
    view.cowfs("commit")
    assert workspace.sh(view.project, "cat small a") == "view\nview\n"


def test_edit_after_reading_the_users_version_is_not_stale(view: View) -> None:
    assert (view.path / "text").read_text() == text()
    edit(view.project / "text", 2, "user")
    (view.project / "a").write_text("user")
    view.cowfs("status")
    edit(view.path / "text", 2, "view")
    (view.path / "a").write_text("never read, so never stale")
    view.assert_commit_publishes()


def test_views_own_commit_does_not_make_its_reads_stale(view: View) -> None:
    edit(view.path / "text", 2, "first")
    view.cowfs("commit")
    (view.path / "text").write_text(text({2: "second"}))
    view.assert_commit_publishes()


def test_views_own_commit_of_a_touch_does_not_make_its_reads_stale(view: View) -> None:
    (view.path / "new").write_text("new")
    view.cowfs("commit")
    (view.path / "large").read_bytes()
    for name in ("new", "large"):
        os.utime(view.path / name, (5, 5))
    view.cowfs("commit")
    (view.path / "new").write_text("rewritten")
    (view.path / "large").unlink()
    view.assert_commit_publishes()


def test_commit_of_a_touch_does_not_excuse_a_stale_read(view: View) -> None:
    (view.path / "new").write_text("new")
    view.cowfs("commit")
    (view.project / "new").write_text("the user's")
    view.cowfs("status")
    os.utime(view.path / "new", (5, 5))
    view.cowfs("commit")
    (view.path / "new").write_text("new, edited")
    view.cowfs("commit", code=3)
    assert (view.project / "new").read_text() == "the user's"


def test_volatile_paths_never_conflict(workspace: Workspace, view: View) -> None:
    script = (
        r"for d in dir/__pycache__ node_modules/.vite; do mkdir -p $d; printf '{}\0' >$d/x; done"
    )
    workspace.sh(view.path, "echo view >a; " + script.format("view"))
    workspace.sh(view.project, script.format("user"))
    view.cowfs("commit")
    assert (view.project / "a").read_text() == "view\n"
