"""Where a view's store lies, and opening and removing it. The caller holds the view's lock.

A project's private views also share a directory, the commons. What is shared is made and removed
with the registry locked, and stays for as long as a record names it.
"""

import os
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, Literal

from msgspec import convert
from msgspec.structs import replace

from cowfs import host
from cowfs.errors import DamagedStoreError, Error, UnavailableError, UsageError
from cowfs.service import inside
from cowfs.service.config.setting import Layer
from cowfs.service.registry import IMMEDIATE, Entry, Record, Registry, Slot, label
from cowfs.service.system import statefiles

if TYPE_CHECKING:
    from cowfs.engine.rules.statement import Rules
    from cowfs.review.workspace import Workspace

_IN_PROJECT = ".cowfs"
_IGNORE_FILE = ".gitignore"
_TERMS = {
    "history.count": "history_count",
    "history.age": "history_days",
    "history.size": "history_bytes",
    "filesystem.volatile": "volatile",
}
_RULES = {
    "filesystem.allow_write": ["."],
    "filesystem.deny_write": [],
    "filesystem.deny_read": [],
    "filesystem.allow_read": [],
}


def place(registry: Registry, view: Entry, source: Entry | None) -> Record:
    """A new view's record, with its store and its commons.

    They go on the project's own mount if possible, where saving a file is a link and not a copy.
    """
    from cowfs.disk.places import same_mount

    record = view.record
    project = record.project
    hidden = os.path.join(project, _IN_PROJECT)
    commons = _commons_in_use(registry, view) if source is None else source.record.commons
    if commons:
        in_project = os.path.dirname(commons) == hidden
    elif record.mode == "git":
        in_project = False  # It only ever copies, and no mount would hide the store from tools.
    else:
        in_project = not registry.explicit and not same_mount(registry.views, project)
    if in_project:
        _check_ours(hidden)
        store = os.path.join(hidden, record.name)
        # No view's name starts with a dot. Another state directory has commons of its own.
        commons = commons or os.path.join(hidden, f".commons-{label(registry.directory)}")
    else:
        store = os.path.join(view.slot.directory, "store")
        # Another directory at the same path is another project.
        name = f"{label(project)}-{record.project_inode}"
        commons = commons or os.path.join(registry.projects, name)
    if os.path.lexists(store):
        raise UsageError(
            f"{store} is the store of a view that this state directory does not know",
            hint="choose another --name, or remove it and lose the means to rewind that view",
        )
    if record.mode in IMMEDIATE:
        return replace(record, store=store)
    _check_ours(commons)
    return replace(record, store=store, commons=commons, uid=os.urandom(16).hex())


def exposed(record: Record) -> str | None:
    """Other views' stores, which whoever works in a git view finds in the project."""
    if record.mode != "git":
        return None
    hidden = os.path.join(record.project, _IN_PROJECT)
    return hidden if os.path.isdir(hidden) and not os.path.islink(hidden) else None


def make_shared(record: Record) -> None:
    if _lies_in_project(record):
        _make_hidden_directory(record.project)
    if record.commons:
        for directory in (os.path.dirname(record.commons), record.commons):
            os.makedirs(directory, 0o700, exist_ok=True)


def remove_shared(registry: Registry, view: Entry) -> None:
    """What only this view, whose store is gone, still shared."""
    record = view.record
    others = _neighbours(registry, view)
    # A record that cannot be read may be mended, and its view would then miss its data.
    if record.commons and all(other and other.commons != record.commons for other in others):
        _remove_whole(record.commons)
    if _lies_in_project(record) and not any(other and _lies_in_project(other) for other in others):
        _remove_hidden_directory(record.project)


def _commons_in_use(registry: Registry, view: Entry) -> str | None:
    for other in _neighbours(registry, view) if view.record.mode not in IMMEDIATE else ():
        if other and other.commons and other.project_inode == view.record.project_inode:
            return other.commons
    return None


def _neighbours(registry: Registry, view: Entry) -> list[Record | None]:
    """The records of the project's other views, with None for each that cannot be read."""
    found: list[Record | None] = []
    for slot in registry.slots(view.record.project):
        try:
            if slot.directory != view.slot.directory and (record := slot.find()):
                found.append(record)
        except (Error, OSError):
            found.append(None)
    return found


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
    return record.state in ("new", "forking") or not os.path.lexists(record.store)


def load_engine(mode: str) -> None:
    """Do the importing that `open_workspace` would."""
    import_module(f"cowfs.review.{mode if mode in IMMEDIATE else 'private'}")


