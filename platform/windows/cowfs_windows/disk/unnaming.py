"""Renaming and deleting, whether or not the object is open or read-only.

NTFS does this as POSIX does since Windows 10. Elsewhere a deleted file keeps its name until its
last handle is closed, so it is first moved to *limbo*, the directory for temporary files.
"""

import errno
import os
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from cowfs_windows.disk import descriptors, facts, ntdll, spelling
from cowfs_windows.disk.descriptors import Absent, Remains
from cowfs_windows.disk.facts import Status
from cowfs_windows.disk.finding import Place
from cowfs_windows.disk.patience import patiently

_DELETE_AT_ONCE = 0x13  # Delete, as POSIX does, even if it is read-only.
_REPLACE, _REPLACE_AT_ONCE = 0x01, 0x43
_IN_USE = [ntdll.ACCESS_DENIED, ntdll.DELETE_PENDING]
"""What a rename says of an open file below a directory, or in the way."""


def delete(place: Place, *, directory: bool) -> None:
    with ntdll.closing(place.open()) as handle:
        status, stored = facts.status_of(handle, place.volume), spelling.stored_path(handle)
    if status.is_directory != directory:
        raise ntdll.failure(errno.ENOTDIR if directory else errno.EISDIR, place.name)
    ours = descriptors.on(status)
    if place.volume.is_posix and not directory:
        _prepare_for_namelessness(ours, stored)
        _delete_at_once(place)
        return
    with descriptors.making_way(ours):
        if not directory:
            _delete_from_limbo(place, status, [each for each in ours if each.stored == stored])
            return
        if place.volume.is_posix:
            _delete_at_once(place)
        else:
            _delete_directory(place, status)
        for each in ours:
            each.path = None


def _prepare_for_namelessness(ours: list[Absent], stored: str) -> None:
    """A handle whose name is gone cannot be opened again, so it gets its rights beforehand."""
    for each in ours:
        if each.stored == stored:
            descriptors.widen(each.fd)


def _delete_at_once(place: Place) -> None:
    with ntdll.closing(place.open(ntdll.DELETE)) as handle:
        flags = _DELETE_AT_ONCE.to_bytes(4, "little")
        place.patiently(
            lambda: ntdll.change(handle, ntdll.DISPOSITION_EX, flags, place.name),
            ntdll.CANNOT_DELETE,  # It is running.
        )


def _delete_directory(place: Place, status: Status) -> None:
    with ntdll.closing(place.open(ntdll.DELETE)) as handle, _writable(handle, status):
        ntdll.change(handle, ntdll.DISPOSITION, b"\1", place.name)


def _delete_from_limbo(place: Place, status: Status, ours: list[Absent]) -> None:
    with ntdll.closing(place.open(ntdll.DELETE)) as handle:
        path = _to_limbo(handle, ntdll.RENAME, place)
        try:
            remains = _doomed(path, status, place)
        except OSError:  # It is running.
            ntdll.give_name(handle, ntdll.RENAME, place.directory, place.name)
            raise
    for each in ours:
        each.path, each.remains = path, remains


def _limbo_name() -> str:
    return f".cowfs-deleted-{os.urandom(8).hex()}"


def _to_limbo(handle: int, how: int, place: Place) -> str:
    """If limbo is on another volume, the file's own directory has to do."""
    name = _limbo_name()
    try:
        path = spelling.extended(os.path.join(tempfile.gettempdir(), name))
        ntdll.give_name(handle, how, None, path)
    except OSError:
        ntdll.give_name(handle, how, place.directory, name)
        return Place(place.directory, name, place.volume).path()
    return path


def _doomed(path: str, status: Status, place: Place) -> Remains:
    """The system deletes it even if this process is killed."""
    options = ntdll.REPARSE_POINT | ntdll.DELETE_ON_CLOSE
    with ntdll.closing(ntdll.open_handle(None, path, 0)) as handle, _writable(handle, status):
        return Remains(
            place.patiently(
                lambda: ntdll.open_handle(None, path, ntdll.DELETE, options),
                ntdll.CANNOT_DELETE,
            )
        )


@contextmanager
def _writable(handle: int, status: Status) -> Iterator[None]:
    """The attribute comes back, since the file's other names share it."""
    if not status.is_read_only:
        yield
        return
    with facts.changeable(handle) as own:
        facts.set_flags(own, status.st_file_attributes & ~stat.FILE_ATTRIBUTE_READONLY)
        try:
            yield
        finally:
            with suppress(FileNotFoundError):
                facts.set_flags(own, status.st_file_attributes)


def nameless(place: Place, rights: int, flags: int) -> tuple[int, Remains]:
    """A new file that has no name in the directory of `place`."""
    draft = Place(place.directory, _limbo_name(), place.volume)
    doomed = draft.create(ntdll.DELETE, ntdll.NOT_DIRECTORY | ntdll.DELETE_ON_CLOSE)
    remains = Remains(doomed)
    path = _to_limbo(doomed, ntdll.RENAME, place)
    handle = ntdll.open_handle(None, path, rights)
    facts.set_flags(handle, flags)
    return handle, remains


