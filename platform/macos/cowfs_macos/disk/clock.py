"""The clock that the kernel stamps files with, which on macOS is the system's own."""

import time


class Clock:
    def now(self) -> int:
        return now()

    def close(self) -> None:
        pass


def now() -> int:
    """It is read in microseconds, and files are stamped in nanoseconds. So wait for the next."""
    began = time.time_ns()
    while (moment := time.time_ns()) == began:
        pass
    return moment
