"""A mounted view on a disk that something else has filled."""

import pytest

import cowfs
from tests.support.disks import Disk
from tests.support.snapshot import assert_same, snapshot

pytestmark = pytest.mark.root


@pytest.fixture
def disk(tmp_path):
    disk = Disk(tmp_path, megabytes=32)
    yield disk
    disk.close()


@pytest.mark.parametrize(("durability", "state"), [("strict", "mounted"), ("fast", "unmounted")])
def test_status_diff_and_abort_work_on_a_full_disk(disk, workspace, mode, durability, state):
    (project := disk.path / "project").mkdir()
    for index in range(300):
        (project / str(index)).write_text("old\n" * 500)
    baseline, path = snapshot(project), workspace.root / "mount"
    options = {"mode": mode, "durability": durability, "state_dir": disk.path / "state"}
    with cowfs.mount(project, path, **options) as view:
        view.checkpoint("start")
        for index in range(299):
            (path / str(index)).write_text("new\n")
        if state == "unmounted":
            view.unmount()
        disk.fill()
        if state == "mounted":
            with pytest.raises(OSError, match="No space"), open(path / "299", "r+b", 0) as file:
                for _ in range(100):
                    file.write(bytes(10_000))
                    disk.fill()
        assert view.status().pending_changes >= 299
        assert view.diff().patch().count("+new") == 299
        view.abort(to="start")
        assert view.status().pending_changes == 0
        assert view.gc(everything=True).undoable == 0
        assert_same(baseline, snapshot(path if state == "mounted" else project))
