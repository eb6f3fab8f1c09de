"""The store's directory: its files, its format version and its space in reserve."""

import contextlib
import os
import re
import stat
from collections.abc import Callable

from cowfs.disk import attributes, data, entries, flushing, removal
from cowfs.errors import NO_WAY_BACK, DamagedStoreError, StoreFormatError
from cowfs.store.database import Database
from cowfs.store.journal import Journal
from cowfs.store.saved import Saved
from cowfs.store.stamps import Stamps
from cowfs.store.tail import Tail, adapt_copy

FORMAT = 1
_DIRECTORY = stat.S_IFDIR | 0o700


class Store:
    """An open store. Only descriptors are used afterwards, so it may then be mounted over."""

    def __init__(self, path: str, *, create: bool = False, strict: bool = False) -> None:
        self.path = path
        with contextlib.ExitStack() as opened:
            self._opened = opened
            if create:
                _lay_out(path)
            try:
                self._open(create=create, strict=strict)
            except FileNotFoundError as error:
                missing = os.path.join(path, os.fsdecode(error.filename))
                message = f"the store is damaged: {missing} is missing"
                raise DamagedStoreError(message, hint=NO_WAY_BACK, file=missing) from error
            self._opened = opened.pop_all()

    def _open(self, *, create: bool, strict: bool) -> None:
        self.directory = self._keep(entries.open_root(self.path))
        self._check_format()
        self.held = self._entry(b"held", entries.LOCATE)
        """Holds the inodes that lost a name, each under its object id."""
        self.trash = self._entry(b"trash", entries.LOCATE)
        self.saved = Saved(self._entry(b"saved", entries.LOCATE), f"{self.path}/saved")
        self._opened.callback(self.saved.close)
        self._reserve = self._entry(b"reserve", entries.WRITE)
        self.stamps = Stamps(self._entry(b"stamps", entries.WRITE))
        self._opened.callback(self.stamps.close)
        with contextlib.ExitStack() as unfinished:
            self._tail = self._entry(b"journal-tail", entries.WRITE)
            tail = Tail(self._tail, f"{self.path}/journal-tail", create=create, strict=strict)
            unfinished.callback(tail.close, clean=False)
            least_size = max(tail.sizes[0], 0 if create else 1)
            fd = self._database = self._entry(b"journal", entries.READ)
            database = Database(f"{self.path}/journal", fd, least_size, suspect=tail.was_open)
            unfinished.callback(database.close)
            fd = self._entry(b"journal-log", entries.READ)
            log = Database(f"{self.path}/journal-log", fd, tail.sizes[1], suspect=tail.was_open)
            unfinished.callback(log.close)
            self.journal = Journal(database, log, tail)
            unfinished.pop_all()
        self._opened.callback(self.journal.close)
        self.outlived_boot = tail.outlived_boot
        self.was_open = tail.was_open
        """Its last user did not close it."""
        if create and strict:
            flushing.flush(self.directory)

    def _check_format(self) -> None:
        text = data.read(self._entry(b"format", entries.READ), 0, 256)
        found = re.fullmatch(rb"\s*(\d{1,9})\s*", text)
        if not found or not int(found[1]):
            raise DamagedStoreError(
                f"the store is damaged: {self.path}/format holds no version", hint=NO_WAY_BACK
            )
        if int(found[1]) > FORMAT:
            raise StoreFormatError(
                f"{self.path}/format says that the store has format {int(found[1])},"
                f" newer than the format {FORMAT} that this cowfs reads",
                hint="upgrade cowfs; the store was not touched",
            )

    def _entry(self, name: bytes, access: int) -> int:
        return self._keep(entries.open_entry(self.directory, name, access))

    def _keep(self, fd: int) -> int:
        self._opened.callback(entries.close, fd)
        return fd

    def require_intact(self) -> None:
        if not attributes.status(self._database).st_nlink:
            raise DamagedStoreError(
                f"the store at {self.path} was deleted, so nothing can be rewound",
                hint="`cowfs drop` forgets the view; the project stays as it is",
            )

    def tail_to_sync(self) -> int:
        """A descriptor of the caller's own for the journal's newest transactions."""
        return os.dup(self._tail)

    def copy_to(self, path: str) -> None:
        """Make a store with the same journal, less the log that has been folded. Not synced."""
        self.journal.write()
        _lay_out(path)
        with contextlib.ExitStack() as opened:
            directory = entries.open_root(path)
            opened.callback(entries.close, directory)
            for name in (b"journal", b"journal-tail"):
                source = entries.open_entry(self.directory, name, entries.READ)
                opened.callback(entries.close, source)
                target = entries.open_entry(directory, name, entries.WRITE)
                opened.callback(entries.close, target)
                data.copy_all(source, target)
            adapt_copy(target)

    def reserved(self) -> int:
        return attributes.status(self._reserve).st_size

    def reserve(self, size: int) -> None:
        """Hold this much of the disk, so that an abort can still work when the rest is full."""
        if size < self.reserved():
            data.truncate(self._reserve, size)
        elif size:
            data.reserve(self._reserve, size)

    def size(self) -> int:
        """Bytes on disk, apart from the held inodes, whose sizes the journal has."""
        names = [
            name
            for name in entries.names(self.directory)
            if name not in (b"held", b"trash", b".git")
        ]
        return sum(sum(removal.measuring(self.directory, name)) for name in names)

    def close_last(self, close: Callable[[], None]) -> None:
        """For what the journal's last barrier still needs."""
        later = contextlib.ExitStack()
        later.callback(close)
        later.enter_context(self._opened)
        self._opened = later

    def close(self) -> None:
        self._opened.close()


def _lay_out(path: str) -> None:
    parent, name = os.path.split(os.fsencode(path))
    with contextlib.ExitStack() as opened:
        above = entries.open_root(os.fsdecode(parent))
        opened.callback(entries.close, above)
        entries.make(above, name, _DIRECTORY)
        directory = entries.open_entry(above, name, entries.LOCATE)
        opened.callback(entries.close, directory)
        for child in (b"held", b"saved", b"trash"):
            entries.make(directory, child, _DIRECTORY)
        for child in (
            b"journal",
            b"journal-log",
            b"journal-tail",
            b"stamps",
            b"reserve",
            b"format",
        ):
            fd = entries.create(directory, child, 0o600)
            opened.callback(entries.close, fd)
        data.write(fd, 0, b"%d\n" % FORMAT)
        data.sync(fd)
        disguise(directory)


def disguise(directory: int) -> None:
    """Make a directory pass for a repository, which `git clean -fdx` does not delete."""
    for name in (b".git", b".git/objects", b".git/refs"):
        with contextlib.suppress(FileExistsError):
            entries.make(directory, name, _DIRECTORY)
    with contextlib.suppress(FileExistsError):
        fd = entries.create(directory, b".git/HEAD", 0o600)
        try:
            data.write(fd, 0, b"ref: refs/heads/none\n")
        finally:
            entries.close(fd)
