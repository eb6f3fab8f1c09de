"""What other programs do to files, through Win32."""

import _winapi
import ctypes
import errno
import os
from contextlib import contextmanager

import pytest

SHARE_READ, SHARE_WRITE, SHARE_DELETE = 1, 2, 4
DELETE_ON_CLOSE = 0x04000000
IS_WINE = hasattr(ctypes.WinDLL("ntdll"), "wine_get_version")


@contextmanager
def holding(path, sharing, flags=0, access=_winapi.GENERIC_READ):
    handle = _winapi.CreateFile(str(path), access, sharing, 0, _winapi.OPEN_EXISTING, flags, 0)
    try:
        yield
    finally:
        _winapi.CloseHandle(handle)


def set_attributes(path, flags):
    assert ctypes.WinDLL("kernel32").SetFileAttributesW(str(path), flags)


def attributes_of(path):
    return os.lstat(path).st_file_attributes


def literal(path):
    """Win32 leaves such a path as it is."""
    return "\\\\?\\" + str(path)


@contextmanager
def failing_with(code):
    with pytest.raises(OSError) as caught:
        yield caught
    assert errno.errorcode[caught.value.errno] == errno.errorcode[code]
