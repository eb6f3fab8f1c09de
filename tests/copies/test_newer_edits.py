"""The project changes after it was copied. No commit may revert that unasked."""

from contextlib import nullcontext

import pytest

import cowfs as api
from tests.copies.conftest import LINES
from tests.support.snapshot import assert_same, snapshot

FIRST, LAST = "sed -i 's/line 1/ours/' ", "sed -i 's/line 9/theirs/' "
OURS, THEIRS = LINES.replace("line 1", "ours"), LINES.replace("line 9", "theirs")
BOTH = OURS.replace("line 9", "theirs")

# In the copy, in the project, and what the project has after the commit.
MERGES = {
    "other lines": (FIRST + "text", LAST + "text", {"text": BOTH}),
    "other files": (FIRST + "text", LAST + "other", {"text": OURS, "other": THEIRS}),
    "renamed": ("mv text moved", LAST + "text", {"moved": THEIRS, "text": None}),
    "directory renamed": (f"mv src lib; {FIRST}lib/inner", LAST + "src/inner", {"lib/inner": BOTH}),
    "backed up": (f"mv text text~; cp text~ text; {FIRST}text", LAST + "text", {"text": BOTH}),
    "mode only": ("chmod +x text", LAST + "text", {"text": THEIRS}),
    "touched": ("touch text", LAST + "text", {"text": THEIRS}),
    "both deleted": ("rm -r src", "rm -r src", {"src": None}),
    "same directory": (
        "mkdir new; echo a >new/a",
        "mkdir new; echo b >new/b",
        {"new/a": "a\n", "new/b": "b\n"},
    ),
    "binary only touched": ("echo new >binary", "touch binary", {"binary": "new\n"}),
}
CONFLICTS = {
    "same line": (FIRST + "text", "sed -i 's/line 1/theirs/' text", "text"),
    "binary": ("printf '\\0ours' >binary", "printf '\\0theirs' >binary", "binary"),
    "both added": ("echo ours >new", "echo theirs >new", "new"),
    "deleted here": ("rm text", LAST + "text", "text"),
    "deleted there": (FIRST + "text", "rm text", "text"),
    "directory deleted here": ("rm -r src", "echo new >src/new", "src/new"),
    "directory deleted there": (FIRST + "src/inner", "rm -r src", "src/inner"),
    "now a directory": (FIRST + "text", "rm text; mkdir text; echo a >text/a", "text"),
    "now a file": ("echo new >src/new", "rm -r src; echo a >src", "src/new"),
    "symlinks": ("ln -sf other link", "ln -sf binary link", "link"),
    "renamed over": ("cp binary new; cowfs status; mv new text", LAST + "text", "text"),
    "same size and mtime": (
        FIRST + "text",
        "touch -r text ../stamp; printf L | dd of=text conv=notrunc; touch -r ../stamp text",
        "text",
    ),
}


def diverge(workspace, copy, ours, theirs, *, scanned_first):
    for step in ours.split("cowfs status;"):
        copy.status()
        workspace.sh(copy.path, step)
    if scanned_first:
        copy.status()
    workspace.sh(copy.project, theirs)


either_order = pytest.mark.parametrize(
    "scanned_first", [False, pytest.param(True, marks=pytest.mark.long)]
)


@either_order
@pytest.mark.parametrize("case", MERGES)
def test_commit_keeps_both_sides(workspace, copy, case, scanned_first):
    ours, theirs, expected = MERGES[case]
    diverge(workspace, copy, ours, theirs, scanned_first=scanned_first)
    copy.commit()
    files = {name: copy.project / name for name in expected}
    assert {n: f.read_text() if f.exists() else None for n, f in files.items()} == expected
    assert_same(snapshot(copy.project), snapshot(copy.path))
    assert (copy.diff().changes, copy.check()) == ([], [])


@either_order
@pytest.mark.parametrize("case", CONFLICTS)
def test_conflict_changes_neither_side_and_abort_takes_the_projects(
    workspace, copy, case, scanned_first
):
    ours, theirs, path = CONFLICTS[case]
    diverge(workspace, copy, ours, theirs, scanned_first=scanned_first)
    before = snapshot(copy.project), snapshot(copy.path)
    with pytest.raises(api.ConflictError) as refusal:
        copy.commit()
    assert path in refusal.value.paths
    assert (snapshot(copy.project), snapshot(copy.path)) == before
    copy.abort()
    assert_same(before[0], snapshot(copy.path))


