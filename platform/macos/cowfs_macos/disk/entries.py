"""Names in directories."""

import contextlib
import ctypes
import errno
import fcntl
import os
import socket
import stat

from cowfs.disk.posix import locked as locked
from cowfs_macos import darwin
from cowfs_macos.disk import handles
from cowfs_macos.disk.handles import usable

NOREPLACE = 1
EXCHANGE = 2
WHITEOUT = 4

LOCATE = darwin.O_SYMLINK
READ = handles.READ
WRITE = os.O_RDWR | os.O_NONBLOCK
DIRECTORY = os.O_DIRECTORY

_RENAME_FLAGS = {NOREPLACE: 4, EXCHANGE: 2}  # RENAME_EXCL, RENAME_SWAP
_LONGEST_TARGET = 4096
_CLONE_NOOWNERCOPY = 2
_UNREMOVABLE = stat.UF_IMMUTABLE | stat.UF_APPEND | stat.SF_IMMUTABLE | stat.SF_APPEND

lent: dict[int, str] = {}
"""The paths that `places.path_of` has given out for directories that are still open."""


def open_root(path: str) -> int:
    start = None
    for fd, known in list(lent.items()):
        if f"{path}/".startswith(f"{known}/"):
            start, path = fd, f".{path[len(known) :]}"
            break
    try:
        fd = os.open(path, READ | DIRECTORY, dir_fd=start)
    except PermissionError:
        fd = os.open(path, darwin.O_SEARCH, dir_fd=start)
    handles.roots.add(handles.enter(fd))
    return fd


def open_entry(directory: int, name: bytes, access: int) -> int:
    if access & LOCATE:
        return handles.locate(usable(directory), name, only_directory=bool(access & DIRECTORY))
    try:
        fd = os.open(name, access | os.O_NOFOLLOW | os.O_NOCTTY, dir_fd=usable(directory))
    except OSError as error:
        if error.errno == errno.EOPNOTSUPP:  # A socket.
            raise darwin.failure(errno.ENXIO) from None
        raise
    return handles.enter(fd, (directory, name))


def reopen(fd: int, access: int) -> int:
    """A file that has lost its last name keeps the access that it was opened with."""
    if access & LOCATE:
        return duplicate(fd)
    if handles.is_token(fd):
        return handles.open_again(fd, access)
    kind = stat.S_IFMT(os.fstat(fd).st_mode)
    if kind == stat.S_IFLNK:
        raise darwin.failure(errno.ELOOP)
    if kind == stat.S_IFDIR:
        # Never a duplicate, which would share its lock and its place in the listing.
        try:
            return handles.enter(os.open(b".", access, dir_fd=fd))
        except PermissionError:
            return handles.open_again(fd, access)
    if fcntl.fcntl(fd, fcntl.F_GETFL) & os.O_ACCMODE in (os.O_RDWR, access & os.O_ACCMODE):
        return duplicate(fd)
    return handles.open_again(fd, access)


def duplicate(fd: int) -> int:
    copy = handles.duplicate(fd)
    if fd in handles.roots:
        handles.roots.add(copy)
    return copy


def close(fd: int) -> None:
    lent.pop(fd, None)
    handles.close(fd)


def status(directory: int, name: bytes) -> os.stat_result:
    found = os.lstat(name, dir_fd=usable(directory))
    handles.sight(found, (directory, name))
    return found


def lacks(directory: int, name: bytes) -> bool:
    try:
        status(directory, name)
    except OSError:
        return True
    return False


def has_xattrs(directory: int, name: bytes) -> bool:
    from cowfs_macos.disk import attributes

    try:
        fd = open_entry(directory, name, LOCATE)
        try:
            return bool(attributes.xattr_names(fd))
        finally:
            close(fd)
    except OSError:
        return True


def generation(directory: int, name: bytes = b"") -> int:
    """macOS tells only root. APFS never gives an inode number out twice."""
    return 0


def names(directory: int) -> list[bytes]:
    try:
        fd = reopen(directory, READ | DIRECTORY)
    except FileNotFoundError:
        return []  # It has been removed.
    try:
        return [os.fsencode(name) for name in os.listdir(fd)]
    finally:
        close(fd)


