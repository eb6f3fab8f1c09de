"""Starting a view's daemon in the background."""

import json
import os
import subprocess
import sys

from cowfs.errors import Error
from cowfs.service import wire
from cowfs.service.locations import holds
from cowfs.service.lock import ViewLock
from cowfs.service.registry import Record, Slot

_LOG_LIMIT = 1 << 20


def launch(slot: Slot, lock: ViewLock) -> None:
    """Return once the daemon serves, or raise what stopped it. It inherits the lock."""
    reader, writer = os.pipe()
    with open(reader, "rb") as report:
        with open(writer, "wb"), open(_open_log(slot), "wb") as log:
            # -P keeps the current directory out of the module path.
            command = [sys.executable, "-P", "-m", "cowfs.service.daemon"]
            starter = subprocess.Popen(
                [*command, slot.directory, str(lock.descriptor), str(writer)],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd="/",
                env=_environment(slot.load()),
                pass_fds=(lock.descriptor, writer),
                start_new_session=True,
            )
        # It forks and exits, so that a long-lived caller is left with no child to reap.
        starter.wait()
        text = report.read()
    if not text:
        raise Error(f"the view's daemon died while starting: {_last_line(slot.log)}")
    if "error" in (message := json.loads(text)):
        raise wire.decode_error(message)


def _open_log(slot: Slot) -> int:
    descriptor = os.open(slot.log, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
    if os.fstat(descriptor).st_size > _LOG_LIMIT:
        os.ftruncate(descriptor, 0)
    return descriptor


def _last_line(log: str) -> str:
    with open(log, errors="replace") as file:
        return file.read().strip().rpartition("\n")[2] or "it left no message"


def _environment(record: Record) -> dict[str, str]:
    """A project's `json.py` must not become the daemon's, unless cowfs itself is found there."""
    installation = os.path.realpath(os.path.join(__file__, "..", "..", ".."))

    def trusted(entry: str) -> bool:
        inside = holds(record.project, entry) or holds(record.mountpoint, entry)
        return entry == installation or not inside

    entries = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    resolved = (os.path.realpath(entry) for entry in entries if os.path.isabs(entry))
    return {**os.environ, "PYTHONPATH": os.pathsep.join(filter(trusted, resolved))}
