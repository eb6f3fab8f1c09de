"""The macFUSE adapter mounted on Linux's libfuse 2, with each binding.

`COWFS_TEST_WAY=refuse` runs the contract suite on it.
"""

import contextlib
import os
from importlib import import_module
from pathlib import Path

import pytest

from cowfs_macos.fuse import binding, mount
from tests.engine.conftest import Bench, PrivateBench
from tests.support import folding as stand_in
from tests.support.snapshot import assert_same, snapshot


@pytest.mark.parametrize(("name", "mode"), [("refuse", "through"), ("mfusepy", "private")])
def test_each_binding_serves_a_view(workspace, project, name, mode):
    workspace.mode, workspace.env[binding.VARIABLE] = mode, name
    view = workspace.mount("--provider", "refuse")
    assert (view.status()["provider"], view.status()["mode"]) == ("refuse", mode)
    odd = view.path / os.fsdecode(b"not \xff UTF-8")
    odd.write_text("odd")
    (view.path / "README.md").write_text("README\n")
    with open(view.path / "README.md", "rb", buffering=0) as kept:
        assert (kept.read(), odd.read_text()) == (b"README\n", "odd")
        view.cowfs("abort")
        assert os.pread(kept.fileno(), 99, 0) == b"readme\n"
    (project / "src/app.py").write_text("APP\n")
    assert (view.path / "src/app.py").read_text() == "APP\n"
    assert sorted(os.listdir(view.path)) == ["README.md", "src"]


@pytest.mark.parametrize(("module", "kind"), [("refuse.high", PrivateBench), ("mfusepy", Bench)])
def test_tools_may_use_any_spelling(workspace, project, tmp_path, monkeypatch, module, kind):
    """The project's filesystem is a stand-in, so the mount is served by this process."""
    monkeypatch.chdir(tmp_path)  # libfuse leaves it.
    monkeypatch.setattr(mount, "_library", import_module(module))
    stand_in.install(monkeypatch)
    before, place = snapshot(project), tmp_path / "mount"
    place.mkdir()
    with contextlib.ExitStack() as stack:
        bench = stack.enter_context(contextlib.closing(kind(project, tmp_path / "store")))
        served = mount.Mount(bench.view.engine, str(place), lambda: None)
        stack.callback(served.close)
        stack.callback(served.unmount, force=True)
        script = f"""
            cd '{place}'
            echo more >>readme.MD; echo one >SRC/caf\u00e9; echo two >>src/CAFE\u0301
            perl -e 'rename "src", "Src" and rename "readme.md", "ReadMe.md" or die'
            LC_ALL=C ls -d * */*; cat README.MD src/caf\u00e9
        """
        listed = "ReadMe.md Src Src/app.py Src/caf\u00e9 Src/lib.py"
        assert workspace.sh(Path("/"), script).split() == f"{listed} readme more one two".split()
        with served.settled():
            bench.abort()
        assert workspace.sh(Path("/"), f"LC_ALL=C ls '{place}'").split() == ["README.md", "src"]
    assert_same(before, snapshot(project))
