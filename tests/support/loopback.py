"""Servers and raw clients on the loopback, for tests of the proxy and of published ports."""

import os
import socket
import socketserver
import threading
from contextlib import contextmanager, suppress

PATIENCE = 30


@contextmanager
def serving(handler, address="127.0.0.1"):
    """`handler` is a request handler class, or a function of the socket."""

    class Calling(socketserver.BaseRequestHandler):
        def handle(self):
            self.request.settimeout(PATIENCE)
            with suppress(ConnectionError):
                handler(self.request)

    class Server(socketserver.ThreadingTCPServer):
        address_family = socket.AF_INET6 if ":" in address else socket.AF_INET
        request_queue_size = 64

        def verify_request(self, request, client_address):
            self.connections += 1
            return True

    with Server((address, 0), handler if isinstance(handler, type) else Calling) as server:
        server.port, server.connections, server.seen = server.server_address[1], 0, []
        thread = threading.Thread(target=server.serve_forever, args=[0.002])
        thread.start()
        try:
            yield server
        finally:
            server.shutdown()
            thread.join()


@contextmanager
def refusing():
    """A port that is ours and on which nothing listens."""
    with socket.socket() as sock:
        sock.bind(("127.0.0.1", 0))
        yield sock.getsockname()[1]


def dial(port):
    return socket.create_connection(("127.0.0.1", port), PATIENCE)


def read_all(sock):
    return b"".join(iter(lambda: sock.recv(1 << 16), b""))


def read_head(sock):
    head = b""
    while not head.endswith(b"\r\n\r\n") and (byte := sock.recv(1)):
        head += byte
    return head


def echo(sock):
    while data := sock.recv(1 << 16):
        sock.sendall(data)


def descriptors():
    return set(os.listdir("/proc/self/fd"))
