"""A real daemon and its control channel. Only WinFsp is a stand-in: see standin/."""

import json
import os
import signal
import socket
import struct
from pathlib import Path

import pytest

import cowfs
from cowfs_windows import channel, processes


@pytest.fixture(params=["through", "private"])
def view(request, cli, project, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).with_name("standin")))
    cli("mount", "--mode", request.param)
    try:
        with cowfs.open(project) as opened:
            yield opened
    finally:
        cli("drop", "--force")


def daemon_of(cli):
    return json.loads(cli("status", "--json"))["pid"]


def test_verbs_reach_the_daemon_and_unmounting_ends_it(cli, view, project):
    pid = view.status().pid
    assert pid not in (None, os.getpid())
    view.write("src/app.py", b"edited\n" * 300_000)
    assert view.read("src/app.py") == b"edited\n" * 300_000
    cli("commit", "--allow-sensitive")
    assert (project / "src/app.py").stat().st_size == 7 * 300_000
    with processes.ending(pid) as ending:
        cli("unmount")
        assert channel.wait(ending, 60_000)
    assert not view.status().mounted


def test_a_killed_daemon_comes_back_with_its_changes(cli, view, project):
    view.write("src/app.py", b"edited\n")
    with processes.ending(pid := view.status().pid) as ending:
        os.kill(pid, signal.SIGTERM)
        assert channel.wait(ending, 60_000)
    assert daemon_of(cli) not in (None, pid)
    assert [change.path for change in view.diff().changes] == ["src/app.py"]
    view.abort()
    assert view.read("src/app.py") == (project / "src/app.py").read_bytes() == b"app\n"


@pytest.mark.parametrize("view", ["through"], indirect=True)
def test_a_client_without_the_secret_is_turned_away(view, tmp_path):
    (control,) = (tmp_path / "state").rglob("control")
    with socket.create_connection(("127.0.0.1", int(control.read_text().split()[0]))) as stranger:
        stranger.sendall(struct.pack("<32sI", bytes(32), os.getpid()))
        assert b"only the user" in stranger.makefile("rb").read()
    assert view.status().mounted