def test_a_large_file_rewritten_in_the_project_is_a_conflict_and_ours_is_whole(project, make_copy):
    (project / "large").write_bytes(b"o" * (2 << 20))
    copy = make_copy()
    with open(copy.path / "large", "r+b") as file:
        file.write(b"ours")
    (project / "large").write_bytes(b"t" * (2 << 20))
    with pytest.raises(api.ConflictError):
        copy.commit()
    copy.commit(ours=True)
    assert (project / "large").read_bytes() == b"ours".ljust(2 << 20, b"o")


def test_only_verbs_that_settle_or_update_bring_the_projects_edits(workspace, copy):
    workspace.sh(copy.project, LAST + "text; rm other; echo new >src/new")
    before = snapshot(copy.path, exclude=["written"])
    assert copy.status().pending_changes == 0
    copy.checkpoint()
    copy.commit(dry_run=True)
    assert_same(before, snapshot(copy.path))
    copy.write("written", b"by the API")
    assert_same(before, snapshot(copy.path, exclude=["written"]), times=False)
    copy.update()
    assert_same(snapshot(copy.project), snapshot(copy.path, exclude=["written"]), times=False)


def test_update_leaves_markers_to_resolve_in_the_copy(workspace, copy):
    diverge(workspace, copy, *CONFLICTS["same line"][:2], scanned_first=False)
    assert [conflict.path for conflict in copy.update().conflicts] == ["text"]
    assert "<<<<<<<" in (copy.path / "text").read_text()
    with pytest.raises(api.ConflictError):
        copy.commit()
    (copy.path / "text").write_text(OURS)
    copy.commit()
    assert (copy.project / "text").read_text() == OURS


def test_a_partial_commit_merges_and_leaves_the_rest_pending(workspace, copy):
    diverge(workspace, copy, FIRST + "text other", LAST + "text other", scanned_first=False)
    assert copy.commit(paths=["text"]).merged == ["text"]
    assert [(copy.path / name).read_text() for name in ("text", "other")] == [BOTH, OURS]
    assert [change.path for change in copy.diff().changes] == ["other"]
    copy.commit()
    assert (copy.project / "other").read_text() == BOTH


def test_a_save_from_before_an_update_does_not_revert_what_that_brought(workspace, copy):
    workspace.sh(copy.project, LAST + "text other")
    copy.update()
    (copy.path / "text").write_text(OURS)
    (copy.path / "other").write_text(BOTH)
    with pytest.raises(api.ConflictError) as refusal:
        copy.commit()
    assert list(refusal.value.paths) == ["text"]


def test_work_that_was_aborted_can_be_done_again(copy):
    for settle in (copy.abort, copy.commit):
        (copy.path / "text").write_text(OURS)
        settle()
    assert (copy.project / "text").read_text() == OURS


def test_the_file_tools_begin_from_what_the_copy_has(workspace, copy):
    workspace.sh(copy.project, LAST + "text")
    assert copy.read("text") == LINES.encode()
    copy.write("text", OURS.encode())
    assert (copy.path / "text").read_text() == OURS
    copy.commit()
    assert (copy.project / "text").read_text() == BOTH


SAVES = {
    "by a tool": lambda copy, text: copy.write("text", text.encode()),
    "by a program": lambda copy, text: (copy.path / "text").write_text(text),
}


@pytest.mark.parametrize("line", ["line 1", "line 8"])
@pytest.mark.parametrize("verb", ["update", "commit", "abort"])
@pytest.mark.parametrize("save", SAVES)
def test_an_old_buffer_conflicts_whichever_verb_brought_the_edit(workspace, copy, save, verb, line):
    buffer = LINES.replace("line 5", "earlier")
    SAVES[save](copy, buffer)
    copy.status()
    workspace.sh(copy.project, LAST + "text")
    getattr(copy, verb)()
    assert "theirs" in (copy.path / "text").read_text()
    SAVES[save](copy, buffer.replace(line, "ours"))
    with pytest.raises(api.ConflictError):
        copy.commit()


