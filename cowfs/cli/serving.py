"""What `serve` and `mcp` share: the process is a program's from here on, and no person's."""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from cowfs import host
from cowfs.cli.context import Context
from cowfs.errors import UsageError
from cowfs.service import attendance


@contextmanager
def unattended(context: Context) -> Iterator[None]:
    """Verbs run in many threads, so none may draw progress or take a Ctrl-C for its own."""
    if context.directory is not None:
        try:
            os.chdir(context.directory)
        except OSError as error:
            raise UsageError(f"cannot enter {context.directory}: {error.strerror}") from None
    if host.SYSTEM != "windows":
        for stream in (sys.stdin, sys.stdout):
            os.set_blocking(stream.fileno(), True)
    # Like SIGTERM it ends the server at once: verbs recover, and commands end with their caller.
    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    before, attendance.current = attendance.current, attendance.Attendant()
    try:
        yield
    finally:
        attendance.current = before
