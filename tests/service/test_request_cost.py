"""What a request costs a handle that is already connected."""

import gc
import os
import threading
import time
from collections import Counter
from pathlib import Path

import pytest

import cowfs as api
from cowfs.service import stuck
from cowfs_linux import mounts
from tests.support.waiting import DEADLINE, comes_true


@pytest.fixture
def handle(project, mode):
    with api.mount(project, mode=mode) as view:
        yield view


def lookouts():
    return {thread for thread in threading.enumerate() if thread.name == "cowfs-watch"}


def test_verb_asks_the_mount_once_and_reads_no_mount_table(handle, monkeypatch):
    for _ in range(2):
        handle.checkpoint()
    with monkeypatch.context() as patch:
        patch.setattr(mounts, "table", None)
        before = Counter(handle.requests())
        for _ in range(10):
            handle.checkpoint()
        assert Counter(handle.requests()) - before == {"IOCTL": 10}


@pytest.mark.modes("through")
def test_command_follows_each_change_of_the_environment(handle, monkeypatch):
    for value in ("first", "second \udcff"):
        monkeypatch.setenv("WORD", value)
        assert handle.exec(["printenv", "WORD"]).stdout == os.fsencode(value) + b"\n"
    monkeypatch.delenv("WORD")
    assert handle.exec(["printenv", "WORD"]).exit_code == 1
    monkeypatch.setenv("COWFS_ISOLATION", "nonsense")
    with pytest.raises(api.UsageError, match="COWFS_ISOLATION"):
        handle.exec(["true"])


def test_space_is_reclaimed_although_the_verbs_never_pause(project, monkeypatch):
    monkeypatch.setenv("COWFS_HISTORY_COUNT", "1")
    with api.mount(project) as view:
        packs = Path(view.status().store, "saved")
        view.edit("README.md", b"readme", b"first")
        (first,) = packs.iterdir()
        view.commit()
        view.edit("README.md", b"first", b"second")
        view.commit()
        deadline = time.monotonic() + DEADLINE
        while first.exists():
            assert time.monotonic() < deadline
            view.checkpoints()


def test_requests_share_one_lookout_which_ends_with_the_handle(handle, monkeypatch):
    handle.close()
    others = lookouts()
    monkeypatch.setattr(stuck, "_LOOK_SECONDS", 3600)
    handle.checkpoint()
    (first,) = lookouts() - others
    handle.checkpoint()
    assert lookouts() - others == {first}
    handle.close()
    assert not first.is_alive()


@pytest.mark.modes("through")
def test_forgotten_handle_keeps_no_thread_and_no_descriptor(handle, project):
    handle.close()
    others, descriptors = lookouts(), set(os.listdir("/proc/self/fd"))
    gc.disable()
    try:
        api.open(project).checkpoint()
        assert set(os.listdir("/proc/self/fd")) <= descriptors
    finally:
        gc.enable()
    assert comes_true(lambda: lookouts() <= others)