def rename(source: Place, target: Place, *, replace: bool) -> None:
    with ntdll.closing(source.open()) as handle:
        status, stored = facts.status_of(handle, source.volume), spelling.stored_path(handle)
    if source.volume != target.volume:
        raise ntdll.failure(errno.EXDEV, source.name)
    if (spelling.stored_path(target.directory) + "\\").startswith(stored + "\\"):
        raise ntdll.failure(errno.EINVAL, source.name)
    other, other_stored = _occupant(target)
    if other is None or other_stored == stored:
        if other is not None and stored.rpartition("\\")[2] == target.name and not replace:
            raise target.taken()
        _move(source, status, stored, target)
    elif not replace or other_stored.rpartition("\\")[2] != target.name:
        raise target.taken()  # Windows would replace a file that the caller knows nothing of.
    elif other.is_directory != status.is_directory:
        raise ntdll.failure(errno.EISDIR if other.is_directory else errno.ENOTDIR, target.name)
    elif other.is_directory:
        raise ntdll.failure(errno.EEXIST, target.name, "Windows replaces no directory")
    elif other.identity != status.identity:
        _replace(source, status, stored, target, other, other_stored)


def _occupant(place: Place) -> tuple[Status | None, str]:
    try:
        with ntdll.closing(place.open_any_spelling()) as handle:
            return facts.status_of(handle, place.volume), spelling.stored_path(handle)
    except FileNotFoundError:
        return None, ""


def _move(source: Place, status: Status, stored: str, target: Place) -> None:
    if status.is_directory:
        ours = descriptors.within(source.volume, stored)
    else:
        ours = [] if source.volume.is_posix else descriptors.on(status)
    with descriptors.making_way(ours), ntdll.closing(source.open(ntdll.DELETE)) as handle:
        _give_name(handle, ntdll.RENAME, target, 0)
        if target.name != source.name == spelling.stored_name(handle):
            _change_case(handle, source, target)
        _follow(ours, stored, target)


def _change_case(handle: int, source: Place, target: Place) -> None:
    """Where that alone counts as no change, it takes two steps."""
    ntdll.give_name(handle, ntdll.RENAME, target.directory, f".cowfs-{os.urandom(8).hex()}")
    try:
        _give_name(handle, ntdll.RENAME, target, 0)
    except OSError:
        _give_name(handle, ntdll.RENAME, source, 0)
        raise


def _replace(
    source: Place, status: Status, stored: str, target: Place, other: Status, other_stored: str
) -> None:
    if source.volume.is_posix:
        _prepare_for_namelessness(descriptors.on(other), other_stored)
        with ntdll.closing(source.open(ntdll.DELETE)) as handle:
            _give_name(handle, ntdll.RENAME_EX, target, _REPLACE_AT_ONCE)
        return
    ours = descriptors.on(status, other)
    orphans = [each for each in ours if each.stored == other_stored]
    with descriptors.making_way(ours), ntdll.closing(source.open(ntdll.DELETE)) as handle:
        if not orphans and not other.is_read_only:
            _give_name(handle, ntdll.RENAME, target, _REPLACE)
        else:
            path, remains = _replace_keeping(handle, target, other)
            for each in orphans:
                each.path, each.remains = path, remains
        _follow(ours, stored, target)


def _replace_keeping(handle: int, target: Place, other: Status) -> tuple[str, Remains]:
    """The replaced file may be neither open nor read-only at that moment. A link keeps it."""
    with ntdll.closing(target.open(ntdll.DELETE)) as old, facts.changeable(old) as own:
        path = _to_limbo(own, ntdll.LINK, target)
    try:
        if other.is_read_only:
            _set_flags(path, other.st_file_attributes & ~stat.FILE_ATTRIBUTE_READONLY)
        _give_name(handle, ntdll.RENAME, target, _REPLACE)
    finally:
        if other.is_read_only:
            _set_flags(path, other.st_file_attributes)
        remains = _doomed(path, other, target)
    return path, remains


def _set_flags(path: str, flags: int) -> None:
    with ntdll.closing(ntdll.open_handle(None, path, 0)) as handle, facts.changeable(handle) as own:
        facts.set_flags(own, flags)


def _give_name(handle: int, how: int, target: Place, flags: int) -> None:
    """Without flags nothing is in the way, so the trouble lies below a directory."""
    patiently(
        lambda: ntdll.give_name(handle, how, target.directory, target.name, flags),
        lambda: target.name if flags else f"a file in {spelling.stored_name(handle)}",
        _IN_USE,
    )


def _follow(ours: list[Absent], stored: str, target: Place) -> None:
    for each in ours:
        if (each.stored + "\\").startswith(stored + "\\"):
            each.path = target.path() + each.stored[len(stored) :]
