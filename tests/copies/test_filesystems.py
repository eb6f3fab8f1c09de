"""What the filesystem under a working copy does to its cost and its stamps."""

import mmap
import os
from contextlib import closing

import pytest

import cowfs as api
from tests.support.disks import Disk
from tests.support.layouts import MIB


def free(disk):
    disk.flush()
    space = os.statvfs(disk.path)
    return space.f_bfree * space.f_frsize


@pytest.mark.root
def test_the_copy_and_its_checkpoints_share_blocks_on_xfs(workspace):
    with closing(Disk(workspace.root, "xfs")) as disk:
        project, content = disk.path / "project", os.urandom(MIB) * 32
        project.mkdir()
        (project / "large").write_bytes(content)
        before = free(disk)
        with api.mount(project, mode="copy", state_dir=disk.path / "state") as view:
            with open(view.path / "large", "r+b") as file:
                file.write(b"edit")
            view.checkpoint()
            assert (view.path / "large").read_bytes() == b"edit" + content[4:]
            assert before - free(disk) < 16 * MIB
            view.abort()
            assert (view.path / "large").read_bytes() == content


@pytest.mark.root
@pytest.mark.thorough
def test_an_edit_within_the_tick_of_the_last_is_found(workspace):
    """Small inodes keep whole seconds."""
    with (
        closing(Disk(workspace.root, "ext4-seconds")) as disk,
        api.mount(workspace.project, disk.path / "copy", mode="copy") as view,
    ):
        for text in ("one", "two"):
            (view.path / "file").write_text(text)
            assert not (view.path / "file").stat().st_ctime_ns % 10**9
            assert view.read("file") == text.encode()


def test_writes_through_a_mapping_are_found_though_they_leave_no_stamp(copy):
    with open(copy.path / "text", "r+b") as file, mmap.mmap(file.fileno(), 0) as mapping:
        for word in (b"one", b"two"):
            mapping[:3] = word
            assert copy.read("text")[:3] == word


@pytest.mark.root
def test_on_a_full_disk_nothing_is_lost_and_the_error_names_the_file(workspace, project):
    with closing(Disk(workspace.root)) as disk:
        options = {"mode": "copy", "state_dir": disk.path / "state"}
        with api.mount(project, workspace.root / "copy", **options) as view:
            (view.path / "text").write_bytes(b"x" * 4 * MIB)
            filler = disk.fill()
            with pytest.raises(api.Error, match="change to text: No space"):
                view.commit()
            filler.unlink()
            view.commit()
    assert (project / "text").read_bytes() == b"x" * 4 * MIB
