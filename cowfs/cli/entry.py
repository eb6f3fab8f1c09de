"""The program. Until `main` can answer a Ctrl-C, the kernel keeps it."""

# `signal` would first import `enum`.
import _signal  # type: ignore[import-not-found]
import gc

# Importing makes this many objects, and no garbage worth a search.
_OBJECTS_AT_START = 100_000


def run() -> int:
    if hasattr(_signal, "pthread_sigmask"):
        _signal.pthread_sigmask(_signal.SIG_BLOCK, {_signal.SIGINT})
    gc.set_threshold(_OBJECTS_AT_START)
    from cowfs.cli.main import main

    status = main(exiting=True)
    gc.freeze()  # Python would search for garbage several times as it exits.
    return status