AFTER_AN_INSERTION = {
    "touched, then stale": (
        "touch text; cowfs checkpoint; cp ../old text; " + FIRST + "text",
        True,
    ),
    "stale, with an insertion too": ("sed '5a mine' ../old >text", True),
    "cut off on purpose, which looks the same": ("sed -i '6,$d' text", True),
    "its neighbour removed": ("sed -i '/line 6/d' text", False),
    "reworded": ("sed -i 's/import socket/import sockets/' text", False),
}


@pytest.mark.parametrize("case", AFTER_AN_INSERTION)
def test_only_a_save_that_lacks_an_inserted_line_conflicts(workspace, copy, case):
    script, conflicts = AFTER_AN_INSERTION[case]
    workspace.sh(copy.project, "cp text ../old; sed -i '5a import socket' text")
    copy.update()
    for step in script.split("cowfs checkpoint;"):
        workspace.sh(copy.path, step)
        copy.checkpoint()
    with pytest.raises(api.ConflictError) if conflicts else nullcontext():
        copy.commit()
    assert "import socket" in (copy.project / "text").read_text()


@pytest.mark.parametrize("line", ["line 8", "theirs"])
def test_an_edit_of_what_an_update_brought_is_no_conflict(workspace, copy, line):
    workspace.sh(copy.project, LAST + "text")
    copy.update()
    (copy.path / "text").write_text(edited := THEIRS.replace(line, "ours"))
    copy.commit()
    assert (copy.project / "text").read_text() == edited


@pytest.fixture
def repository(workspace, project, make_copy):
    workspace.sh(project, "git init -q; git add -A; git commit -qm first")
    return make_copy()


@pytest.mark.parametrize("packing", ["", "git gc -q"])
def test_git_commits_on_both_sides_are_both_kept(workspace, repository, packing):
    copy = repository
    workspace.sh(copy.project, f"{LAST}other; git commit -qam theirs; {packing}")
    workspace.sh(copy.path, f"{FIRST}text; git commit -qam ours")
    copy.commit()
    for side in (copy.project, copy.path):
        said = workspace.sh(
            side, "git fsck; git log --format=%s main; git log -1 --format=%s cowfs/copy"
        )
        assert said.split()[-3:] == ["theirs", "first", "ours"]


def test_a_git_commit_in_the_copy_alone_moves_the_projects_branch(workspace, repository):
    workspace.sh(repository.path, f"{FIRST}text; git commit -qam ours")
    workspace.sh(repository.project, "touch other; git status")
    repository.commit()
    said = workspace.sh(repository.project, "git status --short; git log --format=%s --all")
    assert said.split() == ["ours", "first"]


@pytest.mark.parametrize("scanned_first", [False, True])
def test_a_refreshed_index_gives_way_to_the_projects_commit(workspace, repository, scanned_first):
    theirs = f"{LAST}other; git commit -qam theirs"
    diverge(workspace, repository, "git status", theirs, scanned_first=scanned_first)
    assert repository.diff().changes == []
    repository.update()
    said = workspace.sh(repository.path, "git status --short; git log --format=%s")
    assert said.split() == ["theirs", "first"]


def test_a_new_link_to_a_binary_file_that_the_project_changed_has_its_content(workspace, copy):
    diverge(workspace, copy, "ln binary twin", "echo theirs >binary", scanned_first=False)
    with pytest.raises(api.ConflictError):
        copy.commit()
    copy.commit(ours=True)
    assert [(copy.project / name).read_bytes() for name in ("binary", "twin")] == [b"\0old"] * 2


@pytest.mark.parametrize("removed, kept", [("binary", "twin"), ("twin", "binary")])
def test_the_other_name_of_a_binary_file_that_the_project_changed_keeps_its_content(
    workspace, make_copy, removed, kept
):
    workspace.sh(workspace.project, "ln binary twin")
    copy = make_copy()
    diverge(workspace, copy, "chmod +x binary", "echo theirs >binary", scanned_first=True)
    (copy.path / removed).unlink()
    with pytest.raises(api.ConflictError):
        copy.commit()
    assert (copy.path / kept).read_bytes() == b"\0old"
    assert (copy.project / kept).read_bytes() == b"theirs\n"
    copy.commit(ours=True)
    assert (copy.project / kept).read_bytes() == b"\0old"
