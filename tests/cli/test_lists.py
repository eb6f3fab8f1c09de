"""The paths that verbs take, and those that they list."""

import io
import json

import pytest

from cowfs import Change
from cowfs.cli import render
from cowfs.cli.console import Stream


def test_each_git_directory_is_one_line_after_the_users_files():
    listed = [
        Change(".git/hooks/x", "added", "file", sensitive="a git hook"),
        Change(".git/index", "modified", "file"),
        Change(".git/objects/ab", "added", "directory"),
        Change(".git/taken", "renamed", "file", "mine"),
        Change(".gitignore", "added", "file"),
        Change("new/.git", "added", "directory"),
        Change("sub/.git/index", "modified", "file"),
        Change("z", "deleted", "file"),
    ]
    text = io.StringIO()
    render.some_changes(Stream(text), listed, everything=False)
    assert text.getvalue().splitlines() == [
        "  added    .git/hooks/x",
        "  renamed  mine -> .git/taken",
        "  added    .gitignore",
        "  added    new/.git/",
        "  deleted  z",
        "  modified .git/  2 changes",
        "  modified sub/.git/  1 change",
    ]


@pytest.mark.modes("private")
def test_a_wrong_path_argument_exits_with_2(view):
    for verb, path in (("commit", "../foo"), ("abort", ""), ("diff", "/"), ("log", "..")):
        done = view.cowfs(verb, path, "--json", code=2)
        assert json.loads(done.stdout)["error"]["code"] == "path"
