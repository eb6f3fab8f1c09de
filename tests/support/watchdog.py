"""Clean up after a test that hangs in a mount, or a pytest that dies.

A call that a FUSE daemon never answers cannot be interrupted by pytest's alarm, and a page fault
even holds the GIL. So this is a process: python -m tests.support.watchdog DIRECTORY.
Each line on its input gives the seconds until it steps in; the end of input means now.
"""

import os
import select
import sys
from pathlib import Path

from tests.support import leftovers


def watch(root: Path) -> None:
    patience = None
    while True:
        if not select.select([0], [], [], patience)[0]:
            leftovers.clear(root)
            patience = None
        elif lines := os.read(0, 4096).split():
            patience = float(lines[-1]) or None
        else:
            leftovers.clear(root)
            return


if __name__ == "__main__":
    watch(Path(sys.argv[1]))
