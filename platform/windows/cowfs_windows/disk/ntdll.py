"""The native calls on files. Unlike Win32's they start from a directory's handle, and take a name
as it is: of any length, with a trailing dot, or that of a device."""

import _winapi
import ctypes
import errno
import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from cowfs import host

# Rights.
READ_DATA, WRITE_DATA, READ_ATTRIBUTES, WRITE_ATTRIBUTES = 0x1, 0x2, 0x80, 0x100
DELETE = 0x10000
SHARE_READ, SHARE_WRITE, SHARE_DELETE, SHARE_ALL = 1, 2, 4, 7
# Options.
DIRECTORY, NOT_DIRECTORY, DELETE_ON_CLOSE, REPARSE_POINT = 0x1, 0x40, 0x1000, 0x200000
# Classes of information.
BASIC, NAME, RENAME, LINK, NAMES, DISPOSITION, ALL, END_OF_FILE = 4, 9, 10, 11, 12, 13, 18, 20
ATTRIBUTE_TAG, NORMALIZED_NAME, ID, DISPOSITION_EX, RENAME_EX = 35, 48, 59, 64, 65

_SYNCHRONIZE, _SYNCHRONOUS, _BACKUP_INTENT, _ANY_CASE = 0x100000, 0x20, 0x4000, 0x40
_OPEN, _CREATE = 1, 2
_OBJECT_NAME = 1
_OVERFLOW, _NO_MORE_FILES, _NO_SUCH_FILE, _END = 0x80000005, 0x80000006, 0xC000000F, 0xC0000011
_FAILED = 0x80000000
_LONGEST_PATH = 1 << 16

ACCESS_DENIED, DELETE_PENDING, CANNOT_DELETE = 0xC0000022, 0xC0000056, 0xC0000121
SHARING_VIOLATION = 0xC0000043

_ERRNOS = {
    0xC0000002: errno.ENOTSUP,  # NOT_IMPLEMENTED
    0xC0000003: errno.ENOTSUP,  # INVALID_INFO_CLASS
    0xC000000D: errno.EINVAL,  # INVALID_PARAMETER
    0xC0000010: errno.ENOTSUP,  # INVALID_DEVICE_REQUEST
    0xC0000033: errno.EINVAL,  # OBJECT_NAME_INVALID
    0xC0000044: errno.ENOSPC,  # QUOTA_EXCEEDED
    0xC0000054: errno.EBUSY,  # FILE_LOCK_CONFLICT
    0xC0000061: errno.EPERM,  # PRIVILEGE_NOT_HELD
    0xC00000A2: errno.EROFS,  # MEDIA_WRITE_PROTECTED
    0xC00000BA: errno.EISDIR,  # FILE_IS_A_DIRECTORY
    0xC00000BB: errno.ENOTSUP,  # NOT_SUPPORTED
    0xC0000103: errno.ENOTDIR,  # NOT_A_DIRECTORY
    0xC0000106: errno.ENAMETOOLONG,  # NAME_TOO_LONG
    0xC0000123: errno.ENOENT,  # FILE_DELETED
    0xC0000243: errno.EBUSY,  # USER_MAPPED_FILE
    0xC0000265: errno.EMLINK,  # TOO_MANY_LINKS
    0xC0000802: errno.ENOSPC,  # DISK_QUOTA_EXCEEDED
    DELETE_PENDING: errno.ENOENT,
    SHARING_VIOLATION: errno.EBUSY,
}

_HANDLE = _POINTER = ctypes.c_void_p
_ULONG = ctypes.c_uint32
_Outcome = ctypes.c_size_t * 2  # IO_STATUS_BLOCK: the status, and a count of bytes.


class _String(ctypes.Structure):
    _fields_ = (("size", ctypes.c_uint16), ("room", ctypes.c_uint16), ("text", ctypes.c_char_p))


class _Place(ctypes.Structure):
    _fields_ = (
        ("size", _ULONG),
        ("directory", _HANDLE),
        ("name", ctypes.POINTER(_String)),
        ("flags", _ULONG),
        ("security", _POINTER),
        ("quality", _POINTER),
    )


