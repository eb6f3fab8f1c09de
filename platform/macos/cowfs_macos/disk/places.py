"""Facts about where things lie."""

import os
import stat
import zlib

from cowfs_macos import darwin
from cowfs_macos.disk import entries


def path_of(fd: int) -> str:
    """A directory's ends in `/.`, by which `open_root` knows to start from the descriptor."""
    path = os.fsdecode(darwin.path_of(fd))
    if stat.S_ISDIR(os.fstat(fd).st_mode):
        path = entries.lent[fd] = os.path.join(path, ".")
    return path


def same_mount(a: str, b: str) -> bool:
    return os.stat(a).st_dev == os.stat(b).st_dev


def boot_id() -> bytes:
    text = darwin.sysctl(b"kern.bootsessionuuid", 64).rstrip(b"\0")
    return bytes.fromhex(text.decode().replace("-", ""))


def attachment(fd: int) -> int:
    """A disk that is plugged in again is noticed only if it gets another device number."""
    return zlib.crc32(boot_id() + b"%d" % os.fstat(fd).st_dev) or 1
