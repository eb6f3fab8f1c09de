"""Starting a daemon as a copy of the command, which has loaded half of its code already.

Only the command line may: a program that uses the Python API has threads and memory of its own.
"""

# The child has no other thread, so an import that the watch for stuck daemons had begun would
# never end there. This is its only one.
import ctypes  # noqa: F401
import gc
import os
import signal
import sys
from contextlib import suppress
from importlib import import_module

from cowfs.service import attendance

_ARGUMENT_BOUNDS = slice(45, 47)
"""Of the fields of /proc/PID/stat that follow the name."""


def split_off(directory: str, lock: int, channel: int, log: int) -> None:
    """The daemon is a grandchild, so that the command has no child to reap. SIGINT is held."""
    if child := os.fork():
        # A parent that ignores SIGCHLD passes that on.
        with suppress(ChildProcessError):
            os.waitpid(child, 0)
        return
    status = 1
    try:
        _detach(log, keep=(lock, channel))
        if os.fork():
            status = 0
        else:
            _retitle(f"cowfs daemon {directory}")
            status = import_module("cowfs.service.startup").main(directory, lock, channel)
    except BaseException:
        sys.__excepthook__(*sys.exc_info())
    finally:
        # The frames below are the command's, and must never go on.
        os._exit(status)


def _detach(log: int, keep: tuple[int, int]) -> None:
    """Leave this process as a new program would find it."""
    sys.setprofile(None)
    # Also, a collected file of the command's would close a descriptor that is the daemon's by then.
    gc.disable()
    gc.freeze()
    os.setsid()
    os.chdir("/")
    for target, source in enumerate((os.open(os.devnull, os.O_RDONLY), log, log)):
        os.dup2(source, target)
    for descriptor in map(int, os.listdir("/proc/self/fd")):
        if descriptor > 2 and descriptor not in keep:
            with suppress(OSError):
                os.close(descriptor)
    signal.set_wakeup_fd(-1)
    for number in signal.valid_signals():
        if callable(signal.getsignal(number)):
            signal.signal(number, signal.SIG_DFL)
    attendance.current, sys.unraisablehook = attendance.Attendant(), sys.__unraisablehook__


def _retitle(title: str) -> None:
    """Or a `pkill -f make` would take the daemon of `cowfs run -- make` for its command."""
    with suppress(OSError), open("/proc/self/stat", "rb") as file:
        start, end = map(int, file.read().rpartition(b")")[2].split()[_ARGUMENT_BOUNDS])
        with open("/proc/self/mem", "wb", buffering=0) as memory:
            memory.seek(start)
            memory.write(os.fsencode(title)[: end - start - 1].ljust(end - start, b"\0"))
