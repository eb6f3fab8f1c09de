"""A commit that fails midway leaves the project as it was, and the changes pending."""

import errno
import json
import os
import shlex
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import pytest

from tests.support import layouts
from tests.support.layouts import KIB, LARGE, MIB
from tests.support.snapshot import assert_same, snapshot
from tests.support.syscalls import fails_with, opened, patch
from tests.support.unprivileged import CHECKOUT
from tests.support.upheaval import upheave
from tests.support.workspace import Workspace

pytestmark = pytest.mark.root


@pytest.fixture
def on_small_disk(tmp_path: Path) -> Iterator[Workspace]:
    image, disk = tmp_path / "image", tmp_path / "disk"
    disk.mkdir()
    subprocess.run(["mkfs.ext4", "-q", "-m0", "-b4096", image, "96M"], check=True)
    subprocess.run(["mount", "-o", "loop", image, disk], check=True)
    try:
        workspace = Workspace(disk, "private")
        yield workspace
        workspace.close()
    finally:
        subprocess.run(["umount", "-l", disk], check=True)


def fill(path: Path) -> None:
    with opened(path, os.O_WRONLY | os.O_CREAT) as file:
        for size in (MIB, 4 * KIB):
            with fails_with(errno.ENOSPC):
                while True:
                    os.write(file, bytes(size))
            os.fsync(file)


@pytest.mark.parametrize("store", ["on-that-disk", "elsewhere"])
def test_commit_on_a_full_disk_publishes_nothing_and_can_be_repeated(
    on_small_disk: Workspace, tmp_path: Path, store: str
) -> None:
    workspace, runner = on_small_disk, on_small_disk.cowfs
    if store == "elsewhere":
        runner = runner.with_options("--state-dir", tmp_path / "state")
        workspace.log_places.append(tmp_path / "state")
    layouts.assorted(workspace.project)
    (workspace.project / "z-growing").write_bytes(LARGE)
    baseline = snapshot(workspace.project)
    view = workspace.mount(cowfs=runner)
    upheave(view.path)
    # No rename can publish an append, and this one outgrows any reserve.
    patch(view.path / "z-growing", len(LARGE), LARGE * 8)
    changed = snapshot(view.path)
    fill(workspace.root / "filler")
    assert "space" in view.cowfs.json("commit", code=1)["error"]["message"].lower()
    view.assert_shows(changed, over=baseline)
    (workspace.root / "filler").unlink()
    view.remount()
    assert view.assert_commit_publishes() == changed


def test_commit_that_permissions_forbid_publishes_nothing_and_can_be_repeated(
    workspace: Workspace, project: Path
) -> None:
    """Only root can take a directory away from its user, so root drives this ordinary user."""

    def as_nobody(script: str) -> str:
        become = [sys.executable, "-m", "tests.support.unprivileged", str(workspace.root)]
        mounted = f"""
            cowfs() {{ {shlex.quote(sys.executable)} -m cowfs -C "$HOME/project" "$@"; }}
            cowfs mount --mode private "$HOME/project" "$HOME/mount" >/dev/null
            (cd "$HOME/mount"; {script})
            cowfs check >/dev/null; cowfs unmount >/dev/null
        """
        command = ["unshare", "--mount", *become, "sh", "-ec", mounted]
        return workspace.sh(CHECKOUT, shlex.join(command))

    changes = "echo view >a; rm b; mv dir moved; mkdir new; echo view >other/new; echo view >text"
    workspace.sh(workspace.root, f"cp -a project plain; (cd plain; {changes}); chown -hR nobody: .")
    as_nobody(changes)
    workspace.sh(project, "chown root other")
    before = snapshot(project)
    error = json.loads(as_nobody("cowfs commit --json || test $? = 1"))["error"]
    assert "other" in " ".join([error["message"], *error["paths"]])
    assert_same(before, snapshot(project))
    workspace.sh(project, "chown nobody other")
    as_nobody("cowfs commit")
    assert_same(snapshot(workspace.root / "plain"), snapshot(project), times=False)