def create(directory: int, name: bytes, mode: int) -> int:
    fd = os.open(name, os.O_RDWR | os.O_CREAT | os.O_EXCL, mode, dir_fd=usable(directory))
    return handles.enter(fd, (directory, name))


def clone(fd: int, directory: int, name: bytes) -> bool:
    if getattr(os.fstat(fd), "st_flags", 0) & _UNREMOVABLE:
        return False  # The clone would have these flags too.
    try:
        darwin.call("fclonefileat", fd, usable(directory), name, _CLONE_NOOWNERCOPY)
    except OSError as error:
        if error.errno not in (errno.EXDEV, *darwin.UNSUPPORTED):
            raise
        return False
    return True


def create_nameless(directory: int, mode: int) -> int:
    raise darwin.failure(errno.ENOTSUP)


def make(directory: int, name: bytes, mode: int, device: int = 0, target: bytes = b"") -> None:
    usable(directory)
    if stat.S_ISDIR(mode):
        os.mkdir(name, stat.S_IMODE(mode), dir_fd=directory)
    elif stat.S_ISLNK(mode):
        os.symlink(target, name, dir_fd=directory)
    elif stat.S_ISREG(mode):
        close(create(directory, name, stat.S_IMODE(mode)))
    elif stat.S_ISSOCK(mode):
        _make_socket(directory, name, mode)
    else:
        darwin.call("mknodat", directory, name, mode, device)


def _make_socket(directory: int, name: bytes, mode: int) -> None:
    """Only binding makes one."""
    try:
        with socket.socket(socket.AF_UNIX) as endpoint, darwin.inside(directory):
            endpoint.bind(name)
    except OSError as error:
        # Python's own complaint about the name's length has no number.
        code = errno.EEXIST if error.errno == errno.EADDRINUSE else error.errno
        raise darwin.failure(code or errno.ENAMETOOLONG) from None
    os.chmod(name, stat.S_IMODE(mode), dir_fd=directory, follow_symlinks=False)


def link(fd: int, directory: int, name: bytes) -> None:
    usable(directory)
    with handles.naming(fd) as (source, old_name):
        wanted = handles.status(fd)
        try:
            os.link(old_name, name, src_dir_fd=source, dst_dir_fd=directory, follow_symlinks=False)
        except OSError as error:
            # Which is how Linux says that a filesystem has no links.
            raise darwin.failure(errno.EPERM) if error.errno == errno.ENOTSUP else error from None
    if not os.path.samestat(status(directory, name), wanted):
        unlink(directory, name)  # The old name went to another object in that very moment.
        raise darwin.failure(errno.ESTALE)


def rename(source: int, name: bytes, target: int, new_name: bytes, flags: int = 0) -> None:
    usable(source)
    usable(target)
    if not (flags and _rename_with(flags, source, name, target, new_name)):
        os.rename(name, new_name, src_dir_fd=source, dst_dir_fd=target)
    with contextlib.suppress(OSError):
        status(target, new_name)
        if flags & EXCHANGE:
            status(source, name)


def _rename_with(flags: int, *names: int | bytes) -> bool:
    if flags not in _RENAME_FLAGS:
        raise darwin.failure(errno.EINVAL)
    try:
        darwin.call("renameatx_np", *names, _RENAME_FLAGS[flags])
    except OSError as error:
        if flags != NOREPLACE or error.errno != errno.ENOTSUP:
            raise
        return False  # Callers have looked, so only a race goes unnoticed.
    return True


def unlink(directory: int, name: bytes) -> None:
    try:
        os.unlink(name, dir_fd=usable(directory))
    except PermissionError as error:
        if error.errno == errno.EPERM and stat.S_ISDIR(status(directory, name).st_mode):
            raise darwin.failure(errno.EISDIR) from None
        raise


def remove_directory(directory: int, name: bytes) -> None:
    os.rmdir(name, dir_fd=usable(directory))


def read_link(fd: int) -> bytes:
    if handles.is_token(fd):
        with handles.naming(fd) as (directory, name):
            return os.readlink(name, dir_fd=directory)
    target = ctypes.create_string_buffer(_LONGEST_TARGET)
    length = darwin.call("freadlink", fd, target, ctypes.c_size_t(_LONGEST_TARGET))
    return target.raw[:length]
