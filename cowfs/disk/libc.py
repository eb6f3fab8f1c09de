"""The C library, for the calls that `os` lacks."""

import ctypes
import os

libc = ctypes.CDLL(None, use_errno=True)


def checked(result: int) -> None:
    """Raise the OSError that a negative result stands for."""
    if result < 0:
        code = ctypes.get_errno()
        raise OSError(code, os.strerror(code))


def through(fd: int) -> bytes:
    """A path to exactly the object behind `fd`, for calls that refuse an O_PATH descriptor.

    The kernel jumps to the object and stops there, even if it is a symlink or is mounted over.
    """
    return b"/proc/self/fd/%d" % fd