_library = ctypes.WinDLL("ntdll")


def _bind(name: str, *arguments: Any) -> Any:
    function = _library[name]
    function.argtypes, function.restype = arguments, _ULONG
    return function


_INFORMATION = (_HANDLE, _POINTER, _POINTER, _ULONG, _ULONG)
_REQUEST = (_HANDLE, _HANDLE, _POINTER, _POINTER, _POINTER)
_create = _bind("NtCreateFile", _POINTER, _ULONG, *[_POINTER] * 3, *[_ULONG] * 4, _POINTER, _ULONG)
_query = _bind("NtQueryInformationFile", *_INFORMATION)
_query_volume = _bind("NtQueryVolumeInformationFile", *_INFORMATION)
_query_system = _bind("NtQuerySystemInformation", _ULONG, _POINTER, _ULONG, _POINTER)
_query_object = _bind("NtQueryObject", _HANDLE, _ULONG, _POINTER, _ULONG, _POINTER)
_set = _bind("NtSetInformationFile", *_INFORMATION)
_read = _bind("NtReadFile", *_REQUEST, _POINTER, _ULONG, _POINTER, _POINTER)
_write = _bind("NtWriteFile", *_REQUEST, _POINTER, _ULONG, _POINTER, _POINTER)
_control = _bind("NtFsControlFile", *_REQUEST, _ULONG, _POINTER, _ULONG, _POINTER, _ULONG)
_list = _bind("NtQueryDirectoryFile", *_REQUEST, _POINTER, *[_ULONG] * 3, _POINTER, _ULONG)
_flush = _bind("NtFlushBuffersFile", _HANDLE, _POINTER)
_win32_error = _bind("RtlNtStatusToDosError", _ULONG)


def failure(code: int, name: str | None = None, text: str | None = None) -> OSError:
    return OSError(code, text or host.strerror(code), *([] if name is None else [name]))


def error_of(status: int, name: str | None = None) -> OSError:
    """With an errno for the engine, and the status for `status_of`."""
    code = _ERRNOS.get(status)
    text = "another program has it open" if code == errno.EBUSY else None
    if code is None:
        known = ctypes.WinError(_win32_error(status))
        code = known.errno or errno.EIO
        if code == errno.EINVAL:  # Python's word for all that it does not know.
            code, text = errno.EIO, known.strerror
    error = failure(code, name, text)
    vars(error)["status"] = status
    return error


def status_of(error: OSError) -> int:
    return int(getattr(error, "status", 0))


def _check(status: int, name: str | None = None) -> None:
    if status >= _FAILED and status != _OVERFLOW:
        raise error_of(status, name)


def wide(text: str) -> bytes:
    return text.encode("utf-16-le", "surrogatepass")


def narrow(text: bytes) -> str:
    return text.decode("utf-16-le", "surrogatepass")


def open_handle(
    directory: int | None,
    name: str,
    rights: int,
    options: int = REPARSE_POINT,
    *,
    sharing: int = SHARE_ALL,
    new: int | None = None,
) -> int:
    """An empty name stands for `directory` itself, which may then be a file. Without a directory
    the name is an extended path. With `new` attributes, the object is created."""
    text = wide(name if directory is not None else "\\??" + name[3:])
    if len(text) >= _LONGEST_PATH:
        raise failure(errno.ENAMETOOLONG, name)
    spelled = ctypes.pointer(_String(len(text), len(text), text))
    place, handle = _Place(ctypes.sizeof(_Place), directory, spelled, _ANY_CASE), _HANDLE()
    status = _create(
        ctypes.byref(handle),
        rights | READ_ATTRIBUTES | _SYNCHRONIZE,
        ctypes.byref(place),
        _Outcome(),
        None,
        new or 0,
        sharing,
        _OPEN if new is None else _CREATE,
        options | _SYNCHRONOUS | _BACKUP_INTENT,
        None,
        0,
    )
    _check(status, name or None)
    return handle.value or 0


