"""The clock that the kernel stamps files with."""

import os
import time


class Clock:
    """It keeps a nameless file to read the time from."""

    def __init__(self) -> None:
        self._fd = -1

    def now(self) -> int:
        """Nanoseconds that sort correctly among the mtimes of files written before and after.

        The system clock runs up to a tick ahead of those, and the coarse clock may lag behind them.
        """
        if self._fd < 0:
            try:
                self._fd = os.memfd_create("clock")
            except OSError:
                return time.time_ns()
            os.fstat(
                self._fd
            )  # From Linux 6.13, a file that was looked at gets a finer stamp next.
        os.utime(self._fd)
        return os.fstat(self._fd).st_mtime_ns

    def close(self) -> None:
        if self._fd >= 0:
            os.close(self._fd)
            self._fd = -1


def now() -> int:
    clock = Clock()
    try:
        return clock.now()
    finally:
        clock.close()
