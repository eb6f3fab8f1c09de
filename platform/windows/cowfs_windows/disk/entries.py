"""Names in directories."""

import _winapi
import contextlib
import errno
import os
import stat
from collections.abc import Iterator

from cowfs_windows import kernel32
from cowfs_windows.disk import attributes, descriptors, facts, links, ntdll, spelling, unnaming
from cowfs_windows.disk.descriptors import Remains
from cowfs_windows.disk.facts import Status, Volume
from cowfs_windows.disk.finding import Place, place

NOREPLACE = 1
EXCHANGE = 2
WHITEOUT = 4

LOCATE = 0x10
"""Opens anything, and no other program's use of it is in the way."""
READ = 0x20
WRITE = 0x40
DIRECTORY = 0x80

_RIGHTS = {
    LOCATE: 0,
    READ: ntdll.READ_DATA,
    WRITE: ntdll.READ_DATA | ntdll.WRITE_DATA | ntdll.WRITE_ATTRIBUTES,
}
_WITHOUT_IDS = ("FAT", "FAT32", "exFAT")


def open_root(path: str) -> int:
    """Open a directory that the user named. Only here may symlinks be followed."""
    handle = ntdll.open_handle(None, spelling.extended(path), 0, ntdll.DIRECTORY)
    try:
        volume = facts.volume_of(handle)
        if volume.format in _WITHOUT_IDS:
            text = f"{volume.format} gives files no lasting ids; cowfs needs NTFS or ReFS"
            raise ntdll.failure(errno.ENOTSUP, path, text)
    except OSError:
        ntdll.close(handle)
        raise
    return _adopt(handle, 0, volume)


def open_entry(directory: int, name: bytes, access: int) -> int:
    if name == b"..":
        return open_root(os.path.dirname(spelling.path_of(descriptors.handle_of(directory))))
    with place(directory, name) as found:
        fd = _adopt(found.open(), 0, found.volume)
    if access == LOCATE:
        return fd
    if access == LOCATE | DIRECTORY and descriptors.about(fd).status.is_directory:
        return fd
    try:
        return reopen(fd, access)
    except OSError as error:
        error.filename = found.name
        raise
    finally:
        close(fd)


def reopen(fd: int, access: int) -> int:
    known, rights = descriptors.about(fd), _RIGHTS[access & ~DIRECTORY]
    if access & DIRECTORY and not known.status.is_directory:
        raise ntdll.failure(errno.ENOTDIR)
    if rights and stat.S_ISLNK(known.status.st_mode):
        raise ntdll.failure(errno.ELOOP)
    if access & WRITE and known.status.is_directory:
        raise ntdll.failure(errno.EISDIR)
    if not rights or not known.handle:
        return descriptors.duplicate(fd)
    try:
        handle = descriptors.with_rights(known, rights)
    except FileNotFoundError:  # It has lost its name.
        needed = rights & ~ntdll.WRITE_ATTRIBUTES
        if known.rights & needed != needed:
            raise ntdll.failure(errno.ESTALE) from None
        return descriptors.duplicate(fd)
    return _adopt(handle, rights, known.volume, known.remains)


def _adopt(handle: int, rights: int, volume: Volume, remains: Remains | None = None) -> int:
    try:
        found = facts.status_of(handle, volume)
    except OSError:
        ntdll.close(handle)
        raise
    return descriptors.adopt(handle, rights, volume, found, remains)


def duplicate(fd: int) -> int:
    return descriptors.duplicate(fd)


def close(fd: int) -> None:
    """A file that was made read-only cannot be flushed later: see `flushing.flush`."""
    try:
        known = descriptors.about(fd)
        if known.handle and known.rights & ntdll.WRITE_DATA and known.status.is_read_only:
            ntdll.flush(known.handle)
    finally:
        descriptors.close(fd)


def status(directory: int, name: bytes) -> Status:
    with place(directory, name) as found:
        return found.status()


def lacks(directory: int, name: bytes) -> bool:
    """By any spelling. Also true where `status` would fail for another reason."""
    try:
        with place(directory, name) as found:
            ntdll.close(found.open_any_spelling())
    except OSError:
        return True
    return False


def has_xattrs(directory: int, name: bytes) -> bool:
    """Also true if that cannot be told."""
    try:
        return bool(attributes.shown_flags(status(directory, name)))
    except OSError:
        return True


def generation(directory: int, name: bytes = b"") -> int:
    """What tells apart two objects that had one inode number; 0 if the filesystem won't say."""
    try:
        return (status(directory, name) if name else descriptors.about(directory).status).generation
    except OSError:
        return 0


