"""What Windows says of an open object and its volume, in the terms of `stat`."""

import errno
import hashlib
import stat
import struct
from collections.abc import Iterator
from contextlib import contextmanager

from msgspec import Struct

from cowfs import host
from cowfs_windows.disk import ntdll

_EPOCH = 116_444_736_000_000_000
"""1970, in Windows' ticks of 100 ns since 1601."""
_ALL = struct.Struct("<4qI4xqqI?3xQ")
_ALL_WITH_NAME = 104
_BASIC = struct.Struct("<4qI4x")
_VOLUME_IDENTITY, _VOLUME_ABILITIES = 1, 5
_POSIX_UNLINK_RENAME = 0x400
_NAME_SURROGATE = 0x20000000
_NO_ID = (1 << 64) - 1
_INDEX_BITS = 48
_SETTABLE = 0x3127  # Read-only, hidden, system, archive, temporary, offline, not indexed.


class Volume(Struct, frozen=True, gc=False):
    serial: int
    format: str
    is_posix: bool
    """It can take a name from a file that is open."""


class Status(Struct, frozen=True, gc=False):
    """With `os.stat_result`'s field names. Python's own has the creation time as its ctime."""

    st_mode: int
    st_ino: int
    st_dev: int
    st_nlink: int
    st_size: int
    st_blocks: int
    st_atime_ns: int
    st_mtime_ns: int
    st_ctime_ns: int
    st_birthtime_ns: int
    st_file_attributes: int
    generation: int
    st_uid: int = host.user()
    st_gid: int = host.group()
    st_rdev: int = 0

    @property
    def identity(self) -> tuple[int, int, int]:
        return self.st_dev, self.st_ino, self.generation

    @property
    def is_directory(self) -> bool:
        return stat.S_ISDIR(self.st_mode)

    @property
    def is_read_only(self) -> bool:
        return bool(self.st_file_attributes & stat.FILE_ATTRIBUTE_READONLY)

    @property
    def is_filtered(self) -> bool:
        """A reparse point that is no link. Its data comes from a driver, such as OneDrive's."""
        is_reparse_point = self.st_file_attributes & stat.FILE_ATTRIBUTE_REPARSE_POINT
        return bool(is_reparse_point) and not stat.S_ISLNK(self.st_mode)


def volume_of(handle: int) -> Volume:
    (serial,) = struct.unpack_from("<8xI", ntdll.query_volume(handle, _VOLUME_IDENTITY))
    abilities = ntdll.query_volume(handle, _VOLUME_ABILITIES)
    flags, size = struct.unpack_from("<I4xI", abilities)
    name = ntdll.narrow(abilities[12 : 12 + size])
    return Volume(serial, name, bool(flags & _POSIX_UNLINK_RENAME))


def status_of(handle: int, volume: Volume) -> Status:
    fields = _ALL.unpack_from(ntdll.query(handle, ntdll.ALL, _ALL_WITH_NAME))
    birth, access, write, change, flags, allocated, size, links, _, number = fields
    generation = 0
    if volume.format == "NTFS":  # Its top bits count how often the index has been reused.
        generation, number = divmod(number, 1 << _INDEX_BITS)
    elif number == _NO_ID:  # ReFS has ids of 128 bits.
        whole = ntdll.query(handle, ntdll.ID, 24)
        number = int.from_bytes(hashlib.blake2b(whole, digest_size=8).digest())
    if flags & stat.FILE_ATTRIBUTE_REPARSE_POINT and _is_link(handle):
        mode = stat.S_IFLNK | 0o777
    elif flags & stat.FILE_ATTRIBUTE_DIRECTORY:
        mode, size, allocated = stat.S_IFDIR | 0o755, 0, 0
    else:
        mode = stat.S_IFREG | (0o444 if flags & stat.FILE_ATTRIBUTE_READONLY else 0o644)
    atime, mtime, ctime, born = [(each - _EPOCH) * 100 for each in (access, write, change, birth)]
    blocks = -(-allocated // 512)
    return Status(
        mode,
        number,
        volume.serial,
        links,
        size,
        blocks,
        atime,
        mtime,
        ctime,
        born,
        flags,
        generation,
    )


def _is_link(handle: int) -> bool:
    (tag,) = struct.unpack("<4xI", ntdll.query(handle, ntdll.ATTRIBUTE_TAG, 8))
    return bool(tag & _NAME_SURROGATE)


@contextmanager
def changeable(handle: int) -> Iterator[int]:
    """A handle through which the attributes can be set."""
    try:
        other = ntdll.open_handle(handle, "", ntdll.WRITE_ATTRIBUTES)
    except PermissionError:  # Wine denies that right to a read-only file, and does not ask for it.
        other = 0
    try:
        yield other or handle
    finally:
        if other:
            ntdll.close(other)


def set_times(handle: int, atime: int | None, mtime: int | None, ctime: int | None = None) -> None:
    ntdll.change(handle, ntdll.BASIC, _BASIC.pack(0, *map(_ticks, (atime, mtime, ctime)), 0))


def _ticks(moment: int | None) -> int:
    if moment is None:
        return 0  # Leaves the time as it is.
    if not 0 < (ticks := moment // 100 + _EPOCH) < 1 << 63:
        raise ntdll.failure(errno.EINVAL, text="Windows has no such time")
    return ticks


def set_flags(handle: int, flags: int) -> None:
    flags = flags & _SETTABLE or stat.FILE_ATTRIBUTE_NORMAL  # 0 would leave them as they are.
    ntdll.change(handle, ntdll.BASIC, _BASIC.pack(0, 0, 0, 0, flags))
