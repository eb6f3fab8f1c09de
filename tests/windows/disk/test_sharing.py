"""Files that another program has open."""

import _winapi
import errno
import os
from contextlib import ExitStack

import pytest

from cowfs.disk import data, entries, flushing
from tests.windows.others import (
    DELETE_ON_CLOSE,
    SHARE_DELETE,
    SHARE_READ,
    SHARE_WRITE,
    failing_with,
    holding,
)

ACTS = {
    "write": lambda root: entries.close(entries.open_entry(root, b"file", entries.WRITE)),
    "unlink": lambda root: entries.unlink(root, b"file"),
    "rename": lambda root: entries.rename(root, b"file", root, b"new"),
    "replace": lambda root: entries.rename(root, b"other", root, b"file"),
}


@pytest.fixture
def file(tmp_path):
    (tmp_path / "other").write_text("other")
    (tmp_path / "file").write_text("file")
    return tmp_path / "file"


@pytest.mark.parametrize("act", ACTS)
def test_a_file_in_use_is_named_and_left_as_it_is(root, file, keep, impatient, act):
    fd = keep(entries.open_entry(root, b"file", entries.READ))
    with holding(file, SHARE_READ), failing_with(errno.EBUSY) as caught:
        ACTS[act](root)
    assert caught.value.strerror == "another program has file open"
    assert {each.name: each.read_text() for each in file.parent.iterdir()} == {
        "file": "file",
        "other": "other",
    }
    assert data.read(fd, 0, 9) == b"file"


@pytest.mark.parametrize("act", ACTS)
def test_a_program_that_soon_lets_go_is_waited_for(root, file, monkeypatch, act):
    with ExitStack() as held:
        held.enter_context(holding(file, SHARE_READ))
        waits = []
        monkeypatch.setattr("time.sleep", lambda _: waits.append(held.close()))
        ACTS[act](root)
    assert len(waits) == 1


def test_a_file_that_is_open_without_sharing_still_has_a_status(root, file):
    with holding(file, 0):
        assert entries.status(root, b"file").st_size == 4
        flushing.flush_filesystem(root)


def test_a_deleted_file_that_somebody_still_reads_frees_its_name(root, file):
    with holding(file, SHARE_READ | SHARE_WRITE | SHARE_DELETE):
        entries.unlink(root, b"file")
        assert entries.names(root) == [b"other"]
        entries.close(entries.create(root, b"file", 0o644))
    assert file.read_text() == ""


def test_our_descriptor_keeps_nobody_from_deleting_on_close(root, file):
    fd = entries.open_entry(root, b"file", entries.WRITE)
    with holding(file, SHARE_READ | SHARE_WRITE | SHARE_DELETE, DELETE_ON_CLOSE):
        pass
    assert data.read(fd, 0, 9) == b"file"
    entries.close(fd)
    assert os.listdir(file.parent) == ["other"]


def test_a_writer_is_noticed(root, file, keep):
    fd = keep(entries.open_entry(root, b"file", entries.READ))
    assert not data.has_writers(fd)
    with holding(file, SHARE_READ | SHARE_WRITE, access=_winapi.GENERIC_WRITE):
        assert data.has_writers(fd)
