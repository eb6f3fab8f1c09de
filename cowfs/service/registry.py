"""Which views exist: one directory each under the state directory.

    views/<id>/view.json    the record
    views/<id>/control      the daemon's socket
    views/<id>/daemon.log
    views/<id>/daemon.pid
    views/<id>/store/       unless the store lies in the project
    projects/<id>/          the commons of a project's private views, with the same exception
    mounts/<id>/            the default mountpoint

Mountpoints are kept apart, so that removing a view's directory can never descend into a mount.
"""

import json
import os
import re
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Literal, cast

import msgspec

from cowfs.errors import DamagedStoreError, Error, StoreFormatError, UnknownViewError, UsageError
from cowfs.results import ReviewKind
from cowfs.service.config.setting import Layer, Setting
from cowfs.service.locations import StrPath, resolve
from cowfs.service.system import statefiles

FORMAT = 1
SCANNING = ("copy", "git")
"""The modes that mount nothing."""
IMMEDIATE = ("through", "git")
"""The modes whose pending changes are in the project."""
_RECORD = "view.json"


class Record(msgspec.Struct, frozen=True, kw_only=True):
    """What is known of a view without opening its store. Changed only under the view's lock."""

    name: str
    project: str
    project_inode: int
    store: str
    mountpoint: str
    requested_mode: str
    mode: str
    durability: str
    provider: str
    # What the user last asked for: "mounted" with no daemon means a crash. A "new" view has never
    # served, so its store may be half made and holds nothing of value. A "forking" one is no view
    # yet: its store is being made by its source, or that was interrupted.
    state: Literal["new", "forking", "mounted", "unmounted"] = "new"
    # Directories made for the sake of a mountpoint, outermost first. They go with the view.
    made_directories: tuple[str, ...] = ()
    # Of a private view: where its file data lies, and the name of its share in that.
    commons: str = ""
    uid: str = ""
    group_commit_ms: int = 0
    quota: int | None = None
    # As of the last mount: every setting, those that flags and variables gave, and a digest of each
    # file that was read. Nothing but a mount reads those files.
    settings: Layer = {}
    given: Layer = {}
    settings_files: dict[str, str] = {}
    # The process whose end unmounts the view, which is dropped once it has been settled too.
    tether: str = ""
    # Why `auto` did not get the best mode or provider.
    fallback_reason: str | None = None
    # Of a copy view: what tells its working copy from another directory at the mountpoint's path.
    copy_identity: str = ""

    @property
    def review_mode(self) -> ReviewKind:
        return cast(ReviewKind, self.settings.get("review.mode", Setting("task")).value)

    @property
    def in_place(self) -> bool:
        return self.mountpoint == self.project and self.has_daemon

    @property
    def has_daemon(self) -> bool:
        """Else its "mountpoint" is a plain directory, and each verb runs in the client."""
        return self.mode not in SCANNING

    @property
    def visibility(self) -> str:
        return "immediate" if self.mode in IMMEDIATE else "on-commit"


class Slot:
    """One view's directory in the registry."""

    def __init__(self, directory: str) -> None:
        self.directory = directory
        self.log = os.path.join(directory, "daemon.log")
        self.pid_file = os.path.join(directory, "daemon.pid")
        self._file = os.path.join(directory, _RECORD)

    def registry(self) -> "Registry":
        return Registry(os.path.dirname(os.path.dirname(self.directory)))

    def find(self) -> Record | None:
        try:
            with open(self._file, "rb") as file:
                fields = json.load(file)
            if fields["format"] > FORMAT:
                raise StoreFormatError(
                    f"{self._file} was written by a newer cowfs", hint="upgrade cowfs"
                )
            return msgspec.convert(fields, Record)
        except FileNotFoundError:
            return None
        except (ValueError, LookupError, TypeError, msgspec.ValidationError) as error:
            raise DamagedStoreError(
                f"{self._file} is damaged: {error}",
                hint=f"remove {self.directory} to forget the view; the project stays as it is",
            ) from None

    def load(self) -> Record:
        record = self.find()
        if record is None:
            raise self.dropped()
        return record

    def dropped(self) -> Error:
        return UnknownViewError("the view has been dropped", hint="`cowfs mount` makes a new one")

    def save(self, record: Record) -> None:
        text = json.dumps({"format": FORMAT, **msgspec.to_builtins(record)}, indent=2)
        draft = self._file + ".new"
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w") as file:
            file.write(text + "\n")
        statefiles.sync(draft)
        statefiles.replace(draft, self._file)
        statefiles.sync(self.directory)

    def update(self, **changes: object) -> Record:
        """Writes only if something differs, so that a crashed view recovers on a full disk."""
        before = self.load()
        after = msgspec.structs.replace(before, **changes)
        if after != before:
            self.save(after)
        return after

    @contextmanager
    def pinned(self) -> Iterator[None]:
        """Keeps a source that makes this view's store apart from whoever removes it.

        The view's lock cannot: it dies with the client that asked for the fork, and the source's
        daemon works on.
        """
        with ExitStack() as stack:
            with suppress(FileNotFoundError):
                stack.enter_context(statefiles.locked(self._file))
            yield

    def remove(self) -> None:
        """Forget the view. Its store must be gone already."""
        for name in sorted(os.listdir(self.directory), key=lambda name: name == _RECORD):
            os.unlink(os.path.join(self.directory, name))
        os.rmdir(self.directory)


