"""Tests for Windows Python: `pytest tests/windows` on Windows, `./check --wine` on Linux."""

import os
import subprocess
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


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A small project, with a state directory and settings of the test's own."""
    for name in [name for name in os.environ if name.startswith("COWFS_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("COWFS_STATE_DIR", str(tmp_path / "state"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    (tmp_path / "my pröject/src").mkdir(parents=True)
    (tmp_path / "my pröject/Readme.md").write_bytes(b"readme\r\n")
    (tmp_path / "my pröject/src/app.py").write_bytes(b"app\n")
    return tmp_path / "my pröject"


@pytest.fixture
def cli(project):
    """Runs the command in the project, and returns its output."""

    def run(*arguments, status=0, cwd=project, **options):
        command = [sys.executable, "-m", "cowfs", *map(str, arguments)]
        done = subprocess.run(command, cwd=cwd, capture_output=True, **options)
        assert done.returncode == status, done.stderr.decode()
        return (done.stderr if status and not done.stdout else done.stdout).decode()

    return run
