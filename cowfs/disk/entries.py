"""Names in directories."""

import ctypes
import errno
import fcntl
import os
import stat
import zlib

from cowfs.disk.libc import checked, libc, through
from cowfs.disk.posix import locked as locked

NOREPLACE = 1
EXCHANGE = 2
WHITEOUT = 4

LOCATE = os.O_PATH
"""Opens anything, a FIFO or an unreadable file too, without touching it."""
READ = os.O_RDONLY | os.O_NONBLOCK
WRITE = os.O_RDWR | os.O_NONBLOCK
DIRECTORY = os.O_DIRECTORY
"""Added to one of those, it fails the opening of anything else."""

_AT_EMPTY_PATH = 0x1000
_FICLONE = 0x40049409
_HANDLE_BYTES = 128
_Handle = ctypes.c_char * (8 + _HANDLE_BYTES)
_EMPTY_HANDLE = bytes(ctypes.c_uint(_HANDLE_BYTES)) + bytes(4 + _HANDLE_BYTES)
_MOUNT_ID = ctypes.byref(ctypes.c_int())


def open_root(path: str) -> int:
    """Open a directory that the user named. Only here may symlinks be followed."""
    return os.open(path, os.O_PATH | os.O_DIRECTORY)


def open_entry(directory: int, name: bytes, access: int) -> int:
    return os.open(name, access | os.O_NOFOLLOW | os.O_NOCTTY, dir_fd=directory)


def reopen(fd: int, access: int) -> int:
    return os.open(through(fd), access)


def duplicate(fd: int) -> int:
    return os.dup(fd)


def close(fd: int) -> None:
    os.close(fd)


def status(directory: int, name: bytes) -> os.stat_result:
    return os.lstat(name, dir_fd=directory)


def lacks(directory: int, name: bytes) -> bool:
    """Quicker than a `status` that fails, but also true where that would for another reason."""
    return not os.access(name, os.F_OK, dir_fd=directory, follow_symlinks=False)


def has_xattrs(directory: int, name: bytes) -> bool:
    """Also true if that cannot be told."""
    return bool(libc.llistxattr(b"%s/%s" % (through(directory), name), None, 0))


def generation(directory: int, name: bytes = b"") -> int:
    """What tells apart two objects that had one inode number; 0 if the filesystem won't say."""
    handle = _Handle.from_buffer_copy(_EMPTY_HANDLE)
    if libc.name_to_handle_at(directory, name, handle, _MOUNT_ID, _AT_EMPTY_PATH) < 0:
        return 0
    return zlib.crc32(handle) + 1


def names(directory: int) -> list[bytes]:
    return os.listdir(through(directory))


def create(directory: int, name: bytes, mode: int) -> int:
    return os.open(name, os.O_RDWR | os.O_CREAT | os.O_EXCL, mode, dir_fd=directory)


def clone(fd: int, directory: int, name: bytes) -> bool:
    """Make a file that shares the blocks of an open one, and may have its attributes. False, with
    nothing made, where that cannot be done."""
    target = create(directory, name, 0o600)
    try:
        fcntl.ioctl(target, _FICLONE, fd)
    except OSError:
        unlink(directory, name)
        return False
    finally:
        os.close(target)
    return True


def create_nameless(directory: int, mode: int) -> int:
    return os.open(b".", os.O_RDWR | os.O_TMPFILE, mode, dir_fd=directory)


def make(directory: int, name: bytes, mode: int, device: int = 0, target: bytes = b"") -> None:
    """Make a directory, symlink, FIFO, socket or device, as the type bits of `mode` say."""
    if stat.S_ISDIR(mode):
        os.mkdir(name, stat.S_IMODE(mode), dir_fd=directory)
    elif stat.S_ISLNK(mode):
        os.symlink(target, name, dir_fd=directory)
    else:
        os.mknod(name, mode, device, dir_fd=directory)


def link(fd: int, directory: int, name: bytes) -> None:
    os.link(through(fd), name, dst_dir_fd=directory, follow_symlinks=True)


def rename(source: int, name: bytes, target: int, new_name: bytes, flags: int = 0) -> None:
    if flags:
        result = libc.renameat2(source, name, target, new_name, flags)
        if result == 0 or flags != NOREPLACE or ctypes.get_errno() != errno.EINVAL:
            checked(result)
            return
        # This filesystem has no NOREPLACE. Callers have looked, so only a race goes unnoticed.
    os.rename(name, new_name, src_dir_fd=source, dst_dir_fd=target)


def unlink(directory: int, name: bytes) -> None:
    os.unlink(name, dir_fd=directory)


def remove_directory(directory: int, name: bytes) -> None:
    os.rmdir(name, dir_fd=directory)


def read_link(fd: int) -> bytes:
    return os.readlink(b"", dir_fd=fd)
