"""The control socket, as a careless client would use it."""

import json
import os
import socket
import stat
import struct

import pytest

from cowfs.service import wire
from cowfs_linux import channel
from tests.support.waiting import comes_true


@pytest.fixture
def directory(view, state_dir):
    (found,) = (state_dir / "views").iterdir()
    return found


@pytest.fixture
def client(directory):
    with socket.socket(socket.AF_UNIX) as endpoint, channel.address(str(directory)) as address:
        endpoint.connect(address)
        yield endpoint


def send(client, text):
    client.sendall(wire.HEADER.pack(wire.MAGIC, len(text), 0) + text)


def receive(client):
    size, _ = wire.sizes(client.recv(wire.HEADER.size, socket.MSG_WAITALL))
    return json.loads(client.recv(size, socket.MSG_WAITALL))


def test_state_is_for_its_owner_alone(directory, state_dir):
    for path in (state_dir, directory.parent, directory, directory / "store"):
        assert stat.S_IMODE(path.stat().st_mode) == 0o700, path
    for name in ("control", "view.json", "daemon.log"):
        assert stat.S_IMODE((directory / name).stat().st_mode) == 0o600, name


@pytest.mark.root
def test_another_user_is_refused_even_if_the_modes_let_them_in(directory):
    (directory / "control").chmod(0o666)
    directory.chmod(0o711)
    with socket.socket(socket.AF_UNIX) as endpoint, channel.address(str(directory)) as address:
        os.seteuid(65534)
        try:
            endpoint.connect(address)
        finally:
            os.seteuid(0)
        assert "only the user who mounted" in receive(endpoint)["error"]["message"]


def test_malformed_requests_get_errors_and_the_connection_goes_on(client):
    for text in (
        b"",
        b"\xff",
        b"[1]",
        b"[" * 100_000,
        b'{"method": "nothing"}',
        b'{"method": "log", "limit": "many"}',
        b'{"method": "abort", "dryrun": true}',
    ):
        send(client, text)
        assert receive(client)["error"]["code"] == "usage", text[:40]
    send(client, b'{"method": "status"}')
    assert receive(client) == {"started": True}
    assert receive(client)["result"]["mounted"]


@pytest.mark.parametrize(
    "header",
    [
        b"not a frame at all",
        struct.pack("<4sIQ", wire.MAGIC, wire.MAX_REQUEST + 1, 0),
        struct.pack("<4sIQ", wire.MAGIC, 2, wire.MAX_PAYLOAD + 1),
    ],
    ids=["magic", "text", "payload"],
)
def test_bad_frame_gets_an_error_and_the_daemon_lives(view, client, header):
    pid = view.status()["pid"]
    client.sendall(header)
    assert receive(client)["error"]["code"] == "usage"
    assert view.status()["pid"] == pid


def test_client_that_stalls_in_a_request_holds_nobody_up(view, client):
    client.sendall(wire.HEADER.pack(wire.MAGIC, 100, 0) + b"{")
    assert view.status()["mounted"]
    view.cowfs("unmount")
    assert not view.status()["mounted"]


def test_verb_finishes_when_its_client_dies(view, client):
    (view.path / "README.md").unlink()
    send(client, b'{"method": "abort"}')
    client.close()
    assert comes_true((view.path / "README.md").exists)
    assert (view.project / "README.md").exists()
    assert view.changes() == {}


def test_state_directory_may_be_longer_than_a_socket_address(workspace, project, cowfs):
    deep = cowfs.with_options("--state-dir", workspace.root / ("s" * 200))
    assert workspace.mount(cowfs=deep).status()["mounted"]
