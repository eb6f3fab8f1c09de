"""Starting a view's daemon in the background."""

import json
import os
import socket
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress

from cowfs import host
from cowfs.errors import Error
from cowfs.service import wire
from cowfs.service.locations import holds
from cowfs.service.lock import ViewLock
from cowfs.service.registry import Record, Slot
from cowfs.service.system import channel, processes

_LOG_LIMIT = 1 << 20


def launch(
    slot: Slot, lock: ViewLock, meanwhile: Callable[[], None] | None = None, *, split: bool = False
) -> list[str]:
    """Return its warnings once the daemon serves, or raise what stopped it. It inherits the lock.

    `meanwhile` runs while the daemon loads its code, and before that touches the view. `split`
    allows the daemon to be a copy of this process.
    """
    ours, theirs = socket.socketpair()
    with ours, ours.makefile("rb") as report, ExitStack() as reaping:
        ours.settimeout(None)
        with theirs, open(_open_log(slot), "wb") as log:
            theirs.settimeout(None)
            path = _trusted_path(slot.load())
            if split and host.SYSTEM == "linux" and path == os.environ.get("PYTHONPATH", ""):
                from cowfs.service.splitting import split_off

                split_off(slot.directory, lock.descriptor, theirs.fileno(), log.fileno())
            else:
                reaping.callback(_spawn(slot, lock.descriptor, theirs, log.fileno(), path))
        text = b""
        try:
            if meanwhile is not None:
                meanwhile()
            with suppress(ConnectionError):
                ours.sendall(b"!", channel.QUIETLY)
        finally:
            # A daemon that got no cue exits, as it does when this process is killed.
            ours.shutdown(socket.SHUT_WR)
            with suppress(ConnectionError):
                text = report.read()
    if not text:
        raise Error(f"the view's daemon died while starting: {_last_line(slot.log)}")
    if "error" in (message := json.loads(text)):
        raise wire.decode_error(message)
    return list(message["warnings"])


def _spawn(slot: Slot, lock: int, starter: socket.socket, log: int, path: str) -> Callable[[], int]:
    """Start an interpreter, and return the way to reap it. The daemon is its child."""
    # -P keeps the current directory out of the module path.
    argv = [sys.executable, "-P", "-m", "cowfs.service", slot.directory]
    return processes.spawn(argv, {**os.environ, "PYTHONPATH": path}, log, lock, starter)


def _open_log(slot: Slot) -> int:
    descriptor = os.open(slot.log, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
    if os.fstat(descriptor).st_size > _LOG_LIMIT:
        os.ftruncate(descriptor, 0)
    return descriptor


def _last_line(log: str) -> str:
    with open(log, errors="replace") as file:
        return file.read().strip().rpartition("\n")[2] or "it left no message"


def _trusted_path(record: Record) -> str:
    """A project's `json.py` must not become the daemon's, unless cowfs itself is found there."""
    installation = os.path.realpath(os.path.join(__file__, "..", "..", ".."))

    def trusted(entry: str) -> bool:
        inside = holds(record.project, entry) or holds(record.mountpoint, entry)
        return entry == installation or not inside

    entries = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    resolved = (os.path.realpath(entry) for entry in entries if os.path.isabs(entry))
    return os.pathsep.join(filter(trusted, resolved))
