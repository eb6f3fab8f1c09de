"""Tests for Windows Python: `pytest tests/windows` on Windows, `./check --wine` on Linux."""

import os
import sys

import pytest

from cowfs.disk import entries

# The WinFsp adapter's calls can be made on any system.
_ONLY_THERE = [name for name in os.listdir(os.path.dirname(__file__)) if name != "winfsp"]
collect_ignore = [] if sys.platform == "win32" else _ONLY_THERE


@pytest.fixture(autouse=True)
def limbo(tmp_path_factory, monkeypatch):
    """Fails a test that leaves a descriptor open, or a deleted file behind."""
    if sys.platform != "win32":
        yield None
        return
    from cowfs_windows.disk import descriptors

    folder, before = tmp_path_factory.mktemp("limbo"), set(descriptors._opened)
    monkeypatch.setattr("tempfile.tempdir", str(folder))
    yield folder
    assert set(descriptors._opened) <= before
    assert [name for name in os.listdir(folder) if name.startswith(".cowfs-")] == []


@pytest.fixture
def keep(limbo):
    """Closes a descriptor when the test ends."""
    kept = []
    yield lambda fd: kept.append(fd) or fd
    for fd in kept:
        entries.close(fd)


@pytest.fixture
def root(tmp_path, keep):
    return keep(entries.open_root(str(tmp_path)))


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr("cowfs_windows.disk.patience.SECONDS", 0.02)
