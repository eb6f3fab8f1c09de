"""The control channel, processes, marks and the mount table."""

import os
import subprocess
from contextlib import closing

import pytest

from cowfs.disk import places
from cowfs.errors import BusyError
from cowfs.service import claim
from cowfs.service.system import channel, mounts, processes


@pytest.mark.parametrize("name", ["short", "long" * 40])
def test_both_ends_of_a_channel_know_each_other_at_any_depth(tmp_path, name):
    (directory := tmp_path / name).mkdir()
    before = os.getcwd()
    assert channel.connect(str(directory)) is None
    with channel.listening(str(directory)) as listener:
        client, pid = channel.connect(str(directory))
        with client, listener.accept()[0] as served:
            assert pid == channel.identify(served) == os.getpid()
            with pytest.raises(BlockingIOError):
                while True:
                    served.send(b"unread", channel.AT_ONCE | channel.QUIETLY)
        assert os.listdir(directory) == ["control"]
    assert (os.listdir(directory), os.getcwd()) == ([], before)


def test_a_process_has_one_signature_until_its_end_is_heard():
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as child:
        signature = processes.signature(child.pid)
        with closing(processes.ending(child.pid)) as end:
            assert not channel.wait(end, 0)
            assert processes.signature(child.pid) == signature
            assert int(signature.split()[1]) > int(processes.signature(os.getpid()).split()[1])
            child.stdin.close()
            assert channel.wait(end, 30_000)
    for call in (processes.signature, processes.ending):
        with pytest.raises(OSError):
            call(child.pid)


def test_the_umask_is_read_also_without_a_temporary_directory(tmp_path, monkeypatch):
    before = os.umask(0o027)
    try:
        for directory in (tmp_path, tmp_path / "missing"):
            monkeypatch.setenv("TMPDIR", str(directory))
            assert processes.umask() == 0o027
    finally:
        assert os.umask(before) == 0o027
    assert os.listdir(tmp_path) == []


def test_a_through_view_keeps_out_another_below_it_until_it_ends(tmp_path):
    (tmp_path / "inner").mkdir()
    with claim.claim(str(tmp_path)), pytest.raises(BusyError):
        claim.claim(str(tmp_path / "inner"))
    claim.claim(str(tmp_path / "inner")).close()


def test_the_mount_table_has_the_root_which_is_no_view():
    assert "/" in [mount.path for mount in mounts.table()]
    assert mounts.find("/") is None


def test_the_boot_has_an_id():
    assert len(places.boot_id()) == 16
