"""The clock that Windows stamps files with, which is the system's own."""

import time


class Clock:
    def now(self) -> int:
        return now()

    def close(self) -> None:
        pass


def now() -> int:
    """Nanoseconds that sort correctly among the mtimes of files written before and after."""
    return time.time_ns()
