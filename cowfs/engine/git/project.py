"""The project's directory, as far as a git view covers it."""

import stat
from collections.abc import Callable

from cowfs import host
from cowfs.disk import attributes, data, entries
from cowfs.engine.git.records import EASED
from cowfs.engine.parts import hidden_name
from cowfs.engine.scanning.folder import GONE, Folder, Sight
from cowfs.engine.scanning.scan import scan
from cowfs.engine.trees import join
from cowfs.store.store import Store

REPOSITORY = b".git"
"""The user's own. No snapshot has it, so nothing ever restores it."""


class Project(Folder):
    """A directory that is not the user's to read, or is another filesystem, stays unread. To refuse
    instead would let any tool that makes one block the abort of all else."""

    def __init__(self, root_fd: int, store: Store) -> None:
        self._store = store
        super().__init__(root_fd, store.journal.get(EASED, b""), self._journal_modes)
        self._device = attributes.status(root_fd).st_dev
        self._unread: set[bytes] = set()
        self._tells_writers: bool | None = None

    def _journal_modes(self, modes: dict[bytes, int]) -> None:
        self._store.journal.put(EASED, b"", modes or None)
        self._store.journal.write()

    def scan(self) -> tuple[dict[bytes, Sight], set[bytes]]:
        """Everything, and the directories that stayed unread."""
        self._unread = set()
        return scan(self, {REPOSITORY, hidden_name(self.root)}.__contains__), self._unread

    def names(self, path: bytes) -> list[bytes]:
        try:
            if attributes.status(self.directory(path)).st_dev == self._device:
                names = super().names(path)
                if names:
                    self.sight(join(path, names[0]))  # It may be open to a listing only.
                return names
        except PermissionError:
            if not path:
                raise
        except OSError as error:
            if error.errno not in GONE:
                raise
            return []
        self._unread.add(path)
        return []

    def change(self, action: Callable[[], object], *paths: bytes) -> None:
        """Run something that needs these directories or files to be writable."""
        try:
            action()
        except PermissionError:
            eased = [self.ease(path, stat.S_IRWXU) for path in paths]
            if not any(eased):
                raise
            action()

    def put_back(self, path: bytes) -> None:
        """End the easing of one file."""
        if path in self._eased:
            self._restore(path)
            self.forget(path)

    def release(self) -> None:
        super().release()
        if self._store.journal.get(EASED, b""):  # Of paths that were forgotten.
            self._journal_modes({})

    def is_being_written(self, fd: int) -> bool:
        """Whether a process is known to have this file open for writing, or mapped so."""
        if host.user() not in (0, attributes.status(fd).st_uid) or not data.has_writers(fd):
            return False
        if self._tells_writers is None:
            probe = entries.open_entry(self._store.directory, b"format", entries.READ)
            try:
                self._tells_writers = not data.has_writers(probe)
            finally:
                entries.close(probe)
        return self._tells_writers
