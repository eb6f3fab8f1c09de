"""Changing one name of the working copy, so that neither a kill nor a writer loses anything.

1. The new object is made whole in the staging directory.
2. The step is journaled.
3. What has the name moves into the staging directory, and the new object takes its place.
4. What was moved is looked at once more, now that no path leads to it. If it has been written to,
   it goes back. Otherwise the manifest gets the new object.

Recovery is step 4: the staging directory shows how far step 3 came.
"""

import errno
import os
import stat
from contextlib import suppress

from msgspec.structs import replace

from cowfs.disk import attributes, entries, removal
from cowfs.engine.copying.manifest import STEP, Known, Step, name_of, parent_of
from cowfs.engine.copying.sides import Sides
from cowfs.engine.scanning.folder import Sight, sight_of

NEW = b"new"
_OLD, _WITHDRAWN = b"old", b"withdrawn"
_NO_EXCHANGE = (errno.EINVAL, errno.ENOSYS, errno.ENOTSUP)
_ENTER_AND_WRITE = stat.S_IWUSR | stat.S_IXUSR


class Staging:
    def __init__(self, sides: Sides) -> None:
        self._sides = sides
        self._folder, self._manifest = sides.folder, sides.manifest
        self._journal = sides.parts.journal
        self._fd = -1

    def is_left_over(self) -> bool:
        return self._folder.sight(self._sides.staging) is not None

    def directory(self) -> int:
        if self._fd < 0:
            self._folder.ease(b"", _ENTER_AND_WRITE)
            with suppress(FileExistsError):
                entries.make(self._folder.root, self._sides.staging, stat.S_IFDIR | stat.S_IRWXU)
            self._fd = self._folder.open(self._sides.staging, entries.LOCATE)
            attributes.set_mode(self._fd, stat.S_IRWXU)
        return self._fd

    def recover(self) -> None:
        step = self._journal.get(STEP, b"")
        if self.is_left_over():
            self.directory()
            if step is not None:
                self._conclude(step)
            self.discard()
        elif step is not None:
            self._journal.put(STEP, b"", None)

    def put(self, path: bytes, new: Known | None, *, replaces: bool) -> bool:
        """Give the name to the staged object, or to none. False if somebody else came first."""
        staging, name = self.directory(), name_of(path)
        self._folder.ease(parent_of(path), _ENTER_AND_WRITE)
        directory, step = self._folder.directory(parent_of(path)), Step(path, new)
        self._journal.put(STEP, b"", step)
        self._journal.make_room()
        with suppress(FileNotFoundError, FileExistsError):
            if not replaces:
                entries.rename(staging, NEW, directory, name, entries.NOREPLACE)
            elif new is None or not _exchange(staging, directory, name):
                entries.rename(directory, name, staging, _OLD)
        is_done = self._conclude(step)
        self.discard()
        return is_done

    def _conclude(self, step: Step) -> bool:
        staging, path, new = self.directory(), step.path, step.new
        staged = {name: sight_of(entries.status(staging, name)) for name in entries.names(staging)}
        ours = [name for name, sight in staged.items() if new and sight.inode == new.sight.inode]
        displaced = next((name for name in staged if name not in ours), None)
        known = self._manifest.known.get(path)
        if displaced is None:
            is_done = new is not None and not ours
        elif known is not None and looks_alike(known.sight, staged[displaced]):
            is_done = not ours or self._enter(ours[0], path)
        else:
            self._give_back(displaced, step, is_placed=new is not None and not ours)
            is_done = False
        if is_done and new is not None:
            now = self._folder.sight(path)  # The rename has given it another ctime.
            self._manifest.put(
                replace(new, sight=now) if now and looks_alike(new.sight, now) else new
            )
        elif is_done:
            self._manifest.forget(path)
        self._journal.put(STEP, b"", None)
        self._journal.write()
        return is_done

    def _enter(self, staged: bytes, path: bytes) -> bool:
        try:
            self._folder.ease(parent_of(path), _ENTER_AND_WRITE)
            directory = self._folder.directory(parent_of(path))
            entries.rename(self._fd, staged, directory, name_of(path), entries.NOREPLACE)
        except (FileExistsError, FileNotFoundError, NotADirectoryError):
            return False
        return True

    def _give_back(self, displaced: bytes, step: Step, *, is_placed: bool) -> None:
        """If its name has been taken meanwhile, it gets a new one in the root."""
        path, now = step.path, self._folder.sight(step.path)
        if is_placed and step.new and now and looks_alike(step.new.sight, now):
            directory = self._folder.directory(parent_of(path))
            entries.rename(directory, name_of(path), self._fd, _WITHDRAWN)
        while not self._enter(displaced, path):
            path = b"%s.kept-%s" % (name_of(step.path)[:200], os.urandom(4).hex().encode())

    def discard(self) -> None:
        """All in the staging directory, unless a step is in flight."""
        if self._fd >= 0 and self._journal.get(STEP, b"") is None:
            for name in entries.names(self._fd):
                for _ in removal.removing(self._fd, name):
                    pass

    def remove(self) -> None:
        if self._fd >= 0 or self.is_left_over():
            self.directory()
            self.discard()
            self.close()
            self._folder.ease(b"", _ENTER_AND_WRITE)
            entries.remove_directory(self._folder.root, self._sides.staging)

    def close(self) -> None:
        if self._fd >= 0:
            entries.close(self._fd)
            self._fd = -1


def _exchange(staging: int, directory: int, name: bytes) -> bool:
    """Where it can be done, no reader finds the name absent."""
    try:
        entries.rename(staging, NEW, directory, name, entries.EXCHANGE)
    except OSError as error:
        if error.errno not in _NO_EXCHANGE:
            raise
        return False
    return True


def looks_alike(was: Sight, now: Sight) -> bool:
    """All but what a rename or a link changes."""
    return was == replace(now, links=was.links, stamp=replace(now.stamp, ctime=was.stamp.ctime))
