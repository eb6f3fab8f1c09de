"""Facts about where things lie."""

import os

from cowfs.disk import entries


def same_mount(a: str, b: str) -> bool:
    """Whether link and rename work between two directories. Two bind mounts of one disk fail."""
    return _mount_of(a) == _mount_of(b)


def _mount_of(path: str) -> tuple[int, list[str]]:
    fd = entries.open_root(path)
    try:
        with open(f"/proc/self/fdinfo/{fd}", encoding="ascii") as info:
            return os.fstat(fd).st_dev, [line for line in info if line.startswith("mnt_id:")]
    finally:
        os.close(fd)


def boot_id() -> bytes:
    """Sixteen bytes that change whenever the machine starts."""
    with open("/proc/sys/kernel/random/boot_id", encoding="ascii") as source:
        return bytes.fromhex(source.read().strip().replace("-", ""))
