"""What `commit` and `update` print."""

import pytest

LINES = "".join(f"line {number}\n" for number in range(9))


@pytest.fixture
def diverged(workspace, project):
    """A private view whose edit to `merges` merges, and whose edit to README.md conflicts."""
    (project / "merges").write_text(LINES)
    workspace.mode = "private"
    view = workspace.mount()
    (view.path / "merges").write_text("top\n" + LINES)
    (view.path / "README.md").write_text("view\n")
    (project / "merges").write_text(LINES + "bottom\n")
    (project / "README.md").write_text("project\n")
    return view


def test_conflict_prints_every_path_with_its_reason(diverged):
    names = [f"file{number}\x1b" for number in range(25)]
    for name in names:
        (diverged.path / name).write_text("view\n")
        (diverged.project / name).write_text("project\n")
    error = diverged.cowfs.json("commit", code=3)["error"]
    assert (error["code"], sorted(error["reasons"])) == ("conflict", sorted(["README.md", *names]))
    _, *listed, hint = diverged.cowfs("commit", "--dry-run", code=3).stderr.splitlines()
    expected = (f"  {path}: {error['reasons'][path]}" for path in error["paths"])
    assert listed == [line.replace("\x1b", r"\x1b") for line in expected]
    assert hint.startswith("hint: ") and "--ours" in hint


@pytest.mark.parametrize("side", ["ours", "theirs"])
def test_commit_prints_what_it_merged_and_settled(diverged, side):
    planned = diverged.cowfs.json("commit", f"--{side}", "--dry-run")
    (settled,) = planned["settled"]
    rest = ["  merged   merges", f"  {side:8} README.md: {settled['reason']}"]
    listed = ["  modified README.md", "  modified merges"]
    for options, verb, changes in (
        (["--dry-run"], "would commit ", listed),
        ([], "committed ", []),
    ):
        first, *lines = diverged.cowfs("commit", f"--{side}", *options).stdout.splitlines()
        assert (first.startswith(verb), lines) == (True, changes + rest)


def test_update_exits_with_1_until_its_conflicts_are_resolved(diverged):
    done = diverged.cowfs("update", code=1)
    first, merged, conflict = done.stdout.splitlines()
    assert (first, merged) == ("merged 1 path, with 1 conflict to resolve", "  merged   merges")
    assert conflict.startswith("  conflict README.md: ")
    assert "cowfs commit" in done.stderr
    assert diverged.cowfs.json("update", code=1)["conflicts"][0]["path"] == "README.md"
    (diverged.path / "README.md").write_text("resolved\n")
    assert diverged.cowfs("update").stdout == "nothing to update\n"


def test_dry_run_commits_nothing_and_a_side_needs_no_conflict(view):
    (view.path / "work").touch()
    assert view.cowfs("commit", "--dry-run").stdout.startswith("would commit ")
    assert view.changes() == {"work": "added"}
    assert view.cowfs.json("update") == {"merged": [], "conflicts": []}
    view.cowfs("commit", "--ours", "--theirs", code=2)
    view.cowfs("commit", "--theirs")
    assert (view.project / "work").exists()