def open_workspace(
    slot: Slot, *, becomes: Literal["mounted", "unmounted"] = "unmounted"
) -> "Workspace":
    """Open and recover the store. If the view is new, make it, and record what that `becomes`."""
    record = slot.load()
    if record.state == "forking":
        raise slot.dropped()
    if not record.has_daemon:
        inside.refuse_if_covered(record.project)
    require_project(record)
    if becomes == "mounted":
        _require_way_to_commons(record)
    if record.state != "new":
        if is_missing(record):
            raise DamagedStoreError(
                f"the store of view {record.name}, {record.store}, is gone",
                hint="`cowfs drop` forgets the view; the project stays as it is",
            )
        return _open(slot, record, create=False)
    if os.path.lexists(record.store):
        remove(record)
    # The mount that saved the record may have been killed before it came to this.
    make_shared(record)
    workspace = _open(slot, record, create=True)
    try:
        slot.update(state=becomes)
    except BaseException:
        workspace.close()
        raise
    return workspace


def _require_way_to_commons(record: Record) -> None:
    """A commit opens a journal there by its path. Only Linux has one that leads under a mount."""
    is_covered = record.mode == "private" and record.in_place and _lies_in_project(record)
    if is_covered and host.SYSTEM != "linux":
        raise UnavailableError(
            "a private view whose store lies in the project cannot be mounted in place here",
            hint="leave out --in-place, or choose a --state-dir on the project's volume",
        )


def rules_of(record: Record) -> "Rules":
    """The rules inside the project, as a view that is opened now enforces them."""
    return rules_in(record.project, record.settings)


def rules_in(project: str, settings: Layer) -> "Rules":
    from cowfs.sandbox import rules

    lists = (
        convert(settings[key].value, list[str]) if key in settings else default
        for key, default in _RULES.items()
    )
    return rules.inside(project, os.path.realpath(os.path.expanduser("~")), *lists)


def _open(slot: Slot, record: Record, *, create: bool) -> "Workspace":
    from cowfs.engine.terms import Terms

    fields = {
        field: record.settings[key].value for key, field in _TERMS.items() if key in record.settings
    }
    fields |= {"durability": record.durability, "group_commit_ms": record.group_commit_ms}
    terms = replace(convert({**fields, "quota": record.quota}, Terms), rules=rules_of(record))
    if record.mode not in IMMEDIATE:
        return _private_kind(slot, record)(
            record.project,
            record.store,
            commons=record.commons,
            uid=record.uid,
            name=record.name,
            create=create,
            terms=terms,
        )
    if record.mode == "git":
        from cowfs.review.git import GitWorkspace

        return GitWorkspace(record.project, record.store, create=create, terms=terms)
    from cowfs.review.through import ThroughWorkspace

    return ThroughWorkspace(record.project, record.store, create=create, terms=terms)


def _private_kind(slot: Slot, record: Record) -> "Callable[..., Workspace]":
    if record.mode == "copy":
        from cowfs.review.copy import CopyWorkspace
        from cowfs.service import copies

        return partial(
            CopyWorkspace, copy=record.mountpoint, identify=partial(copies.require, slot)
        )
    from cowfs.review.private import PrivateWorkspace

    return PrivateWorkspace


def remove(record: Record) -> None:
    """The store goes before its share of the commons, so that none is left without its data."""
    _remove_whole(record.store)
    if record.commons:
        from cowfs.store.commons import leave

        leave(record.commons, record.uid)


def set_aside(registry: Registry, record: Record) -> str:
    """Move a store to where nothing removes it, on its own filesystem."""
    above = os.path.dirname(record.store) if _lies_in_project(record) else registry.directory
    place = os.path.join(above, f".damaged-{record.name}-{os.urandom(4).hex()}")
    os.rename(record.store, place)
    return place


def _remove_whole(directory: str) -> None:
    from cowfs.disk.removal import remove_tree

    # Renamed first, so that an interrupted removal leaves nothing rather than half.
    doomed = directory + "~"
    if os.path.lexists(doomed):
        remove_tree(doomed)
    if os.path.lexists(directory):
        os.rename(directory, doomed)
        remove_tree(doomed)


def _lies_in_project(record: Record) -> bool:
    return os.path.dirname(record.store) == os.path.join(record.project, _IN_PROJECT)


def _check_ours(hidden: str) -> None:
    """A cloned repository can bring a `.cowfs` of its own, such as a symlink to elsewhere."""
    with suppress(FileNotFoundError):
        status = os.lstat(hidden)
        if not stat.S_ISDIR(status.st_mode) or not statefiles.keep_private(hidden, status):
            raise UsageError(
                f"{hidden} is in the way of the view's store",
                hint="move it, or put the store elsewhere with --state-dir",
            )


def _make_hidden_directory(project: str) -> None:
    hidden = os.path.join(project, _IN_PROJECT)
    if not os.path.lexists(hidden):
        with _keeping_times(project), suppress(FileExistsError):
            os.mkdir(hidden, 0o700)
    _check_ours(hidden)
    os.chmod(hidden, 0o700)
    # Never emptied first: other views' stores may be here, and git would see them meanwhile.
    flags = os.O_WRONLY | os.O_CREAT | host.NO_FOLLOW
    with open(os.open(os.path.join(hidden, _IGNORE_FILE), flags, 0o600), "w") as file:
        file.write("*\n")
        file.truncate()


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