def names(directory: int) -> list[bytes]:
    known = descriptors.about(directory)
    if not known.status.is_directory:
        raise ntdll.failure(errno.ENOTDIR)
    if not known.handle:
        return []
    with ntdll.closing(descriptors.with_rights(known, ntdll.READ_DATA)) as handle:
        return list(ntdll.names(handle))


def create(directory: int, name: bytes, mode: int) -> int:
    with place(directory, name, new=True) as new:
        handle = new.create(_RIGHTS[WRITE], ntdll.NOT_DIRECTORY, _flags_for(mode))
    return _adopt(handle, _RIGHTS[WRITE], new.volume)


def clone(fd: int, directory: int, name: bytes) -> bool:
    """NTFS shares no blocks."""
    return False


def create_nameless(directory: int, mode: int) -> int:
    inside = Place(descriptors.handle_of(directory), "", descriptors.about(directory).volume)
    handle, remains = unnaming.nameless(inside, _RIGHTS[WRITE], _flags_for(mode))
    return _adopt(handle, _RIGHTS[WRITE], inside.volume, remains)


def _flags_for(mode: int) -> int:
    read_only = 0 if mode & stat.S_IWUSR else stat.FILE_ATTRIBUTE_READONLY
    return stat.FILE_ATTRIBUTE_ARCHIVE | read_only


def make(directory: int, name: bytes, mode: int, device: int = 0, target: bytes = b"") -> None:
    """Make a directory, a symlink or a junction, as the type bits of `mode` and the target say."""
    with place(directory, name, new=True) as new:
        if stat.S_ISDIR(mode):
            ntdll.close(new.create(0, ntdll.DIRECTORY))
        elif stat.S_ISLNK(mode):
            _make_link(new, target)
        else:
            raise ntdll.failure(errno.EPERM, new.name, "Windows has no FIFOs, sockets or devices")


def _make_link(new: Place, target: bytes) -> None:
    """It begins as an empty file or directory."""
    point = links.point_for(target)
    kind = ntdll.DIRECTORY if links.is_to_directory(target) else ntdll.NOT_DIRECTORY
    with ntdll.closing(new.create(_RIGHTS[WRITE] | ntdll.DELETE, kind)) as handle:
        try:
            ntdll.control(handle, links.SET, point)
        except OSError as error:
            ntdll.change(handle, ntdll.DISPOSITION, b"\1")
            if error.errno == errno.EPERM:
                error.strerror = "Windows makes symlinks only in Developer Mode"
            error.filename = new.name
            raise


def link(fd: int, directory: int, name: bytes) -> None:
    with (
        place(directory, name, new=True) as new,
        descriptors.changeable(fd) as handle,
    ):
        try:
            ntdll.give_name(handle, ntdll.LINK, new.directory, new.name)
        except FileExistsError:
            raise new.taken() from None
        except OSError as error:
            if error.errno not in (errno.EISDIR, errno.ENOTSUP):
                raise
            raise ntdll.failure(errno.EPERM, new.name) from None


def rename(source: int, name: bytes, target: int, new_name: bytes, flags: int = 0) -> None:
    if flags & ~NOREPLACE:
        raise ntdll.failure(errno.EINVAL)
    with place(source, name) as old, place(target, new_name, new=True) as new:
        unnaming.rename(old, new, replace=not flags)


def unlink(directory: int, name: bytes) -> None:
    with place(directory, name) as found:
        unnaming.delete(found, directory=False)


def remove_directory(directory: int, name: bytes) -> None:
    with place(directory, name) as found:
        unnaming.delete(found, directory=True)


def read_link(fd: int) -> bytes:
    found = descriptors.status_of(fd)
    if not stat.S_ISLNK(found.st_mode):
        raise ntdll.failure(errno.EINVAL)
    point = ntdll.control(descriptors.handle_of(fd), links.GET, room=links.LONGEST)
    to_directory = bool(found.st_file_attributes & stat.FILE_ATTRIBUTE_DIRECTORY)
    return links.target_of(point, to_directory=to_directory)


@contextlib.contextmanager
def locked(directory: int) -> Iterator[None]:
    """Wait for an exclusive lock on a directory. It ends with the process, however that does.

    A directory takes no locks, so it is a mutex with the directory's id in its name.
    """
    name = "Global\\cowfs-{}-{}-{}".format(*descriptors.about(directory).status.identity)
    with ntdll.closing(kernel32.create_mutex(None, False, name)) as mutex:
        while _winapi.WaitForSingleObject(mutex, 100) == _winapi.WAIT_TIMEOUT:
            pass  # Ctrl-C is heard only between waits.
        try:
            yield
        finally:
            kernel32.release_mutex(mutex)
