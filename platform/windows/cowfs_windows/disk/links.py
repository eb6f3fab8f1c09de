"""Symlinks and junctions, as the target that the engine records.

The target also has to tell the three kinds apart. A junction's is its native path, `\\??\\C:\\...`.
A symlink's has forward slashes, and ends with one if it is a link to a directory.
"""

import errno
import os
import struct

from cowfs_windows.disk import ntdll

GET, SET = 0x900A8, 0x900A4
LONGEST = 16 << 10

_JUNCTION, _SYMLINK = 0xA0000003, 0xA000000C
_HEADER = struct.Struct("<IH2x4H")  # tag, size; offset and size of the native and the shown name
_RELATIVE = 1
_NATIVE = "\\??\\"


def is_to_directory(target: bytes) -> bool:
    return target.endswith(b"/") or target.startswith(_NATIVE.encode())


def target_of(point: bytes, *, to_directory: bool) -> bytes:
    tag = int.from_bytes(point[:4], "little")
    if tag not in (_JUNCTION, _SYMLINK):
        raise ntdll.failure(errno.ENOTSUP, text=f"it is a link of an unknown kind, {tag:#x}")
    _, _, offset, size, _, _ = _HEADER.unpack_from(point)
    start = _HEADER.size + (4 if tag == _SYMLINK else 0) + offset
    text = ntdll.narrow(point[start : start + size])
    if tag == _JUNCTION:
        return os.fsencode(text)
    text = _shown(text).replace("\\", "/")
    return os.fsencode(text.removesuffix("/") + "/" if to_directory else text.rstrip("/"))


def point_for(target: bytes) -> bytes:
    text = os.fsdecode(target)
    if text.startswith(_NATIVE):
        tag, flags, native = _JUNCTION, b"", text
    else:
        text = text.replace("/", "\\")
        drive, rest = os.path.splitdrive(text)
        native = drive + (rest if rest == "\\" else rest.removesuffix("\\"))
        if drive:
            native = _NATIVE + ("UNC" + native[1:] if drive.startswith("\\\\") else native)
        tag, flags = _SYMLINK, (0 if drive else _RELATIVE).to_bytes(4, "little")
    first, second = ntdll.wide(native), ntdll.wide(_shown(native))
    body = flags + first + b"\0\0" + second + b"\0\0"
    if _HEADER.size + len(body) > LONGEST:
        raise ntdll.failure(errno.ENAMETOOLONG)
    return _HEADER.pack(tag, 8 + len(body), 0, len(first), len(first) + 2, len(second)) + body


def _shown(native: str) -> str:
    if native.startswith(_NATIVE + "UNC\\"):
        return "\\" + native.removeprefix(_NATIVE + "UNC")
    return native.removeprefix(_NATIVE)
