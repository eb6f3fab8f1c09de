"""Options that every command takes, usage errors and exit statuses."""

import json
from pathlib import Path

import pytest

from cowfs import __version__
from cowfs.cli.verbs import RUNNING, SUMMARIES

MANUAL = Path(__file__).parents[2] / "docs/commands.md"


def test_version_is_printed(cowfs):
    assert cowfs("--version").stdout == f"cowfs {__version__}\n"


@pytest.mark.parametrize("verb", SUMMARIES)
def test_every_option_in_the_help_is_in_the_manual(cowfs, verb):
    words = cowfs(verb, "--help").stdout.split()
    options = {word.rstrip(",") for word in words if word.startswith("--") and "]" not in word}
    manual = MANUAL.read_text()
    if verb in (*RUNNING, "mcp"):  # These take the flags of `exec`.
        manual += MANUAL.with_name("running.md").read_text()
    assert f"`{verb}" in manual
    assert [option for option in options if option not in manual] == []


def test_mistyped_verb_gets_a_suggestion(cowfs):
    done = cowfs("comit", code=2)
    assert done.stderr == "error: unknown command 'comit'\nhint: did you mean `cowfs commit`?\n"


@pytest.mark.parametrize(
    "arguments",
    [[], ["nothing"], ["diff", "--nothing"], ["abort", "--all", "--to", "1"], ["log", "-n", "x"]],
)
def test_usage_error_is_one_json_object(cowfs, arguments):
    done = cowfs(*arguments, "--json", code=2)
    assert done.stderr == ""
    error = json.loads(done.stdout)["error"]
    assert (error["code"], error.keys()) == ("usage", {"code", "message", "hint", "paths"})


def test_command_without_a_view_says_how_to_get_one(cowfs, state_dir):
    assert "cowfs mount" in cowfs("status", code=2).stderr
    assert cowfs.json("list") == {"views": []}
    assert not state_dir.exists()


def test_common_options_work_before_and_after_the_verb(workspace, project, cowfs):
    state = ["--state-dir", workspace.root / "elsewhere"]
    outside = workspace.root
    cowfs("-C", "project", "mount", ".", "--name", "log", "../mount", *state, cwd=outside)
    for arguments in (
        [*state, "--view", "log", "--json", "status"],
        ["status", *state, "--view=log", "--json"],
        ["-C", "project", "status", "-C", "src", *state, "--json"],
    ):
        assert json.loads(cowfs(*arguments, cwd=outside).stdout)["name"] == "log"
    cowfs("drop", *state, cwd=outside, env={"COWFS_VIEW": "log"})


def test_mistyped_directory_acts_on_no_view(view, cowfs):
    (view.path / "work").touch()
    assert "not a directory" in cowfs("-C", "srcc", "abort", code=2).stderr
    assert (view.path / "work").exists()
