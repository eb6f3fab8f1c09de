"""A daemon under `ulimit -n 1024` serves more files than that."""

import os
import resource
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import replace

import pytest

from tests.support.layouts import MANY, crowded
from tests.support.snapshot import snapshot
from tests.support.syscalls import opened
from tests.support.view import View
from tests.support.workspace import Workspace


@pytest.fixture
def limited(workspace: Workspace, mount: Callable[..., View]) -> Iterator[View]:
    """The daemon cannot raise its limit, while the test does."""
    crowded(workspace.project)
    for number in range(1200):
        (workspace.project / f"directories/{number}").mkdir(parents=True)
    wrapper = ("sh", "-c", 'ulimit -n 1024 && exec "$@"', "sh")
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 4096), hard))
    yield mount(cowfs=replace(workspace.cowfs, wrapper=wrapper))
    resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))


def test_more_files_than_descriptors_are_open_edited_and_deleted(limited: View) -> None:
    baseline = snapshot(limited.project)
    with ExitStack() as stack:
        files = [stack.enter_context(opened(limited.path / "many" / name)) for name in MANY]
        for file in files:
            os.pwrite(file, b"E", 0)
        for name in MANY:
            (limited.path / "many" / name).unlink()
        for file in files:
            os.pwrite(file, b"N", 1)
            os.posix_fadvise(file, 0, 0, os.POSIX_FADV_DONTNEED)
        assert [os.pread(file, 99, 0).decode() for file in files] == [f"EN{n[2:]}" for n in MANY]
    limited.assert_abort_restores(baseline)


def test_more_directories_than_descriptors_are_changed(limited: View) -> None:
    baseline = snapshot(limited.project)
    for directory in (limited.path / "directories").iterdir():
        (directory / "file").touch()
    assert len(limited.changes()) == 1200
    limited.assert_abort_restores(baseline)
