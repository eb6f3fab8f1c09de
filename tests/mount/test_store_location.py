"""Where the store lies, and what it costs."""

import os
import stat
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import pytest

from bench.meters import io_counters
from tests.support.layouts import KIB, LARGE, MIB
from tests.support.snapshot import Snapshot, assert_same, snapshot
from tests.support.syscalls import opened, patch
from tests.support.upheaval import upheave
from tests.support.view import View
from tests.support.workspace import Workspace


@pytest.fixture(scope="module")
def other_filesystem() -> Iterator[Path]:
    """Of module scope, so that it outlasts the check of each store in it."""
    with tempfile.TemporaryDirectory(dir="/dev/shm") as directory:
        yield Path(directory)


@pytest.fixture
def elsewhere(other_filesystem: Path, workspace: Workspace) -> Path:
    assert other_filesystem.stat().st_dev != workspace.project.stat().st_dev
    directory = Path(tempfile.mkdtemp(dir=other_filesystem))
    workspace.log_places += [directory, directory / "cowfs"]
    return directory


@pytest.fixture
def mount_with_store_inside(
    workspace: Workspace, mount: Callable[..., View], elsewhere: Path
) -> Callable[..., View]:
    env = {name: value for name, value in workspace.env.items() if name != "COWFS_STATE_DIR"}
    cowfs = replace(workspace.cowfs, env=env | {"XDG_STATE_HOME": str(elsewhere)})
    return lambda **options: mount(cowfs=cowfs, **options)


class TestOnAnotherFilesystem:
    @pytest.fixture
    def view(
        self, workspace: Workspace, baseline: Snapshot, mount: Callable[..., View], elsewhere: Path
    ) -> View:
        return mount(cowfs=workspace.cowfs.with_options("--state-dir", elsewhere))

    def test_abort_is_exact(self, view: View, baseline: Snapshot) -> None:
        upheave(view.path)
        assert ".cowfs" not in os.listdir(view.project)
        view.remount()
        view.assert_abort_restores(baseline)

    def test_commit_keeps_every_detail(self, view: View) -> None:
        upheave(view.path)
        view.assert_commit_publishes()

    def test_everything_can_be_removed_and_restored(
        self, workspace: Workspace, view: View, baseline: Snapshot
    ) -> None:
        patch(view.path / "large", MIB, b"edited first")
        workspace.sh(view.path, "rm -rf -- *")
        view.assert_abort_restores(baseline)

    def test_deleted_open_file_stays_usable(self, view: View, baseline: Snapshot) -> None:
        with opened(view.path / "large") as file:
            (view.path / "large").unlink()
            os.write(file, b"ghost")
            assert os.pread(file, 10, 0) == b"ghost" + LARGE[5:10]
        view.assert_abort_restores(baseline)


class TestInsideTheProject:
    @pytest.mark.parametrize("in_place", [False, True])
    def test_view_hides_it_and_abort_is_exact(
        self,
        workspace: Workspace,
        baseline: Snapshot,
        mount_with_store_inside: Callable[..., View],
        in_place: bool,
    ) -> None:
        view = mount_with_store_inside(in_place=in_place)
        assert not os.path.lexists(view.path / ".cowfs")
        assert_same(baseline, snapshot(view.path))
        upheave(view.path)
        workspace.sh(view.path, "find . -mindepth 1 -delete")
        view.cowfs("abort")
        assert_same(baseline, snapshot(view.path))
        view.cowfs("unmount")
        assert stat.S_IMODE((view.project / ".cowfs").stat().st_mode) == 0o700
        view.drop()
        assert_same(baseline, snapshot(view.project))

    def test_view_cannot_overwrite_it(
        self, baseline: Snapshot, mount_with_store_inside: Callable[..., View]
    ) -> None:
        view = mount_with_store_inside()
        with pytest.raises(OSError):
            (view.path / ".cowfs").mkdir()
        with pytest.raises(OSError):
            os.rename(view.path / "empty", view.path / ".cowfs")
        assert_same(baseline, snapshot(view.path))

    def test_git_ignores_it(
        self, workspace: Workspace, project: Path, mount_with_store_inside: Callable[..., View]
    ) -> None:
        workspace.sh(project, "git init -q; git add -A; git commit -qm start")
        view = mount_with_store_inside()
        (view.path / "a").unlink()
        view.cowfs("commit")
        assert (project / ".cowfs").is_dir()
        assert workspace.sh(project, "git status --short") == " D a\n"


def test_editing_or_deleting_a_huge_file_writes_little(
    workspace: Workspace, mount: Callable[..., View]
) -> None:
    """64 MiB show a copy as well as the benchmark's 1 GiB does."""
    for name in ("edited", "deleted"):
        (workspace.project / name).write_bytes(LARGE[:MIB] * 64)
    baseline = snapshot(workspace.project)
    view = mount()
    pid = view.status()["pid"]
    before = io_counters(pid)["wchar"]
    patch(view.path / "edited", 30 * MIB + 1, bytes(4 * KIB))
    (view.path / "deleted").unlink()
    view.cowfs("checkpoint")
    assert 4 * KIB <= io_counters(pid)["wchar"] - before < MIB
    view.assert_abort_restores(baseline)
