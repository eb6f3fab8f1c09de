"""Names and paths, as the engine and as Windows spell them."""

import ctypes
import errno
import os
import re

from cowfs_windows import kernel32
from cowfs_windows.disk import ntdll

_FORBIDDEN = re.compile(r'[\x00-\x1f\\:*?"<>|]')
"""A backslash would lead into a directory unchecked, and a colon into another file's stream."""
_MOST_UNITS = 255
_MOST_BYTES = 480
"""A name is part of the journal's keys, which end at 511 bytes."""
_EXTENDED = "\\\\?\\"


def text_of(name: bytes, *, new: bool = False) -> str:
    """One name. Nothing has one that Windows cannot spell, and nothing `new` can get it."""
    code = errno.EINVAL if new else errno.ENOENT
    try:
        text = os.fsdecode(name)
    except UnicodeError:
        shown = name.decode(errors="backslashreplace")
        raise ntdll.failure(code, shown, "a name on Windows must be UTF-8") from None
    if found := _FORBIDDEN.search(text):
        raise ntdll.failure(code, text, f"a name on Windows cannot hold {found[0]!r}")
    if text in ("", ".", ".."):
        raise ntdll.failure(code, text)
    if len(name) > _MOST_BYTES or len(ntdll.wide(text)) > 2 * _MOST_UNITS:
        raise ntdll.failure(errno.ENAMETOOLONG, text)
    return text


def extended(path: str) -> str:
    """The form of a path that has no limit on its length."""
    if path.startswith(_EXTENDED):
        return path.replace("/", "\\")
    path = os.path.abspath(path)
    if path.startswith("\\\\.\\"):
        return _EXTENDED + path[4:]
    return _EXTENDED + ("UNC" + path[1:] if path.startswith("\\\\") else path)


def path_of(handle: int) -> str:
    """Where an open object lies now, as an extended path."""
    found = ctypes.create_unicode_buffer(1 << 15)
    try:
        kernel32.get_final_path(handle, found, len(found), 0)
        path = str(found.value)
    except OSError:  # Its volume has no letter.
        path = ntdll.object_name(handle)
        path = _EXTENDED + (path[4:] if path.startswith("\\??\\") else f"GLOBALROOT{path}")
    return path if path.endswith(":\\") else path.rstrip("\\")


def stored_path(handle: int) -> str:
    """From the volume's root, with each name as its directory lists it: in its true case, and
    never the short one."""
    try:
        return ntdll.query_name(handle, ntdll.NORMALIZED_NAME)
    except OSError as error:
        # A server, or a directory above that may not be listed, can deny the better answer.
        if error.errno not in (errno.ENOTSUP, errno.EINVAL, errno.EACCES):
            raise
        return ntdll.query_name(handle, ntdll.NAME)


def stored_name(handle: int) -> str:
    return stored_path(handle).rpartition("\\")[2]
