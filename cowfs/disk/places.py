"""Facts about where things lie."""

import os
import zlib

from cowfs.disk import entries
from cowfs.disk.libc import through


def path_of(fd: int) -> str:
    """A path to an open object, for as long as it is open."""
    return os.fsdecode(through(fd))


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


def attachment(fd: int) -> int:
    """A number, never 0, that changes whenever unsynced writes to this disk may have been lost:
    when the machine starts, and when the disk is plugged in again."""
    device = os.fstat(fd).st_dev
    identity = boot_id() + b"%d" % device
    for disk in ("", "../"):  # A partition's number is with its disk.
        try:
            with open(
                f"/sys/dev/block/{os.major(device)}:{os.minor(device)}/{disk}diskseq", "rb"
            ) as source:
                identity += source.read()
        except OSError:
            continue
        break
    return zlib.crc32(identity) or 1
