"""The locks and further files that rulings ask for."""

import os
import stat
import time

from cowfs.engine.nodes import Caller, Node
from cowfs.engine.through.engine import ThroughEngine
from cowfs.errors import BusyError

_LOCK_SECONDS = 5.0
_POLL_SECONDS = 0.02


class Extras:
    """They are mutations like any other, so a rollback removes them too."""

    def __init__(self, project: ThroughEngine, pid: int) -> None:
        self._project = project
        self._pid = pid
        self._held: list[tuple[Node, bytes]] = []
        self.locks: set[bytes] = set()

    def lock(self, path: bytes) -> None:
        self.locks.add(path)
        directory, name = self._place(path, make=False)
        deadline = time.monotonic() + _LOCK_SECONDS
        while directory is not None:
            try:
                self._project.naming.make(
                    directory, name, stat.S_IFREG | 0o666, self._caller(directory)
                )
            except FileExistsError:
                if time.monotonic() > deadline:
                    raise BusyError(
                        f"another program holds {os.fsdecode(path)} in the project",
                        hint="let it finish, or remove the file if it has died; then commit again",
                    ) from None
                time.sleep(_POLL_SECONDS)
            else:
                self._held.append((directory, name))
                return

    def unlock(self) -> None:
        while self._held:
            self._project.naming.unlink(*self._held.pop(), self._pid)

    def write(self, path: bytes, content: bytes | None) -> None:
        """Replace a file in one step, or with None delete it."""
        naming = self._project.naming
        directory, name = self._place(path, make=content is not None)
        if directory is None or (content is None and not self._project.lookup(directory, name)):
            return
        if content is None:
            naming.unlink(directory, name, self._pid)
            return
        temporary = b".cowfs-publishing.lock"
        node, _ = naming.make(directory, temporary, stat.S_IFREG | 0o666, self._caller(directory))
        done = 0
        while done < len(content):
            done += self._project.files.write(node, done, content[done:], self._pid)
        naming.rename(directory, temporary, directory, name, 0, self._pid)

    def _place(self, path: bytes, *, make: bool) -> tuple[Node | None, bytes]:
        *above, name = path.split(b"/")
        directory = self._project.root
        for part in above:
            found = self._project.lookup(directory, part)
            if found is None and make:
                mode = stat.S_IFDIR | 0o777
                found = self._project.naming.make(directory, part, mode, self._caller(directory))
            if found is None or not (make or found[0].is_directory):
                return None, name
            directory = found[0]
        return directory, name

    def _caller(self, directory: Node) -> Caller:
        """What is made is as open as its directory, and that directory's owner's."""
        status = self._project.status(directory)
        return Caller(self._pid, status.st_uid, status.st_gid, ~status.st_mode & 0o077)
