"""A listener served by daemon threads, each of whose waits ends when the server is closed."""

import errno
import os
import select
import socket
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from typing import TypeVar

T = TypeVar("T")

MAX_CONNECTIONS = 256
"""Each takes two of the caller's descriptors, of which 1024 are usual. More wait their turn."""
CHUNK = 1 << 16
STEP_SECONDS = 10.0
"""For connecting to one address, or sending one short message."""
LINGER_SECONDS = 2.0
QUIETLY: int = getattr(socket, "MSG_NOSIGNAL", 0)


class ClosedError(Exception):
    """The server is closing. This is no OSError, so that nothing takes it for a peer's failure."""


class Server:
    """Owns the listener and each accepted socket. All sockets here are non-blocking."""

    def __init__(self, listener: socket.socket, serve: Callable[[socket.socket], None]) -> None:
        self._listener = listener
        self._serve = serve
        self._changed = threading.Condition()
        self._closing = threading.Lock()
        self._closed = False
        self._threads: set[threading.Thread] = set()
        self._acceptor = threading.Thread(target=self._accept, name="cowfs-accept", daemon=True)

    def start(self) -> None:
        with ExitStack() as undo:
            undo.enter_context(self._listener)
            self._listener.setblocking(False)
            self._listener.listen(socket.SOMAXCONN)
            self._alarm, self._bell = map(undo.enter_context, socket.socketpair())
            self._acceptor.start()
            self._sockets = undo.pop_all()

    def close(self) -> None:
        """Ends every connection, and returns once their sockets are closed."""
        with self._closing:
            with self._changed:
                if not self._closed:
                    self._closed = True
                    self._bell.send(b"!")
                self._changed.notify_all()
            self._acceptor.join()
            with self._changed:
                threads = list(self._threads)
            for thread in threads:
                thread.join()
            # A forked child may hold the listener too, and must not keep the port.
            with suppress(OSError):
                self._listener.shutdown(socket.SHUT_RDWR)
            self._sockets.close()

    def wait(self, wanted: Mapping[socket.socket, int], deadline: float | None = None) -> None:
        """Until a socket has one of its poll events, or has failed."""
        poll = select.poll()
        poll.register(self._alarm, select.POLLIN)
        for sock, events in wanted.items():
            poll.register(sock, events)
        left = None if deadline is None else (deadline - time.monotonic()) * 1000
        ready = (left is None or left > 0) and poll.poll(left)
        if self._closed:
            raise ClosedError
        if not ready:
            raise TimeoutError(errno.ETIMEDOUT, os.strerror(errno.ETIMEDOUT))

    def receive(self, sock: socket.socket, deadline: float) -> bytes:
        while True:
            self.wait({sock: select.POLLIN}, deadline)
            with suppress(BlockingIOError):
                return sock.recv(CHUNK)

    def send(self, sock: socket.socket, data: bytes) -> None:
        deadline = time.monotonic() + STEP_SECONDS
        while data:
            self.wait({sock: select.POLLOUT}, deadline)
            with suppress(BlockingIOError):
                data = data[sock.send(data, QUIETLY) :]

    def connect(self, sock: socket.socket, address: str, port: int) -> socket.socket:
        """Returns the socket, or closes it and raises."""
        with ExitStack() as undo:
            undo.enter_context(sock)
            _prepare(sock)
            code = sock.connect_ex((address, port))
            if code == errno.EINPROGRESS:
                self.wait({sock: select.POLLOUT}, time.monotonic() + STEP_SECONDS)
                code = sock.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR)
            if code:
                raise OSError(code, os.strerror(code))
            undo.pop_all()
        return sock

    def call(self, function: Callable[[], T]) -> T:
        """For what cannot be interrupted, such as the resolver: closing leaves it behind."""
        result: Future[T] = Future()

        def run() -> None:
            try:
                result.set_result(function())
            except Exception as error:
                result.set_exception(error)
            with self._changed:
                self._changed.notify_all()

        threading.Thread(target=run, name="cowfs-call", daemon=True).start()
        with self._changed:
            self._changed.wait_for(lambda: self._closed or result.done())
        if self._closed:
            raise ClosedError
        return result.result()

    def _accept(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._closed or len(self._threads) < MAX_CONNECTIONS)
            try:
                self.wait({self._listener: select.POLLIN})
                self._begin(self._listener.accept()[0])
            except ClosedError:
                return
            except (OSError, RuntimeError):
                # Out of descriptors or threads, which a connection that ends gives back.
                with self._changed:
                    self._changed.wait(0.1)

    def _begin(self, client: socket.socket) -> None:
        thread = threading.Thread(target=self._run, args=[client], name="cowfs-relay", daemon=True)
        with self._changed, ExitStack() as undo:
            undo.enter_context(client)
            thread.start()
            self._threads.add(thread)
            undo.pop_all()

    def _run(self, client: socket.socket) -> None:
        try:
            with client, suppress(OSError, ClosedError):
                _prepare(client)
                self._serve(client)
                self._linger(client)
        finally:
            with self._changed:
                self._threads.remove(threading.current_thread())
                self._changed.notify_all()

    def _linger(self, client: socket.socket) -> None:
        """Closing with input unread resets the connection, which can destroy the answer."""
        client.shutdown(socket.SHUT_WR)
        deadline = time.monotonic() + LINGER_SECONDS
        while self.receive(client, deadline):
            pass


def _prepare(sock: socket.socket) -> None:
    sock.setblocking(False)
    if sock.family != socket.AF_UNIX:
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        # A quiet connection has no time limit, so only this frees one whose peer has vanished.
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
