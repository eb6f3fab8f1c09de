"""Long output on a terminal goes through the user's pager."""

import contextlib
import os
import shlex
import shutil
import signal
import subprocess
from collections.abc import Iterator
from typing import TextIO, cast

from cowfs.cli.console import Console

_DEFAULT = "less -FRX"
_SHELL_SYNTAX = frozenset("|&;<>()$`*?[~=\n")


@contextlib.contextmanager
def paged(console: Console, *, enabled: bool = True) -> Iterator[None]:
    """Within the block, `console.out` writes to a pager, still as to a terminal.

    Quitting the pager ends the block early and quietly. Print hints after the block.
    """
    out = console.out
    pager = _start(console) if enabled and out.is_terminal and not console.as_json else None
    if pager is None:
        yield
        return
    assert pager.stdin is not None
    terminal, out.file = out.file, cast(TextIO, pager.stdin)
    try:
        with contextlib.suppress(BrokenPipeError):
            yield
    finally:
        out.file = terminal
        # As in git, Ctrl-C is the pager's: were we to exit first, it would lose the terminal.
        before = signal.signal(signal.SIGINT, signal.SIG_IGN)
        try:
            with contextlib.suppress(BrokenPipeError):
                pager.stdin.close()
            pager.wait()
        finally:
            signal.signal(signal.SIGINT, before)


def _start(console: Console) -> "subprocess.Popen[str] | None":
    chosen = os.environ.get("COWFS_PAGER", os.environ.get("PAGER"))
    command = _DEFAULT if chosen is None else chosen
    if command.strip() in ("", "cat") or (chosen is None and os.environ.get("TERM") == "dumb"):
        return None
    if not _exists(command):
        if chosen is not None:
            console.warn(f"cannot run the pager `{command}`; check COWFS_PAGER and PAGER")
        return None
    console.out.file.flush()
    return subprocess.Popen(
        command,
        shell=True,
        stdin=subprocess.PIPE,
        # So that a plain `less` or `lv` shows colours too.
        env={"LESS": "FRX", "LV": "-c", **os.environ},
        encoding=console.out.file.encoding,
        errors="backslashreplace",
    )


def _exists(command: str) -> bool:
    try:
        program = shlex.split(command)[0]
    except ValueError:
        return False
    return not _SHELL_SYNTAX.isdisjoint(program) or shutil.which(program) is not None
