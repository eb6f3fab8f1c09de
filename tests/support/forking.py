"""Runs cowfs's commands and daemons in forks of one process that has already imported them.

The suite starts thousands, and starting Python is most of what each costs. Whatever a fork would
not be true to gets None from here, and then an interpreter of its own.
"""

import functools
import json
import os
import select
import signal
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support import forkserver
from tests.support.leftovers import MARK

_READ_AT_START = ("PYTHON", "LD_", "LC_", "LANG", "TZ")


def _heritage(env):
    """What a fork has from the server, and a new process would have from this one."""
    variables = {k: v for k, v in env.items() if k.startswith(_READ_AT_START) and v}
    limits = Path("/proc/self/limits").read_text()
    return variables, limits, os.readlink("/proc/self/ns/mnt"), os.geteuid()


_FIRST_ENV = dict(os.environ)
_FIRST_HERITAGE = _heritage(_FIRST_ENV)


@functools.cache
def _server() -> tuple[socket.socket, subprocess.Popen[bytes]]:
    """It ends when this process does."""
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    env = {**_FIRST_ENV, MARK: "-" * forkserver.MARK_ROOM}
    with theirs:
        command = [sys.executable, "-P", forkserver.__file__, MARK]
        return ours, subprocess.Popen(command, stdin=theirs, env=env, cwd="/")


class Fork:
    """The part of `subprocess.Popen` that the tests use."""

    def __init__(self, news: socket.socket) -> None:
        self._news = news
        self.pid = int(news.recv(20))
        self.returncode: int | None = None

    def poll(self, patience: float | None = 0) -> int | None:
        if self.returncode is None:
            poller = select.poll()
            poller.register(self._news, select.POLLIN)
            if poller.poll(patience and patience * 1000):
                with self._news:
                    self.returncode = int(self._news.recv(20))
        return self.returncode

    def wait(self, timeout: float | None = None) -> int:
        if (status := self.poll(timeout)) is None:
            raise subprocess.TimeoutExpired("cowfs", timeout)
        return status

    def send_signal(self, number: int) -> None:
        if self.poll() is None:
            try:
                os.kill(self.pid, number)
            except ProcessLookupError:
                pass

    def kill(self) -> None:
        self.send_signal(signal.SIGKILL)


def start(arguments, cwd, env, descriptors, *, module="cowfs", session=False) -> Fork | None:
    """`descriptors` become 0, 1, 2 and so on. A new `session` gets the terminal at 0, if any."""
    umask = int(Path("/proc/self/status").read_text().split("Umask:")[1].split()[0], 8)
    order = [module, list(map(os.fspath, arguments)), str(cwd), dict(env), umask, session]
    request = json.dumps(order).encode()
    if len(request) > forkserver.LARGEST_REQUEST or _heritage(env) != _FIRST_HERITAGE:
        return None
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    ours.settimeout(None)
    with theirs:
        socket.send_fds(_server()[0], [request], [theirs.fileno(), *descriptors])
    return Fork(ours)


def run(arguments, cwd: Path, env, timeout: float) -> subprocess.CompletedProcess[str] | None:
    with open(os.devnull) as null, tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        fork = start(arguments, cwd, env, [file.fileno() for file in (null, out, err)])
        if fork is None:
            return None
        try:
            status = fork.wait(timeout)
        finally:
            fork.kill()
        texts = [os.pread(f.fileno(), os.fstat(f.fileno()).st_size, 0) for f in (out, err)]
    return subprocess.CompletedProcess(arguments, status, *map(_text, texts))


def instead_of(spawn):
    """A stand-in for `cowfs.service.launch._spawn`, through which the Python API starts daemons."""

    def spawn_a_fork(slot, lock, starter, log, path):
        with open(os.devnull) as null:
            fork = start(
                [slot.directory, "3", "4"],
                "/",
                {**os.environ, "PYTHONPATH": path},
                [null.fileno(), log, log, lock, starter.fileno()],
                module="cowfs.service",
                session=True,
            )
        return fork.wait if fork else spawn(slot, lock, starter, log, path)

    return spawn_a_fork


def _text(output: bytes) -> str:
    """As `subprocess` gives it, with universal newlines."""
    return output.decode(errors="surrogateescape").replace("\r\n", "\n").replace("\r", "\n")
