"""Where a view's store lies, and opening and removing it. The caller holds the view's lock."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from cowfs.errors import DamagedStoreError, Error, UsageError
from cowfs.service.registry import Record, Registry, Slot

if TYPE_CHECKING:
    from cowfs.review.workspace import Workspace

_IN_PROJECT = ".cowfs"
_IGNORE_FILE = ".gitignore"


def place(registry: Registry, slot: Slot, project: str, name: str) -> str:
    """On the project's own mount if possible, where saving a file is a link and not a copy."""
    from cowfs.disk.places import same_mount

    if registry.explicit or same_mount(registry.views, project):
        store = os.path.join(slot.directory, "store")
    else:
        store = os.path.join(project, _IN_PROJECT, name)
        _check_ours(os.path.dirname(store))
    if os.path.lexists(store):
        raise UsageError(
            f"{store} is the store of a view that this state directory does not know",
            hint="choose another --name, or remove it and lose the means to rewind that view",
        )
    return store


def project_is_missing(record: Record) -> bool:
    """Also true of another directory at the same path, which the journal does not describe."""
    try:
        status = os.stat(record.project)
    except (FileNotFoundError, NotADirectoryError):
        return True
    return not stat.S_ISDIR(status.st_mode) or status.st_ino != record.project_inode


def require_project(record: Record) -> None:
    if project_is_missing(record):
        raise Error(
            f"the project of view {record.name}, {record.project}, was moved, deleted or replaced",
            hint="move it back, or forget the view with "
            f"`cowfs -C {record.project} --view {record.name} drop --force`",
        )


def is_missing(record: Record) -> bool:
    return record.state == "new" or not os.path.lexists(record.store)


def open_workspace(slot: Slot) -> "Workspace":
    """Open and recover the store, or make it if the view is new."""
    from cowfs.review.workspace import Workspace

    record = slot.load()
    require_project(record)
    if record.state != "new":
        if is_missing(record):
            raise DamagedStoreError(
                f"the store of view {record.name}, {record.store}, is gone",
                hint="`cowfs drop` forgets the view; the project stays as it is",
            )
        return Workspace(record.project, record.store)
    remove(record)
    if _lies_in_project(record):
        _make_hidden_directory(record.project)
    workspace = Workspace(record.project, record.store, create=True)
    try:
        slot.update(state="unmounted")
    except BaseException:
        workspace.close()
        raise
    return workspace


def remove(record: Record) -> None:
    from cowfs.disk.removal import remove_tree

    # Renamed first, so that an interrupted removal leaves no store rather than half of one.
    doomed = record.store + "~"
    if os.path.lexists(doomed):
        remove_tree(doomed)
    if os.path.lexists(record.store):
        os.rename(record.store, doomed)
        remove_tree(doomed)
    if _lies_in_project(record):
        _remove_hidden_directory(record.project)


def _lies_in_project(record: Record) -> bool:
    return os.path.dirname(record.store) == os.path.join(record.project, _IN_PROJECT)


def _check_ours(hidden: str) -> None:
    """A cloned repository can bring a `.cowfs` of its own, such as a symlink to elsewhere."""
    with suppress(FileNotFoundError):
        status = os.lstat(hidden)
        if not stat.S_ISDIR(status.st_mode) or status.st_uid != os.geteuid():
            raise UsageError(
                f"{hidden} is in the way of the view's store",
                hint="move it, or put the store elsewhere with --state-dir",
            )


def _make_hidden_directory(project: str) -> None:
    hidden = os.path.join(project, _IN_PROJECT)
    with _keeping_times(project), suppress(FileExistsError):
        os.mkdir(hidden, 0o700)
    _check_ours(hidden)
    os.chmod(hidden, 0o700)
    flags = os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_NOFOLLOW
    with open(os.open(os.path.join(hidden, _IGNORE_FILE), flags, 0o600), "w") as file:
        file.write("*\n")


def _remove_hidden_directory(project: str) -> None:
    hidden = os.path.join(project, _IN_PROJECT)
    with suppress(FileNotFoundError, NotADirectoryError):
        names = os.listdir(hidden)
        if set(names) <= {_IGNORE_FILE}:
            for name in names:
                os.unlink(os.path.join(hidden, name))
            with _keeping_times(project):
                os.rmdir(hidden)


@contextmanager
def _keeping_times(directory: str) -> Iterator[None]:
    """The store's coming and going is no change to the project."""
    before = os.stat(directory)
    yield
    with suppress(PermissionError):
        os.utime(directory, ns=(before.st_atime_ns, before.st_mtime_ns))
