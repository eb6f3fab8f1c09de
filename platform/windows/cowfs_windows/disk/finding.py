"""Opening a name in a directory, exactly as it is spelled and without following a link.

Windows finds a file by any case of its name and by its short name. The engine keys its records by
name, so for it only the listed spelling exists. The others are merely taken: see `taken`.
"""

import errno
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from msgspec import Struct

from cowfs_windows.disk import descriptors, facts, ntdll, spelling
from cowfs_windows.disk.facts import Status, Volume
from cowfs_windows.disk.patience import T, patiently


class Place(Struct, frozen=True):
    directory: int
    """A handle."""
    name: str
    volume: Volume

    def path(self) -> str:
        return spelling.path_of(self.directory).removesuffix("\\") + "\\" + self.name

    def open(self, rights: int = 0) -> int:
        handle = self.open_any_spelling(rights)
        try:
            # Wine leaves trailing dots and spaces out of the names that it reports.
            if spelling.stored_name(handle).rstrip(". ") != self.name.rstrip(". "):
                raise ntdll.failure(errno.ENOENT, self.name)
        except OSError:
            ntdll.close(handle)
            raise
        return handle

    def open_any_spelling(self, rights: int = 0) -> int:
        return self.patiently(lambda: ntdll.open_handle(self.directory, self.name, rights))

    def patiently(self, act: Callable[[], T], *also: int) -> T:
        return patiently(act, lambda: self.name, also)

    def status(self) -> Status:
        with ntdll.closing(self.open()) as handle:
            return facts.status_of(handle, self.volume)

    def create(self, rights: int, options: int, flags: int = 0) -> int:
        options |= ntdll.REPARSE_POINT

        def attempt() -> int:
            return ntdll.open_handle(self.directory, self.name, rights, options, new=flags)

        try:
            return self.patiently(attempt, ntdll.DELETE_PENDING)
        except FileExistsError:
            raise self.taken() from None

    def taken(self) -> OSError:
        try:
            with ntdll.closing(self.open_any_spelling()) as handle:
                listed = spelling.stored_name(handle)
        except OSError:
            listed = self.name
        text = None if listed == self.name else f"Windows takes it for the same name as {listed}"
        return ntdll.failure(errno.EEXIST, self.name, text)


@contextmanager
def place(directory: int, path: bytes, *, new: bool = False) -> Iterator[Place]:
    """The store's paths may have several names."""
    *above, name = path.split(b"/")
    handle, known = descriptors.handle_of(directory), descriptors.about(directory)
    _require_directory(known.status)
    with ExitStack() as opened:
        for each in above:
            handle = Place(handle, spelling.text_of(each), known.volume).open()
            opened.callback(ntdll.close, handle)
            _require_directory(facts.status_of(handle, known.volume))
        yield Place(handle, spelling.text_of(name, new=new), known.volume)


def _require_directory(status: Status) -> None:
    if not status.is_directory:
        raise ntdll.failure(errno.ENOTDIR)
