"""`pytest tests/macos/system` on macOS. On Linux, ../test_stand_in.py runs these."""

import os
import sys

import pytest

from cowfs import host

if host.SYSTEM != "macos":
    collect_ignore_glob = ["test_*.py"]
else:
    from cowfs_macos.mounts import MACFUSE

    _HAS = {
        "test_sandbox_exec.py": sys.platform == "darwin",
        "test_mount.py": os.path.isdir(MACFUSE),
    }
    collect_ignore = [name for name, is_possible in _HAS.items() if not is_possible]


@pytest.fixture
def home(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith(("COWFS_", "XDG_", "CLAUDE_"))]:
        monkeypatch.delenv(name)
    (tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture
def view(home):
    """A view without a mount, of a project with one file. Its store is in the usual place."""
    import cowfs

    (home / "project").mkdir()
    (home / "project/file").write_text("old\n")
    with cowfs.mount(home / "project", mode="copy") as made:
        yield made
