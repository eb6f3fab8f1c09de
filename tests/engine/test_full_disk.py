"""On a loop image that the view has filled."""

import errno
import os
import subprocess

import pytest

from cowfs.review.through import ThroughWorkspace
from tests.engine.acts import PID, OnEngine, outcome, populate
from tests.support.snapshot import assert_same, snapshot

pytestmark = pytest.mark.root


@pytest.fixture
def disk(tmp_path):
    image, top = tmp_path / "image", tmp_path / "disk"
    top.mkdir()
    subprocess.run(["mkfs.ext4", "-q", "-m0", "-b4096", image, "32M"], check=True)
    subprocess.run(["mount", "-o", "loop", image, top], check=True)
    yield top
    subprocess.run(["umount", "-l", top], check=True)


@pytest.mark.parametrize("reopen", [False, True], ids=["open", "reopened"])
def test_status_diff_and_abort_work_on_a_full_disk(disk, reopen):
    project, store = disk / "project", str(disk / "store")
    populate(project)
    (project / "big").write_bytes(os.urandom(6 << 20))
    baseline = snapshot(project)
    view = ThroughWorkspace(str(project), store, create=True)
    do = OnEngine(view)
    do("truncate", "big", 0)
    for index in range(600):
        do("create", f"small-{index}")
    do("create", "filler")
    for size in (1 << 20, 1024):
        while not (
            code := outcome(
                do, ("write", "filler", (project / "filler").stat().st_size, bytes(size))
            )
        ):
            pass
        assert code == errno.ENOSPC
    if reopen:
        view.close()
        view = ThroughWorkspace(str(project), store)
    assert view.summary().pending_changes == len(view.diff()) == 602
    view.abort(pid=PID)
    view.close()
    assert_same(baseline, snapshot(project))
