"""The mount stays true where hard links meet the user's own edits."""

import os

import pytest

from tests.support.snapshot import snapshot


@pytest.mark.parametrize("move", ["mv top/in/file top/moved", "mv top moved"])
def test_a_link_to_a_file_that_the_user_moved_is_not_listed_without_being_there(
    workspace, mount, move
):
    workspace.sh(workspace.project, "mkdir -p top/in links; echo text > top/in/file")
    view = mount()
    workspace.sh(view.path, "ln top/in/file links/link; ls -l links; ls links")
    workspace.sh(workspace.project, move)
    view.cowfs("checkpoint", "--list")
    assert all((view.path / "links" / name).exists() for name in os.listdir(view.path / "links"))


@pytest.mark.parametrize("only", [[], ["one", "two"]], ids=["all", "some"])
def test_names_that_lose_to_one_file_of_the_users_are_links_of_it(workspace, mount, only):
    view = mount()
    workspace.sh(view.path, "echo 1 > one; echo 2 > two; echo 3 > three")
    workspace.sh(workspace.project, "echo theirs > one; ln one two")
    view.cowfs("commit", "--theirs", *only)
    assert snapshot(view.path)["one"].group == ("one", "two")
    workspace.sh(view.path, "echo more >> one")
    assert (view.path / "two").read_text() == "theirs\nmore\n"