def close(handle: int) -> None:
    _winapi.CloseHandle(handle)


@contextmanager
def closing(handle: int) -> Iterator[int]:
    try:
        yield handle
    finally:
        close(handle)


def query(handle: int, kind: int, size: int) -> bytes:
    """The first `size` bytes of the answer."""
    answer = ctypes.create_string_buffer(size)
    _check(_query(handle, _Outcome(), answer, size, kind))
    return answer.raw


def query_name(handle: int, kind: int) -> str:
    answer = query(handle, kind, 1024)
    if (size := int.from_bytes(answer[:4], "little")) > len(answer) - 4:
        answer = query(handle, kind, _LONGEST_PATH + 4)
        size = int.from_bytes(answer[:4], "little")
    return narrow(answer[4 : 4 + size])


def object_name(handle: int) -> str:
    answer = ctypes.create_string_buffer(_LONGEST_PATH + 64)
    _check(_query_object(handle, _OBJECT_NAME, answer, len(answer), None))
    size, address = struct.unpack_from("@H2xP", answer)
    return narrow(ctypes.string_at(address, size))


def query_volume(handle: int, kind: int) -> bytes:
    answer = ctypes.create_string_buffer(256)
    _check(_query_volume(handle, _Outcome(), answer, len(answer), kind))
    return answer.raw


def query_system(kind: int, size: int) -> bytes:
    answer = ctypes.create_string_buffer(size)
    _check(_query_system(kind, answer, size, None))
    return answer.raw


def change(handle: int, kind: int, information: bytes, name: str | None = None) -> None:
    aligned = ctypes.create_string_buffer(information, len(information))
    _check(_set(handle, _Outcome(), aligned, len(information), kind), name)


def give_name(handle: int, kind: int, directory: int | None, name: str, flags: int = 0) -> None:
    """Rename or link, with the arguments of `open_handle`."""
    text = wide(name if directory is not None else "\\??" + name[3:])
    header = struct.pack("@IPI", flags, directory or 0, len(text))
    change(handle, kind, header + text + bytes(4), name)


def read(handle: int, offset: int, length: int) -> bytes:
    content, outcome, start = ctypes.create_string_buffer(length), _Outcome(), _offset(offset)
    status = _read(handle, None, None, None, outcome, content, length, start, None)
    if status == _END:
        return b""
    _check(status)
    return ctypes.string_at(content, outcome[1])


def write(handle: int, offset: int, content: bytes) -> int:
    """The offset -1 stands for the end of the file."""
    outcome = _Outcome()
    _check(_write(handle, None, None, None, outcome, content, len(content), _offset(offset), None))
    return int(outcome[1])


def _offset(offset: int) -> Any:
    return ctypes.byref(ctypes.c_int64(offset))


def control(handle: int, code: int, request: bytes = b"", room: int = 0) -> bytes:
    """As much of the answer as there is room for."""
    answer, outcome = ctypes.create_string_buffer(room) if room else None, _Outcome()
    given = ctypes.create_string_buffer(request, len(request)) if request else None
    _check(_control(handle, None, None, None, outcome, code, given, len(request), answer, room))
    return answer.raw[: outcome[1]] if answer else b""


def names(handle: int) -> Iterator[bytes]:
    """What is left of a directory's listing, without `.` and `..`."""
    page = ctypes.create_string_buffer(1 << 16)
    while True:
        status = _list(handle, None, None, None, _Outcome(), page, len(page), NAMES, 0, None, 0)
        if status in (_NO_MORE_FILES, _NO_SUCH_FILE):
            return
        _check(status)
        found, offset, step = page.raw, 0, 1
        while step:
            step, size = struct.unpack_from("<I4xI", found, offset)
            name = narrow(found[offset + 12 : offset + 12 + size])
            if name not in (".", ".."):
                yield os.fsencode(name)
            offset += step


def flush(handle: int) -> None:
    """What FlushFileBuffers does. The handle has to be open for writing."""
    _check(_flush(handle, _Outcome()))
