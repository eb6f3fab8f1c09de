import os
import socket
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from cowfs.errors import BusyError, UnavailableError, UsageError
from cowfs.sandbox.network.publishing import Publisher, parse_port
from cowfs.sandbox.policy import Port
from tests.support.loopback import descriptors, dial, echo, read_all, serving

pytestmark = pytest.mark.filterwarnings("error::pytest.PytestUnhandledThreadExceptionWarning")


@contextmanager
def published(inner, make_socket=socket.socket):
    # Bound but not listening, this keeps the port from others and not from the publisher.
    with socket.socket() as reserved:
        reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reserved.bind(("127.0.0.1", 0))
        outer = reserved.getsockname()[1]
        with closing(Publisher(Port(outer, inner), make_socket)):
            yield outer


def test_a_port_is_one_number_or_two():
    assert parse_port("3000") == Port(3000, 3000)
    assert parse_port("8080:80") == Port(outer=8080, inner=80)
    for text in ["", "0", "65536", "80:", ":80", "http", "-1", "1_0", "0.0.0.0:80:80", "\x1b"]:
        with pytest.raises(UsageError, match="1 to 65535") as caught:
            parse_port(text)
        assert caught.value.message.isprintable()


def test_bytes_pass_both_ways_across_a_half_close():
    body = os.urandom(3 << 20)
    with (
        serving(lambda sock: sock.sendall(read_all(sock)[::-1])) as server,
        published(server.port) as port,
        dial(port) as sock,
    ):
        sock.sendall(body)
        sock.shutdown(socket.SHUT_WR)
        assert read_all(sock) == body[::-1]


def test_a_server_on_the_ipv6_loopback_is_found():
    with serving(echo, "::1") as server, socket.socket() as refusing:
        refusing.bind(("127.0.0.1", server.port))
        with published(server.port) as port, dial(port) as sock:
            sock.sendall(b"x")
            assert sock.recv(1) == b"x"


def test_a_connection_that_cannot_be_relayed_ends_and_the_next_is_served():
    ready = False

    def make_socket(family):
        if not ready:
            raise UnavailableError("not yet")
        return socket.socket(family)

    with serving(echo) as server, published(server.port, make_socket) as port:
        with dial(port) as sock:
            assert read_all(sock) == b""
        ready = True
        with dial(port) as sock:
            sock.sendall(b"x")
            assert sock.recv(1) == b"x"


def test_it_listens_on_the_loopback_alone():
    with published(1) as port:
        rows = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()]
    listening = [row[1] for row in rows if row[1].endswith(f":{port:04X}") and row[3] == "0A"]
    assert listening == [f"0100007F:{port:04X}"]


def test_a_taken_port_is_named():
    with serving(echo) as server, pytest.raises(BusyError, match=f"{server.port}: it is in use"):
        Publisher(Port(server.port, 80), socket.socket)


def test_close_ends_connections_and_frees_the_port_and_every_descriptor():
    before = descriptors()
    with serving(echo) as server:
        with published(server.port) as port:
            sock = dial(port)
            sock.sendall(b"x")
            assert sock.recv(1) == b"x"
        with sock:
            assert read_all(sock) == b""
        Publisher(Port(port, server.port), socket.socket).close()
    assert descriptors() <= before
