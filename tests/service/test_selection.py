"""Which view a directory and a name pick."""

import os

import pytest

from cowfs import UnknownViewError
from cowfs.service.locations import working_directory
from cowfs.service.registry import Record, Registry
from cowfs.service.selection import select


@pytest.fixture
def registry(tmp_path):
    registry = Registry(tmp_path / "state")
    for project, name in [("/a", "default"), ("/b", "default"), ("/b", "second"), ("/ab", "own")]:
        slot = registry.slot(project, name)
        os.makedirs(slot.directory)
        slot.save(
            Record(
                name=name,
                project=project,
                project_inode=1,
                store="/store",
                mountpoint=f"/mnt{project}/{name}",
                requested_mode="auto",
                mode="through",
                durability="fast",
                provider="native",
                state="mounted",
            )
        )
    return registry


@pytest.mark.parametrize(
    ("directory", "name", "expected"),
    [
        ("/a", None, "/mnt/a/default"),
        ("/a/deep/inside", None, "/mnt/a/default"),
        ("/ab", None, "/mnt/ab/own"),
        ("/mnt/b/second/sub", None, "/mnt/b/second"),
        ("/b", "default", "/mnt/b/default"),
        ("/mnt/b/second", "default", "/mnt/b/default"),
        ("/elsewhere", "own", "/mnt/ab/own"),
        (None, "own", "/mnt/ab/own"),
    ],
)
def test_directory_and_name_pick_a_view(registry, directory, name, expected):
    assert select(registry, directory, name).record.mountpoint == expected


@pytest.mark.parametrize(
    ("directory", "name", "message"),
    [
        ("/b", None, r"default \(of /b\), second \(of /b\)"),
        ("/elsewhere", "default", "2 views match"),
        ("/elsewhere", None, "no view covers /elsewhere"),
        ("/a", "own", "no view named own"),
    ],
)
def test_no_guess_is_made(registry, directory, name, message):
    with pytest.raises(UnknownViewError, match=message):
        select(registry, directory, name)


def test_deleted_directory_is_still_known_despite_a_stale_pwd(tmp_path, monkeypatch):
    gone = tmp_path / "gone"
    gone.mkdir()
    monkeypatch.chdir(gone)
    monkeypatch.setenv("PWD", str(tmp_path))
    gone.rmdir()
    assert working_directory() == str(gone)
