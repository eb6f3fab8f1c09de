"""Strict views and quotas on a real mount."""

import errno
import os
import subprocess
import threading

import pytest

from tests.support.snapshot import snapshot
from tests.support.waiting import comes_true


def test_a_view_keeps_its_durability_and_its_forks_inherit_it(workspace, project):
    workspace.mode = "private"
    view = workspace.mount("--strict", "--group-commit-ms", "3", name="one")
    view.mount_options = ("--name", "one")
    view.remount()
    fork = workspace.mount(name="two", source="one")
    for status in (view.status(), fork.status()):
        assert (status["durability"], status["group_commit_ms"]) == ("strict", 3)
        assert status["rollback_guarantee"].endswith("or a power cut")
    assert "cannot become fast" in view.cowfs("mount", "--fast", code=2).stderr


def test_a_fast_view_does_not_pass_for_a_strict_one(view):
    assert "cannot become strict" in view.cowfs("mount", "--strict", code=2).stderr
    view.cowfs("mount", env={"COWFS_DURABILITY": "strict"}, code=2)


def test_waiting_mutations_share_barriers(workspace, project, mode):
    writers = 12
    for index in range(writers):
        (project / f"d{index}").mkdir()
        (project / f"d{index}/file").write_text("old")
    workspace.mode, baseline = mode, snapshot(project)
    view = workspace.mount("--strict", "--group-commit-ms", "400")
    together = threading.Barrier(writers)

    def write(index):
        with open(view.path / f"d{index}/file", "r+b", buffering=0) as file:
            together.wait()
            file.write(b"new")
            os.fsync(file.fileno())

    before = view.status()["barriers"]
    threads = [threading.Thread(target=write, args=[index]) for index in range(writers)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert 0 < view.status()["barriers"] - before <= writers // 2
    assert view.changes() == {f"d{index}/file": "modified" for index in range(writers)}
    view.assert_abort_restores(baseline)


@pytest.mark.modes("through")
def test_the_quota_refuses_before_the_project_changes(workspace, project, mode):
    for name in ("a", "b"):
        (project / name).write_bytes(os.urandom(3 << 20))
    baseline = snapshot(project)
    view = workspace.mount("--quota", "4M")
    os.truncate(view.path / "a", 0)
    changed = snapshot(project)
    for attempt in (lambda path: os.truncate(path, 0), os.unlink):
        with pytest.raises(OSError, match="No space"):
            attempt(view.path / "b")
    assert snapshot(project) == changed
    (view.path / "new").write_bytes(bytes(8 << 20))  # That takes nothing of the store.
    view.assert_abort_restores(baseline)
    os.unlink(view.path / "b")


def test_the_bytes_of_a_refused_write_do_not_stay_in_the_kernels_cache(workspace, project, mode):
    workspace.mode, content = mode, os.urandom(20_000)
    (project / "file").write_bytes(content)
    view = workspace.mount("--quota", "1")
    assert (view.path / "file").read_bytes() == content
    with pytest.raises(OSError, match="No space"), open(view.path / "file", "r+b", 0) as file:
        file.write(bytes(10_000))
    assert comes_true(lambda: (view.path / "file").read_bytes() == content)


@pytest.mark.modes("private")
def test_the_quota_bounds_a_private_views_writes(workspace, project, mode):
    workspace.mode = mode
    view = workspace.mount("--quota", "4M")
    with open(view.path / "new", "wb", buffering=0) as file:
        with pytest.raises(OSError, match="No space") as caught:
            file.writelines(bytes(64 << 10) for _ in range(1000))
        assert caught.value.errno == errno.ENOSPC
        assert 3 << 20 < file.tell() <= 4 << 20
        os.pwrite(file.fileno(), b"overwriting takes no space", 0)
    view.cowfs("commit")
    subprocess.run(["cp", view.path / "small", view.path / "copy"], check=True)
    assert view.status()["quota"] == 4 << 20
