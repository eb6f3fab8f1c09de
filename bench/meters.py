"""How many bytes a directory holds, and how many a process has written."""

import os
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
