"""The macFUSE adapter mounted on Linux's libfuse 2, with each binding.

`COWFS_TEST_WAY=refuse` runs the contract suite on it.
"""

import contextlib
import mmap
import os
import sys
from importlib import import_module
from pathlib import Path

import pytest

from cowfs.errors import UnavailableError
from cowfs.service import providers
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


@pytest.fixture(params=["through", "private"])
def mount_view(request, workspace, project):
    workspace.mode = request.param
    return lambda: workspace.mount("--provider", "refuse")


def test_abort_takes_back_a_write_to_a_file_that_was_moved_outside(workspace, project):
    view = workspace.mount("--provider", "refuse")
    with open(view.path / "README.md", "r+b", buffering=0) as file:
        (project / "README.md").rename(project / "src/moved")
        file.write(b"JUNK")
    view.cowfs("unmount")
    view.cowfs("abort")
    assert (project / "src/moved").read_text() == "readme\n"


def test_a_file_does_not_get_the_pages_of_the_one_that_it_replaced(mount_view, project):
    view = mount_view()
    (view.path / "src").rename(view.path / "lib")
    with open(view.path / "lib/app.py", "rb", buffering=0) as old:
        (view.path / "lib").rename(view.path / "src")
        (project / "saved").write_text("APP\n")
        (project / "saved").rename(project / "src/app.py")
        with open(view.path / "src/app.py", "rb", buffering=0) as new:
            assert (old.read(), new.read()) == (b"app\n", b"APP\n")


def test_a_mapping_of_an_aborted_file_does_not_reach_the_restored_one(mount_view):
    view = mount_view()
    (view.path / "saved").write_text("abort!\n")
    path = (view.path / "saved").rename(view.path / "README.md")
    with contextlib.ExitStack() as stack:
        old = stack.enter_context(mmap.mmap(stack.enter_context(open(path, "r+b")).fileno(), 0))
        view.cowfs("abort")
        with contextlib.suppress(OSError):
            stack.enter_context(mmap.mmap(stack.enter_context(open(path, "r+b")).fileno(), 0))
        old[:1] = b"Z"
        with contextlib.suppress(OSError):
            old.flush()
    assert path.read_text() == "readme\n"


def test_a_refused_rename_leaves_its_open_target_in_use(mount_view, project):
    (project / "cowfs.toml").write_text('[filesystem]\ndeny_write = ["lib.py"]\n')
    view = mount_view()
    with open(view.path / "README.md", "ab", buffering=0) as file:
        with pytest.raises(PermissionError):
            (view.path / "src/lib.py").rename(view.path / "README.md")
        file.write(b"more\n")
    assert (view.path / "README.md").read_text() == "readme\nmore\n"


def test_a_mounted_view_does_not_pass_for_one_of_another_provider(mount_view):
    refused = mount_view().cowfs("mount", "--provider", "native", code=2)
    assert "with another provider" in refused.stderr


def test_a_binding_that_is_not_installed_is_a_missing_provider(monkeypatch):
    monkeypatch.setenv(binding.VARIABLE, "refuse")
    monkeypatch.setitem(sys.modules, "refuse", None)
    with pytest.raises(UnavailableError, match="refuse"):
        providers.choose("refuse")
