"""Facts about where things lie."""

import struct
import zlib

from cowfs_windows.disk import descriptors, entries, ntdll, spelling

_TIME_OF_DAY = 3
_BOOT = struct.Struct("<q24xq8x")  # when the system started; how far the clock was set since


def path_of(fd: int) -> str:
    """A path to an open object. It may be of any length, and takes no forward slashes."""
    return spelling.path_of(descriptors.handle_of(fd))


def same_mount(a: str, b: str) -> bool:
    """Whether link and rename work between two directories."""
    return _volume_of(a) == _volume_of(b)


def _volume_of(path: str) -> int:
    fd = entries.open_root(path)
    try:
        return descriptors.about(fd).volume.serial
    finally:
        entries.close(fd)


def boot_id() -> bytes:
    """Sixteen bytes that change whenever the machine starts."""
    started, bias = _BOOT.unpack(ntdll.query_system(_TIME_OF_DAY, _BOOT.size))
    return int(started - bias).to_bytes(16, signed=True)


def attachment(fd: int) -> int:
    """A number, never 0, that changes when the machine starts. It misses a disk's unplugging."""
    return zlib.crc32(boot_id() + b"%d" % descriptors.about(fd).volume.serial) or 1
