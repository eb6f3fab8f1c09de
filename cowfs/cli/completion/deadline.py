"""Giving up on a lookup. It runs in a child, since a wait inside a hung mount may never end."""

import json
import os
import select
import signal
import time
from collections.abc import Callable


def within(seconds: float, lookup: Callable[[], list[str]]) -> list[str]:
    """Empty if the lookup fails or takes longer."""
    if not hasattr(os, "fork"):
        return lookup()
    reading, writing = os.pipe()
    child = os.fork()
    if child == 0:
        try:
            # The shell waits for whoever holds its pipe.
            for descriptor in (0, 1, 2):
                os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
            with open(writing, "w") as pipe:
                json.dump(lookup(), pipe)
        finally:
            os._exit(0)
    os.close(writing)
    end = time.monotonic() + seconds
    pieces = []
    with open(reading, "rb", buffering=0) as answer:
        while select.select([answer], [], [], max(0, end - time.monotonic()))[0]:
            pieces.append(answer.read(1 << 16))
            if not pieces[-1]:
                os.waitpid(child, 0)
                return list(json.loads(b"".join(pieces) or b"[]"))
    os.kill(child, signal.SIGKILL)
    return []
