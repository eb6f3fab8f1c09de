"""Each command is a process of its own, on a view in copy mode."""

import json
import os
import sys
from pathlib import Path

import pytest

from tests.windows.others import SHARE_READ, holding, set_attributes
from tests.windows.trees import HIDDEN, READ_ONLY, snapshot


@pytest.fixture
def view(cli):
    return Path(cli("mount", "--mode", "copy").removesuffix("\n"))


def test_work_is_shown_rewound_committed_and_undone(cli, project, view):
    before = snapshot(project)
    (view / "src/app.py").write_bytes("älter\r\n".encode())
    cli("checkpoint", "edited")
    (view / "Readme.md").rename(view / "between")
    (view / "between").rename(view / "README.md")
    (view / "sealed").write_text("sealed")
    set_attributes(view / "sealed", HIDDEN | READ_ONLY)
    worked = snapshot(view)
    assert "--- a/src/app.py\n+++ b/src/app.py\n@@ -1 +1 @@\n-app\n+älter\r\n" in cli("diff")
    assert json.loads(cli("status", "--json", cwd=view / "src"))["pending_changes"] >= 3
    cli("abort", "--to", "edited")
    assert sorted(os.listdir(view)) == ["Readme.md", "src"]
    cli("undo")
    assert (snapshot(view), snapshot(project)) == (worked, before)
    cli("commit")
    assert snapshot(project) == worked
    cli("undo")
    assert snapshot(project) == before
    cli("abort", "--all")
    assert snapshot(view) == before
    cli("drop")
    assert (view.exists(), json.loads(cli("list", "--json"))["views"]) == (False, [])


def test_a_path_is_taken_as_windows_spells_it(cli, project, view):
    (view / "src/app.py").write_bytes(b"edited\n")
    (view / "src/new.py").write_bytes(b"new\n")
    (view / "Readme.md").unlink()
    cli("commit", r".\src\app.py", str(view / "src/new.py").replace("C:", "c:"))
    assert sorted(snapshot(project)) == ["Readme.md", "src", "src/app.py", "src/new.py"]
    assert (project / "src/app.py").read_bytes() == b"edited\n"


def test_a_file_in_use_is_named_and_nothing_is_lost(cli, project, view):
    (view / "src/app.py").write_bytes(b"edited\n")
    (view / "Readme.md").unlink()
    before, worked = snapshot(project), snapshot(view)
    with holding(project / "src/app.py", SHARE_READ):
        assert "another program has app.py open" in cli("commit", status=1)
    assert (snapshot(project), snapshot(view)) == (before, worked)
    with holding(view / "src/app.py", 0):
        assert "another program has app.py open" in cli("abort", status=1)
    cli("status")  # It finishes the abort in the working copy.
    assert (snapshot(project), snapshot(view)) == (before, before)
    cli("undo")
    cli("commit")
    assert snapshot(project) == worked


def test_exec_passes_on_streams_and_status_and_its_changes_are_pending(cli, project, view):
    script = "import sys; open('made', 'w'); print(input().upper(), end=''); sys.exit(7)"
    assert cli("exec", "--", sys.executable, "-c", script, input=b"said\n", status=7) == "SAID"
    assert "made" in cli("diff", "--stat")
    assert not (project / "made").exists()


def test_run_commits_what_its_command_did(cli, project):
    cli("run", "--commit", "--mode", "copy", "--", "cmd", "/c", "echo made>made")
    assert (project / "made").read_bytes() == b"made\r\n"
    assert json.loads(cli("list", "--json"))["views"] == []


def test_the_demo_runs_to_its_end(cli):
    output = cli("demo")
    assert "-The only copy of these notes.\n" in output
    assert "Says hello." in output.rpartition("$ type")[2]
