"""Publishing, merging and forking by a daemon that permissions bind."""

import stat
from collections.abc import Callable
from pathlib import Path

import pytest

from tests.support.snapshot import snapshot
from tests.support.texts import text
from tests.support.view import View
from tests.support.workspace import Workspace

pytestmark = pytest.mark.unprivileged


def test_read_only_file_is_merged_and_stays_read_only(workspace: Workspace, view: View) -> None:
    workspace.sh(view.path, "sed -i '2c view' text")
    workspace.sh(view.project, "sed -i '18c user' text; chmod 444 text")
    view.cowfs("commit")
    assert (view.project / "text").read_text() == text({2: "view", 18: "user"})
    assert stat.S_IMODE((view.project / "text").stat().st_mode) == 0o444


def test_fork_inherits_and_publishes_locked_entries(
    workspace: Workspace, view: View, mount: Callable[..., View]
) -> None:
    workspace.sh(view.path, "mkdir -p cache/module; echo v | tee shut >cache/module/file")
    workspace.sh(view.path, "chmod -R a-w cache; chmod 0 shut")
    inherited = snapshot(view.path)
    fork = mount(name="fork", source="agent")
    view.drop("--force")
    assert fork.assert_commit_publishes() == inherited
    assert workspace.sh(view.project, "chmod 400 shut; cat shut") == "v\n"


def test_git_commits_of_both_sides_are_united(
    workspace: Workspace, project: Path, mount: Callable[..., View]
) -> None:
    workspace.sh(project, "git init -q; git add -A; git commit -qm start")
    view = mount(name="agent")
    workspace.sh(view.path, "echo view >a; git commit -qam view; git gc -q")
    workspace.sh(project, "echo user >b; git commit -qam user")
    view.cowfs("commit")
    tips = workspace.sh(project, "git fsck --no-dangling; git show -s --format=%s main cowfs/agent")
    assert tips == "user\nview\n"


@pytest.mark.parametrize("verb", ["commit_text", "abort_text"])
def test_a_hunk_of_a_read_only_file_is_settled(workspace, view, verb):
    workspace.sh(view.path, "sed -i -e '2c one' -e '18c two' text; chmod 444 text")
    part, whole = text({2: "one"}), text({2: "one", 18: "two"})
    with view.handle() as handle:
        getattr(handle, verb)("text", part.encode(), expected=whole.encode())
        assert handle.status().pending_changes == 1
    assert ((view.project if verb == "commit_text" else view.path) / "text").read_text() == part
