"""Denials as entries of the log."""

import contextlib
import errno
import json
import os
from collections import defaultdict
from collections.abc import Iterator
from typing import Literal

from cowfs.engine.log import Log
from cowfs.engine.parts import CommonParts
from cowfs.results import Denial

Act = Literal["read", "write"]

OP = "denied"
MOST_PATHS = 32
"""For each rule and act between two checkpoints."""

_LAST = "; further paths are not logged"


class Denials:
    def __init__(self, parts: CommonParts) -> None:
        self._parts = parts
        self._epoch = 0
        self._logged: defaultdict[str, set[bytes]] = defaultdict(set)

    def refusal(self, act: Act, path: bytes, reason: str, pid: int) -> OSError:
        """Log it, and return the error to raise."""
        parts, detail = self._parts, f"{act}: {reason}"
        if self._epoch != parts.timeline.epoch:
            self._epoch = parts.timeline.epoch
            self._logged.clear()
        paths = self._logged[detail]
        if path not in paths and len(paths) < MOST_PATHS and not parts.frozen:
            paths.add(path)
            detail += _LAST if len(paths) == MOST_PATHS else ""
            parts.log.add(OP, pid, os.fsencode(detail), path)
            with contextlib.suppress(OSError):  # On a full disk it is written with the next.
                parts.journal.make_room()
        return OSError(errno.EACCES, f"{os.strerror(errno.EACCES)} ({reason})")


def logged(log: Log, since: int) -> Iterator[Denial]:
    for _, entry in log.entries(since):
        if entry.op == OP and entry.path is not None:  # The proxy's have none.
            act, _, reason = os.fsdecode(entry.detail or b"").partition(": ")
            path = os.fsdecode(entry.path or b".")
            remedy = _remedy(reason.removesuffix(_LAST), path)
            yield Denial("read" if act == "read" else "write", path, reason, remedy)


def _remedy(reason: str, path: str) -> str:
    key, _, pattern = reason.partition(" = ")
    if key == "deny_write":
        return f"remove {pattern} from filesystem.deny_write"
    grant = "allow_read" if key == "deny_read" else "allow_write"
    entry = f"./{path}" if path.startswith("~") else path
    return f"add {json.dumps(entry, ensure_ascii=False)} to filesystem.{grant}"
