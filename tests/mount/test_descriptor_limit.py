"""A daemon under `ulimit -n 1024` serves more files than that."""

import subprocess
import sys
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace

import pytest

from tests.support.layouts import MANY, crowded
from tests.support.snapshot import snapshot
from tests.support.view import View
from tests.support.workspace import Workspace

HOLDER = """
import os, sys
files = [os.open(name, os.O_RDWR) for name in sys.argv[1:]]
for file in files:
    os.pwrite(file, b"E", 0)
print("edited", flush=True)
input()
for file in files:
    os.pwrite(file, b"N", 1)
    os.posix_fadvise(file, 0, 0, os.POSIX_FADV_DONTNEED)
print(*[os.pread(file, 99, 0).decode() for file in files], flush=True)
sys.stdin.read()
"""


@pytest.fixture
def mount_limited(workspace: Workspace, mount: Callable[..., View]) -> Callable[[], View]:
    """The daemon cannot raise its limit."""
    wrapper = ("sh", "-c", 'ulimit -n 1024 && exec "$@"', "sh")
    return lambda: mount(cowfs=replace(workspace.cowfs, wrapper=wrapper))


def test_more_files_than_descriptors_are_open_edited_and_deleted(workspace, mount_limited):
    crowded(workspace.project)
    limited = mount_limited()
    baseline = snapshot(limited.project)
    with ExitStack() as stack:
        # Two processes share the files, since this one may be under the same limit.
        holders = [
            stack.enter_context(
                subprocess.Popen(
                    [sys.executable, "-Sc", HOLDER, *names],
                    cwd=limited.path / "many",
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    text=True,
                )
            )
            for names in (MANY[:750], MANY[750:])
        ]
        assert [holder.stdout.readline() for holder in holders] == ["edited\n"] * 2
        for name in MANY:
            (limited.path / "many" / name).unlink()
        for holder in holders:
            print(file=holder.stdin, flush=True)
        found = [holder.stdout.readline().split() for holder in holders]
    assert found[0] + found[1] == [f"EN{name[2:]}" for name in MANY]
    limited.assert_abort_restores(baseline)


@pytest.mark.thorough
def test_more_directories_than_descriptors_are_changed(workspace, mount_limited):
    for number in range(1200):
        (workspace.project / f"directories/{number}").mkdir(parents=True)
    limited = mount_limited()
    baseline = snapshot(limited.project)
    for directory in (limited.path / "directories").iterdir():
        (directory / "file").touch()
    assert len(limited.changes()) == 1200
    limited.assert_abort_restores(baseline)
