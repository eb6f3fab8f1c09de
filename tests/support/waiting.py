"""Wait for what happens in the background, without asserting how long it takes."""

import time
from collections.abc import Callable

DEADLINE = 20.0


def comes_true(condition: Callable[[], object], deadline: float = DEADLINE) -> bool:
    """Poll until `condition` holds. A missing file counts as "not yet"."""
    end = time.monotonic() + deadline
    while True:
        try:
            if condition():
                return True
        except (FileNotFoundError, NotADirectoryError):
            pass
        if time.monotonic() > end:
            return False
        time.sleep(0.01)
