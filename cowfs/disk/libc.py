"""The C library, for the calls that `os` lacks."""

from cowfs.disk.posix import checked as checked
from cowfs.disk.posix import libc as libc


def through(fd: int) -> bytes:
    """A path to exactly the object behind `fd`, for calls that refuse an O_PATH descriptor.

    The kernel jumps to the object and stops there, even if it is a symlink or is mounted over.
    """
    return b"/proc/self/fd/%d" % fd
