"""A view with a daemon. On macOS these need macFUSE."""

import os
import signal
import subprocess
from contextlib import closing

import pytest

import cowfs
from cowfs.service.system import channel, mounts, processes


@pytest.fixture
def project(home):
    (home / "project").mkdir()
    (home / "project/file").write_text("old\n")
    yield home / "project"
    for path in mounts.mountpoints():
        if path.startswith(f"{home}/"):
            mounts.clear(path)


def test_a_busy_mount_stays_and_a_dead_one_is_recovered(project):
    view = cowfs.mount(project, mode="through")
    (view.path / "file").write_text("new\n")
    assert mounts.find(str(view.path)) and not mounts.is_dead(str(view.path))
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, cwd=view.path) as occupant:
        assert processes.occupants(str(view.path)) == {occupant.pid: "cat"}
        with pytest.raises(cowfs.BusyError):
            view.unmount()
    with closing(processes.ending(daemon := view.status().pid)) as end:
        os.kill(daemon, signal.SIGKILL)
        assert channel.wait(end, 30_000)
    view.abort()
    assert (project / "file").read_text() == (view.path / "file").read_text() == "old\n"
    view.unmount()
    assert mounts.find(str(view.path)) is None


def test_a_private_view_in_place_commits_to_the_project_below_it(project):
    with cowfs.mount(project, mode="private", in_place=True) as view:
        view.exec(["sh", "-ec", "echo new >>file; ln file twin; mkfifo fifo"])
        view.commit()
    assert mounts.find(str(project)) is None
    assert (project / "twin").read_text() == "old\nnew\n"
    assert (project / "twin").samefile(project / "file") and (project / "fifo").is_fifo()
