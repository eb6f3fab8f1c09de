"""The engine's errors as NTSTATUS values."""

import errno
from enum import IntEnum


class Status(IntEnum):
    INVALID_PARAMETER = 0xC000000D
    INVALID_DEVICE_REQUEST = 0xC0000010
    END_OF_FILE = 0xC0000011
    ACCESS_DENIED = 0xC0000022
    OBJECT_NAME_INVALID = 0xC0000033
    OBJECT_NAME_NOT_FOUND = 0xC0000034
    OBJECT_NAME_COLLISION = 0xC0000035
    OBJECT_PATH_NOT_FOUND = 0xC000003A
    SHARING_VIOLATION = 0xC0000043
    FILE_LOCK_CONFLICT = 0xC0000054
    DELETE_PENDING = 0xC0000056
    DISK_FULL = 0xC000007F
    FILE_INVALID = 0xC0000098
    INSUFFICIENT_RESOURCES = 0xC000009A
    MEDIA_WRITE_PROTECTED = 0xC00000A2
    FILE_IS_A_DIRECTORY = 0xC00000BA
    NOT_SUPPORTED = 0xC00000BB
    NOT_SAME_DEVICE = 0xC00000D4
    DIRECTORY_NOT_EMPTY = 0xC0000101
    NOT_A_DIRECTORY = 0xC0000103
    NAME_TOO_LONG = 0xC0000106
    TOO_MANY_OPENED_FILES = 0xC000011F
    CANNOT_DELETE = 0xC0000121
    IO_DEVICE_ERROR = 0xC0000185
    USER_MAPPED_FILE = 0xC0000243
    VOLUME_DISMOUNTED = 0xC000026E
    FILE_TOO_LARGE = 0xC0000904


class RefusedError(Exception):
    def __init__(self, status: Status) -> None:
        super().__init__(status.name)
        self.status = status


_BY_ERRNO = {
    errno.EACCES: Status.ACCESS_DENIED,
    errno.EBUSY: Status.SHARING_VIOLATION,
    errno.EDQUOT: Status.DISK_FULL,
    errno.EEXIST: Status.OBJECT_NAME_COLLISION,
    errno.EFBIG: Status.FILE_TOO_LARGE,
    errno.EINVAL: Status.INVALID_PARAMETER,
    errno.EISDIR: Status.FILE_IS_A_DIRECTORY,
    errno.EMFILE: Status.TOO_MANY_OPENED_FILES,
    errno.ENAMETOOLONG: Status.NAME_TOO_LONG,
    errno.ENOENT: Status.OBJECT_NAME_NOT_FOUND,
    errno.ENOMEM: Status.INSUFFICIENT_RESOURCES,
    errno.ENOSPC: Status.DISK_FULL,
    errno.ENOTCONN: Status.VOLUME_DISMOUNTED,
    errno.ENOTDIR: Status.NOT_A_DIRECTORY,
    errno.ENOTEMPTY: Status.DIRECTORY_NOT_EMPTY,
    errno.ENOTSUP: Status.NOT_SUPPORTED,
    errno.EPERM: Status.ACCESS_DENIED,
    errno.EROFS: Status.MEDIA_WRITE_PROTECTED,
    errno.ESTALE: Status.FILE_INVALID,
    errno.EXDEV: Status.NOT_SAME_DEVICE,
}
_IN_USE = (Status.FILE_LOCK_CONFLICT, Status.USER_MAPPED_FILE, Status.DELETE_PENDING)
"""What the disk layer may have heard from Windows, and no errno tells apart."""


def status_of(error: OSError) -> Status:
    heard = getattr(error, "status", 0)
    if heard in _IN_USE:
        return Status(heard)
    return _BY_ERRNO.get(error.errno or 0, Status.IO_DEVICE_ERROR)
