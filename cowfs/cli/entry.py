"""The program. Until `main` can answer a Ctrl-C, the kernel keeps it."""

# `signal` would first import `enum`.
import _signal  # type: ignore[import-not-found]


def run() -> int:
    _signal.pthread_sigmask(_signal.SIG_BLOCK, {_signal.SIGINT})
    from cowfs.cli.main import main

    return main(exiting=True)
