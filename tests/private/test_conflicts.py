"""Each kind of conflict publishes nothing, until one side is chosen or the view resolves it."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.support.conflicts import refusal
from tests.support.snapshot import assert_same, snapshot
from tests.support.texts import OURS_MARKER, THEIRS_MARKER, text
from tests.support.view import View
from tests.support.workspace import Workspace


@dataclass(frozen=True)
class Clash:
    """The view runs `ours`, then the user `theirs`, then the view `later`. They meet at `path`."""

    ours: str
    theirs: str
    path: str = "text"
    later: str = ""
    remount: bool = False
    markers: bool = False


# The user's second edit would merge, so it shows whether --ours means the view's whole file.
USER_EDIT = "sed -i -e '2c user' -e '18c user' text"
READ, STALE = 'cat text >"$HOME/read"', "sed '10c view' \"$HOME/read\""
CLASHES = {
    "overlap": Clash("sed -i '2c view' text", USER_EDIT, markers=True),
    "binary": Clash("sed -i '2c view' binary", "sed -i '18c user' binary", "binary"),
    "delete-edit": Clash("rm text", USER_EDIT),
    "edit-delete": Clash("echo view >>text", "rm text"),
    "both-added": Clash("echo view >new", "echo user >new", "new", markers=True),
    "file-directory": Clash("echo view >new", "mkdir new; echo user >new/file", "new"),
    "directory-file": Clash("mkdir new; echo view >new/file", "echo user >new", "new"),
    "moved-parent": Clash("echo view >>sub/text", "mv sub moved", "sub/text"),
    "symlink": Clash("ln -sfn view link", "ln -sfn user link", "link"),
    "stale-read": Clash(READ, USER_EDIT, later=f"ls -l; {STALE} >text"),
    "stale-rename-over": Clash(READ, USER_EDIT, later=f"{STALE} >draft; mv draft text"),
    "stale-across-remount": Clash(READ, USER_EDIT, later=f"{STALE} >text", remount=True),
}
Provoke = Callable[[str, str], str]


@pytest.fixture
def project(workspace: Workspace) -> Path:
    """A clash takes place in any one of these directories."""
    for place in ("ours", "theirs", *CLASHES):
        directory = workspace.project / place
        (directory / "sub").mkdir(parents=True)
        for name in ("text", "sub/text"):
            (directory / name).write_text(text())
        (directory / "binary").write_text("\0" + text())
        (directory / "link").symlink_to("text")
    return workspace.project


@pytest.fixture
def provoke(workspace: Workspace, view: View) -> Provoke:
    """Brings a clash about in a directory, along with a harmless change, and returns its path."""

    def run(kind: str, place: str) -> str:
        clash = CLASHES[kind]
        workspace.sh(view.path / place, f"{clash.ours}; echo harmless >../{place}.txt")
        if clash.remount:
            view.cowfs("unmount")
        workspace.sh(view.project / place, clash.theirs)
        if clash.later:
            view.mount() if clash.remount else view.status()
            workspace.sh(view.path / place, clash.later)
        return f"{place}/{clash.path}"

    return run


@pytest.mark.parametrize("kind", CLASHES)
def test_conflict_is_refused_until_a_side_is_chosen(
    view: View, provoke: Provoke, kind: str
) -> None:
    for side, root in (("ours", view.path), ("theirs", view.project)):
        path = provoke(kind, side)
        assert list(refusal(view)) == [path]
        chosen = snapshot(root)
        settled = view.cowfs.json("commit", f"--{side}")["settled"]
        assert [conflict["path"] for conflict in settled] == [path]
        published = snapshot(view.project)
        # The place itself is left out: its mtime is neither side's if both changed its entries.
        scope = path if side == "ours" else f"{side}/"
        chosen, landed = (
            {name: entry for name, entry in tree.items() if name.startswith(scope)}
            for tree in (chosen, published)
        )
        assert_same(chosen, landed)
        assert f"{side}.txt" in published
        view.assert_shows(published)
    assert view.changes() == {}


@pytest.mark.parametrize("kind", CLASHES)
def test_conflict_is_resolved_in_the_view_after_an_update(
    workspace: Workspace, view: View, provoke: Provoke, kind: str
) -> None:
    path = provoke(kind, kind)
    before = snapshot(view.project)
    assert path in view.cowfs("update", code=1).stdout
    assert_same(before, snapshot(view.project))
    if CLASHES[kind].markers:
        lines = (view.path / path).read_text().splitlines()
        start = lines.index(OURS_MARKER)
        assert lines[start + 1 : start + 5] == ["view", "=======", "user", THEIRS_MARKER]
    assert list(refusal(view)) == [path]
    if kind == "file-directory":  # The project's directory can only be deleted once it is seen.
        (view.path / path).unlink()
        assert (view.path / path / "file").read_text() == "user\n"
    workspace.sh(view.path, f"rm -rf {path}; echo resolved >{path}")
    view.cowfs("commit")
    assert (view.project / path).read_text() == "resolved\n"
    assert (view.project / f"{kind}.txt").exists()
    view.assert_shows(snapshot(view.project))


def test_refusal_gives_every_path_with_its_own_reason(view: View, provoke: Provoke) -> None:
    paths = {kind: provoke(kind, kind) for kind in CLASHES}
    changes = view.changes()
    reasons = refusal(view)
    assert sorted(reasons) == sorted(paths.values())
    kinds = ("overlap", "binary", "delete-edit", "file-directory", "moved-parent", "stale-read")
    assert len({reasons[paths[kind]] for kind in kinds}) == len(kinds), reasons
    printed = view.cowfs("commit", code=3).stderr
    for path, reason in reasons.items():
        assert any(path in line and reason in line for line in printed.splitlines()), printed
    assert all(way in printed for way in ("--ours", "--theirs", "cowfs update")), printed
    view.remount()
    assert refusal(view, "--dry-run") == reasons
    assert view.changes() == changes


@pytest.mark.parametrize("theirs", ["echo user >>sub/text", "echo user >sub/new"])
def test_deleting_a_directory_does_not_take_the_users_work_in_it(
    workspace: Workspace, view: View, theirs: str
) -> None:
    workspace.sh(view.path / "ours", "rm -r sub")
    workspace.sh(view.project / "ours", theirs)
    assert all(path.startswith("ours/sub") for path in refusal(view))
    view.cowfs("commit", "--theirs")
    assert "user\n" in workspace.sh(view.project, "cat ours/sub/*")


def test_edit_that_no_watcher_sees_is_a_conflict(
    workspace: Workspace, project: Path, mount: Callable[..., View]
) -> None:
    workspace.sh(project, "ln ours/text ../outside")
    view = mount()
    workspace.sh(view.path, "sed -i '1c view' ours/text")
    workspace.sh(
        workspace.root, "touch -r outside time; printf user 1<>outside; touch -r time outside"
    )
    assert list(refusal(view)) == ["ours/text"]
