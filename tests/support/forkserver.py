"""The process that `forking` asks for forks: `forkserver.py VARIABLE`, with a socket as its input.

VARIABLE is one with `MARK_ROOM` bytes in it, which each fork overwrites with its own value.
"""

import ctypes
import fcntl
import functools
import gc
import importlib
import json
import os
import pkgutil
import runpy
import signal
import socket
import sys
import termios
import traceback

LARGEST_REQUEST = 200_000
MARK_ROOM = 4096


def _become(request: bytes, descriptors: list[int]) -> int:
    from cowfs.cli.entry import run

    module, arguments, cwd, env, umask, session = json.loads(request)
    # They came in rising order, each above its new number.
    for target, source in enumerate(descriptors):
        os.dup2(source, target)
    os.closerange(len(descriptors), 64)
    if session:
        os.setsid()
        if os.isatty(0):
            fcntl.ioctl(0, termios.TIOCSCTTY, 0)
    _renew_streams()
    _show_in_proc(sys.argv[1], env.get(sys.argv[1], ""))
    os.environ.clear()
    os.environ.update(env)
    os.chdir(cwd)
    os.umask(umask)
    sys.argv[1:] = arguments
    try:
        if module == "cowfs":
            return run()
        runpy.run_module(module, run_name="__main__")
        return 0
    except SystemExit as end:
        return end.code or 0
    finally:
        sys.stdout.flush()
        sys.stderr.flush()


def _renew_streams() -> None:
    """They remember whether they are terminals, and can seek."""
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        old = getattr(sys, name)
        mode, buffering = "w" if number else "r", 1 if number == 2 else -1
        new = open(number, mode, buffering, old.encoding, old.errors, "\n", closefd=False)  # noqa: SIM115
        setattr(sys, name, new)
        setattr(sys, f"__{name}__", new)


def _show_in_proc(name: str, value: str) -> None:
    """/proc shows the environment that a process started with, and `leftovers` looks there."""
    getenv = ctypes.CDLL(None).getenv
    getenv.restype = ctypes.c_void_p
    ctypes.memmove(getenv(name.encode()), os.fsencode(value).ljust(MARK_ROOM, b"\0"), MARK_ROOM)


def _attend(request: bytes, news: int, *descriptors: int) -> None:
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    if not (pid := os.fork()):
        try:
            os._exit(_become(request, descriptors))
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(1)  # Also where the traceback cannot be written.
    for descriptor in descriptors:
        os.close(descriptor)
    os.write(news, b"%d" % pid)
    os.write(news, b"%d" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))


def _serve() -> None:
    gc.disable()
    for package in ("cowfs", "cowfs_linux"):
        path = importlib.import_module(package).__path__
        for module in pkgutil.walk_packages(path, f"{package}."):
            # The MCP SDK takes longer to load than all the rest.
            if not module.name.endswith(("__main__", "mcp.server")):
                importlib.import_module(module.name)
    # A real command starts an interpreter to recover a view, since its threads may be importing.
    launch = sys.modules["cowfs.service.launch"]
    launch.launch = functools.partial(launch.launch, split=True)
    gc.freeze()
    gc.enable()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    requests = socket.socket(fileno=0)
    while True:
        request, descriptors, _, _ = socket.recv_fds(requests, LARGEST_REQUEST, 8)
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
