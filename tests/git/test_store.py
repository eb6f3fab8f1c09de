"""The shadow repository when it is damaged, crowded or out of space."""

import os
import zlib

import pytest

import cowfs
from cowfs.errors import DamagedStoreError
from cowfs.store import shadow
from tests.git.conftest import Opened
from tests.support.disks import Disk
from tests.support.snapshot import assert_same, snapshot


def spoil(view, content):
    packed = zlib.compress(content, 1)
    (pack,) = (each for each in view.shadow.rglob("*.pack") if packed in each.read_bytes())
    pack.write_bytes(pack.read_bytes().replace(packed, packed[:5] + b"\xff" + packed[6:]))


def test_a_damaged_blob_is_named_and_never_restored(opened, project):
    spoil(opened, b"dir/sub/d")
    (project / "dir/sub/d").write_text("edited")
    (project / "a").write_text("edited")
    changed = snapshot(project)
    assert [problem.path for problem in opened.check()] == ["dir/sub/d"]
    with pytest.raises(DamagedStoreError) as raised:
        opened.abort()
    assert raised.value.paths == ["dir/sub/d"]
    assert_same(changed, snapshot(project))
    opened.abort(paths=["a"])
    assert opened.changes() == {"dir/sub/d": "modified"}


def test_a_file_whose_saved_copy_is_damaged_is_not_displaced(opened, project):
    (project / "new").write_text("the only good copy")
    opened.checkpoint()
    spoil(opened, b"the only good copy")
    with pytest.raises(DamagedStoreError):
        opened.abort()
    assert (project / "new").read_text() == "the only good copy"


def test_many_packs_are_merged_and_every_checkpoint_stays(opened, project, monkeypatch):
    monkeypatch.setattr(shadow, "_MOST_PACKS", 4)
    for number in range(9):
        (project / "a").write_text(str(number))
        opened.checkpoint(f"c{number}")
    assert len(list(opened.shadow.rglob("*.pack"))) <= 5
    assert opened.check() == []
    opened.abort(to="c0")
    assert (project / "a").read_text() == "0"


def test_gc_leaves_no_trace_of_what_can_no_longer_come_back(opened, project):
    (project / "secret").write_bytes(secret := b"a password")
    opened.checkpoint()
    (project / "secret").unlink()
    opened.commit()

    def is_stored():
        packs = opened.shadow.rglob("*.pack")
        return any(zlib.compress(secret, 1) in pack.read_bytes() for pack in packs)

    assert (opened.gc().undoable, is_stored()) == (1, True)
    assert (opened.gc(everything=True).undoable, is_stored()) == (0, False)
    assert opened.check() == []


def test_the_quota_refuses_a_checkpoint_but_no_abort(workspace, project, baseline):
    workspace.cowfs("mount", "--mode", "git", env={"COWFS_QUOTA": "1M"})
    (project / "big").write_bytes(os.urandom(2 << 20))
    assert "quota" in workspace.cowfs("checkpoint", code=1).stderr
    workspace.cowfs("abort")
    assert_same(baseline, snapshot(project))


@pytest.mark.root
@pytest.mark.thorough
def test_on_a_full_disk_diff_works_and_an_abort_that_cannot_save_changes_nothing(tmp_path):
    disk = Disk(tmp_path, megabytes=32)
    try:
        (project := disk.path / "project").mkdir()
        (project / "a").write_text("old")
        baseline, view = snapshot(project), Opened(project, disk.path / "store")
        (project / "a").write_bytes(os.urandom(1 << 20))
        changed, filler = snapshot(project), disk.fill()
        assert (view.changes(), view.summary().pending_changes) == ({"a": "modified"}, 1)
        with pytest.raises(cowfs.Error, match="no space"):
            view.abort()
        assert_same(changed, snapshot(project))
        filler.unlink()
        view.abort()
        assert_same(baseline, snapshot(project))
    finally:
        disk.close()


@pytest.mark.root
@pytest.mark.thorough
def test_another_filesystem_in_the_project_is_left_alone(opened, project):
    (project / "fresh").mkdir()
    (project / "fresh/file").touch()
    os.rename(project / "empty", project / "fresh/place")
    disk = Disk(project / "fresh/place", megabytes=8)
    try:
        (disk.path / "theirs").write_text("not the project's")
        assert opened.abort().kept == ["fresh/place/disk"]
        assert (disk.path / "theirs").exists()
        assert not (project / "fresh/file").exists()
    finally:
        disk.close()
