import os
import subprocess
import sys

import pytest

from cowfs_windows import statefiles


@pytest.fixture
def slot(tmp_path):
    (tmp_path / "views/one").mkdir(parents=True)
    return tmp_path / "views/one"


def test_a_lock_lasts_until_its_holder_is_killed(slot):
    script = (
        "import sys; from cowfs_windows.statefiles import lock_view;"
        "print(lock_view(sys.argv[1], wait=False), flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script, slot], **pipes) as holder:
        assert holder.stdout.readline().strip().isdigit()
        assert statefiles.lock_view(str(slot), wait=False) is None
        holder.kill()
    os.close(statefiles.lock_view(str(slot), wait=True))


def test_a_locked_view_can_be_removed_and_then_not_be_locked(slot, tmp_path):
    lock = statefiles.lock_view(str(slot), wait=False)
    slot.rmdir()
    os.close(lock)
    with pytest.raises(FileNotFoundError):
        statefiles.lock_view(str(slot), wait=False)
    assert os.listdir(tmp_path) == ["views"]


def test_replacing_waits_for_a_reader(slot, monkeypatch):
    (slot / "record").write_text("old")
    (slot / "draft").write_text("new")
    statefiles.sync(str(slot / "draft"))
    with open(slot / "record") as reader:
        monkeypatch.setattr("time.sleep", lambda _: reader.close())
        statefiles.replace(str(slot / "draft"), str(slot / "record"))
        assert reader.closed
    statefiles.sync(str(slot))
    assert (slot / "record").read_text() == "new"