class Entry(msgspec.Struct, frozen=True):
    slot: Slot
    record: Record


class Listing(msgspec.Struct, frozen=True):
    """The views, and an error for each record that cannot be read."""

    entries: list[Entry]
    unreadable: list[Error]


class Registry:
    """The views of one state directory."""

    def __init__(self, state_dir: StrPath | None = None) -> None:
        chosen = os.environ.get("COWFS_STATE_DIR") or None if state_dir is None else state_dir
        self.explicit = chosen is not None
        self.directory = resolve(statefiles.default_directory() if chosen is None else chosen)
        self.views = os.path.join(self.directory, "views")
        self.projects = os.path.join(self.directory, "projects")
        self.mounts = os.path.join(self.directory, "mounts")

    def slot(self, project: str, name: str) -> Slot:
        return Slot(os.path.join(self.views, f"{label(project)}-{name}"))

    def slots(self, project: str) -> list[Slot]:
        """Of all that project's views, with those that are unfinished or unreadable."""
        prefix = f"{label(project)}-"
        names = sorted(os.listdir(self.views)) if self._exists() else []
        return [Slot(os.path.join(self.views, name)) for name in names if name.startswith(prefix)]

    def default_mountpoint(self, slot: Slot) -> str:
        return os.path.join(self.mounts, os.path.basename(slot.directory))

    def read(self) -> Listing:
        listing = Listing([], [])
        if not self._exists():
            return listing
        for name in sorted(os.listdir(self.views)):
            slot = Slot(os.path.join(self.views, name))
            try:
                record = slot.find() if os.path.isdir(slot.directory) else None
                if record is not None and record.state != "forking":
                    listing.entries.append(Entry(slot, record))
            except Error as error:
                listing.unreadable.append(error)
        return listing

    @contextmanager
    def changing(self) -> Iterator[None]:
        """Keep other processes from adding or removing a view, between a look at those that exist
        and what follows from it."""
        for directory in (self.directory, self.views, self.mounts):
            os.makedirs(directory, 0o700, exist_ok=True)
        self._exists()
        with statefiles.locked(self.views):
            yield
            statefiles.sync(self.views)

    def _exists(self) -> bool:
        """Records say what to rewind and remove, so nobody else may be able to write them."""
        try:
            status = os.lstat(self.views)
        except FileNotFoundError:
            return False
        except OSError as error:
            reason = str(error.strerror)
        else:
            if stat.S_ISDIR(status.st_mode) and statefiles.keep_private(self.views, status):
                return True
            reason = f"{self.views} is not a directory of your own"
        raise UsageError(
            f"cannot use {self.directory} as the state directory: {reason}",
            hint="choose another with --state-dir",
        )


def label(path: str) -> str:
    """A file name that stands for a path."""
    import hashlib

    readable = re.sub(r"[^A-Za-z0-9_-]+", "_", os.path.basename(path))[:32]
    return f"{readable}-{hashlib.sha256(os.fsencode(path)).hexdigest()[:12]}"
