"""The clock that the kernel stamps files with."""

import os
import time


def now() -> int:
    """Nanoseconds that sort correctly among the mtimes of files written before and after.

    The system clock runs up to a tick ahead of those, and the coarse clock may lag behind them.
    """
    try:
        fd = os.memfd_create("clock")
    except OSError:
        return time.time_ns()
    try:
        os.fstat(fd)  # From Linux 6.13, a file that was looked at gets a finer stamp next.
        os.utime(fd)
        return os.fstat(fd).st_mtime_ns
    finally:
        os.close(fd)
