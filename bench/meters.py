"""How many bytes a directory holds, and what a process has used."""

import os
import time
from pathlib import Path


def disk_usage(directory: Path, *, but: int | None = None) -> int:
    """Counts each inode once, and the inode `but` not at all."""
    statuses = []
    for parent, directories, files in os.walk(directory):
        for name in (*directories, *files):
            try:
                statuses.append(os.lstat(os.path.join(parent, name)))
            except FileNotFoundError:
                continue  # Reclaimed in the background.
    return sum({s.st_ino: s.st_blocks * 512 for s in statuses if s.st_ino != but}.values())


def io_counters(pid: int) -> dict[str, int]:
    """`wchar` counts the bytes of write calls, `write_bytes` those of dirtied pages."""
    lines = Path(f"/proc/{pid}/io").read_text().splitlines()
    return {key: int(value) for key, value in (line.split(": ") for line in lines)}


def memory(pid: int, field: str = "VmRSS") -> int:
    """`VmRSS` is what is resident now, mapped files included, and `VmHWM` the peak of that."""
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return 1024 * next(int(line.split()[1]) for line in lines if line.startswith(f"{field}:"))


def cpu_seconds(pid: int) -> float:
    """Of all threads, past ones too, and to the nanosecond, where /proc counts in ticks."""
    # The clock that clock_getcpuclockid(3) returns, which Python does not wrap.
    return time.clock_gettime(~pid << 3 | 2)


def is_busy(pid: int) -> bool:
    """Whether a thread wants a processor, or waits for the disk."""
    for thread in Path(f"/proc/{pid}/task").iterdir():
        try:
            if (thread / "stat").read_text().rpartition(") ")[2][0] in "RD":
                return True
        except (FileNotFoundError, ProcessLookupError):
            continue
    return False
