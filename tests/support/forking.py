"""Runs the `cowfs` command in forks of one process that has already imported it.

The suite runs thousands of commands, and starting Python is most of what each costs. A daemon that
such a command splits off finds its code loaded too.
"""

import ctypes
import functools
import gc
import importlib
import json
import os
import pkgutil
import signal
import socket
import subprocess
import sys
import tempfile
import traceback
from pathlib import Path

_LARGEST_REQUEST = 200_000
_MARK = "TEST_WORKSPACE"
_MARK_ROOM = 4096
_PRELOADED = ("cowfs", "cowfs_linux")
_getenv = ctypes.CDLL(None).getenv
_getenv.restype = ctypes.c_void_p


@functools.cache
def _server() -> tuple[socket.socket, subprocess.Popen[bytes]]:
    """It ends when this process does."""
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    env = {**os.environ, _MARK: "-" * _MARK_ROOM}
    with theirs:
        command = [sys.executable, "-P", __file__]
        return ours, subprocess.Popen(command, stdin=theirs, env=env, cwd="/")


def run(arguments, cwd: Path, env, timeout: float) -> subprocess.CompletedProcess[str] | None:
    """None if the request is too large, or its environment concerns the interpreter."""
    umask = int(Path("/proc/self/status").read_text().split("Umask:")[1].split()[0], 8)
    request = json.dumps([list(map(os.fspath, arguments)), str(cwd), env, umask]).encode()
    special = ("PYTHON", "LD_", "LC_", "LANG", "TZ")
    if len(request) > _LARGEST_REQUEST or any(
        name.startswith(special) and value != os.environ.get(name) for name, value in env.items()
    ):
        return None
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with ours, tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        with theirs:
            socket.send_fds(_server()[0], [request], [theirs.fileno(), out.fileno(), err.fileno()])
        ours.settimeout(timeout)
        pid = int(ours.recv(20))
        try:
            status = int(ours.recv(20))
        except BaseException:
            os.kill(pid, signal.SIGKILL)
            raise
        texts = [os.pread(f.fileno(), os.fstat(f.fileno()).st_size, 0) for f in (out, err)]
    return subprocess.CompletedProcess(arguments, status, *map(_text, texts))


def _text(output: bytes) -> str:
    """As `subprocess` gives it, with universal newlines."""
    return output.decode(errors="surrogateescape").replace("\r\n", "\n").replace("\r", "\n")


def _be_the_command(request: bytes, out: int, err: int) -> int:
    from cowfs.cli.entry import run

    arguments, cwd, env, umask = json.loads(request)
    for target, source in enumerate([os.open(os.devnull, os.O_RDONLY), out, err]):
        os.dup2(source, target)
    os.closerange(3, 64)
    # /proc shows the environment that a process started with, and `leftovers` looks there.
    mark = os.fsencode(env.get(_MARK, "")).ljust(_MARK_ROOM, b"\0")
    ctypes.memmove(_getenv(_MARK.encode()), mark, _MARK_ROOM)
    os.environ.clear()
    os.environ.update(env)
    os.chdir(cwd)
    os.umask(umask)
    sys.argv[1:] = arguments
    try:
        return run()
    except SystemExit as end:
        return end.code or 0
    finally:
        sys.stdout.flush()
        sys.stderr.flush()


def _attend(request: bytes, reply: int, out: int, err: int) -> None:
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    if not (pid := os.fork()):
        try:
            os._exit(_be_the_command(request, out, err))
        except BaseException:
            traceback.print_exc()
            os._exit(1)
    os.write(reply, b"%d" % pid)
    os.write(reply, b"%d" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))


def _serve() -> None:
    for package in _PRELOADED:
        for module in pkgutil.walk_packages(
            importlib.import_module(package).__path__, f"{package}."
        ):
            if not module.name.endswith("__main__"):
                importlib.import_module(module.name)
    gc.freeze()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    requests = socket.socket(fileno=0)
    while True:
        request, descriptors, _, _ = socket.recv_fds(requests, _LARGEST_REQUEST, 3)
        if not request:
            return
        if not os.fork():
            try:
                _attend(request, *descriptors)
            finally:
                os._exit(0)
        for descriptor in descriptors:
            os.close(descriptor)


if __name__ == "__main__":
    _serve()
