"""Making the working copy show what the view does, except where it has been written to since."""

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import closing, contextmanager

from msgspec.structs import replace

from cowfs.disk import entries, flushing
from cowfs.engine.copying import making
from cowfs.engine.copying.manifest import Debt, Known, name_of, parent_of
from cowfs.engine.copying.reach import own_paths
from cowfs.engine.copying.sides import Sides
from cowfs.engine.copying.staging import NEW, Staging, looks_alike
from cowfs.engine.nodes import Node, Status
from cowfs.engine.private.lower import MOST_FLUSHED
from cowfs.engine.scanning import scan
from cowfs.engine.scanning.folder import Sight, sight_of
from cowfs.engine.trees import join
from cowfs.errors import Error

_MOST_EARLIER = 4
_CHANGED_MEANWHILE = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP, errno.ESTALE)


class WriteBack:
    """It compares states and follows no plan, so after a kill it is simply run again."""

    def __init__(self, sides: Sides, debt: Debt) -> None:
        self._sides = sides
        self._debt = debt
        self._parts, self._live, self._folder = sides.parts, sides.parts.live, sides.folder
        self._manifest, self._known = sides.manifest, sides.manifest.known
        self._staging = Staging(sides)
        self._maker = making.Maker(sides)
        self._leaders: dict[int, bytes] = {}
        """By the view's key for it, the first name of a file that has several."""
        self._claimed: dict[int, int] = {}
        """By the copy's inode number of such a file, the view's key."""
        self._written: list[bytes] = []
        self.unreadable: list[bytes] = []

    def run(self) -> None:
        self._parts.descriptors.close_cached()
        self._parts.lower.release()
        with closing(self._staging), _writing(b""):
            self._meet_root()
            self._staging.recover()
            directories = self._walk(own_paths(self._sides) if self._debt is Debt.OWN else None)
            self._staging.remove()
        self._folder.release()
        for path, node in reversed(directories):
            with _writing(path):
                self._finish(path, node)
        if self._debt is not Debt.OWN:
            with _writing(b""):
                self._flush()
        scan.outwait(self._known[path].sight for path in self._written if path in self._known)

    def _meet_root(self) -> None:
        if b"" not in self._known:
            sight = self._folder.sight(b"")
            found = self._sides.inspect(b"", sight) if sight else None
            assert sight is not None and found is not None
            self._manifest.put(Known(b"", sight, found.generation, found.attributes, busy=True))

    def _walk(self, only: dict[bytes, set[bytes]] | None) -> list[tuple[bytes, Node]]:
        directories = [(b"", self._live.root)]
        for above, directory in directories:
            if only is None or self._has_arrived(above, directory):
                paths = {join(above, name) for name in self._listing(above, directory)}
                paths |= self._manifest.children.get(above, set())
            else:
                paths = only.get(above, set())
            # Names that go come first: on some filesystems a new one may differ only in case.
            for path in sorted(paths, key=lambda each: (each not in self._known, each)):
                with _writing(path):
                    node = self._attempt(path, directory)
                if node is not None:
                    directories.append((path, node))
            self._live.nodes.trim()
        return directories

    def _has_arrived(self, path: bytes, directory: Node) -> bool:
        """A directory that the view renamed brings names along that are in none of its records."""
        is_new = self._known[path].busy or not self._manifest.children.get(path)
        return is_new and self._live.lower_path(directory) not in (None, path)

    def _listing(self, path: bytes, directory: Node) -> list[bytes]:
        try:
            return self._live.listing(directory)
        except OSError as error:
            self._pass_over(path, error)
            return []

    def _attempt(self, path: bytes, directory: Node) -> Node | None:
        """The node, if both sides now have a directory here."""
        try:
            found = self._live.find(directory, name_of(path))
            if found is None:
                self._remove(path)
            elif found[0].is_directory:
                return found[0] if self._bring_directory(path, *found) else None
            else:
                self._bring(path, *found)
        except OSError as error:
            self._staging.recover()
            self._pass_over(path, error)
        finally:
            self._parts.contents.release()
        return None

    def _pass_over(self, path: bytes, error: OSError) -> None:
        """What this user cannot read or make is left out, as if the project had it only later."""
        if isinstance(error, PermissionError):
            self.unreadable.append(path)
        elif error.errno not in _CHANGED_MEANWHILE:
            raise error
        self._leave(path)

    def _leave(self, path: bytes) -> None:
        if (known := self._known.get(path)) is not None:
            self._manifest.put(replace(known, behind=True))

    def _is_as_known(self, known: Known) -> bool:
        was, now = known.sight, self._folder.sight(known.path)
        # The write-back itself changes the ctime of a linked file, and of one that it has to ease.
        is_loose = was.links > 1 or not was.mode & stat.S_IRUSR
        if now is None or not (looks_alike(was, now) if is_loose else was == now):
            return False
        return not known.unsettled or self._sides.digest_in_copy(known.path) == known.digest

    def _bring_directory(self, path: bytes, node: Node, status: Status) -> bool:
        known = self._known.get(path)
        if known is not None and known.sight.is_directory:
            return True
        if known is not None and not self._remove(path):
            return False
        return self._put(self._stage(path, node, status), replaces=False)

    def _bring(self, path: bytes, node: Node, status: Status) -> None:
        known = self._known.get(path)
        if known is not None and known.sight.is_directory:
            if not self._remove(path):
                return
            known = None
        leader = self._known[self._leaders[_key(node)]] if _key(node) in self._leaders else None
        stays = known is not None and self._can_stay(known, node, status, leader)
        if not stays and not self._replace(path, node, status, leader):
            return
        if status.st_nlink > 1:
            self._leaders.setdefault(_key(node), path)
        if self._known[path].sight.links > 1:
            self._claimed[self._known[path].sight.inode] = _key(node)

    def _can_stay(self, known: Known, node: Node, status: Status, leader: Known | None) -> bool:
        shown, inode = sight_of(status), known.sight.inode
        if leader is not None:
            if leader.sight.inode == inode:
                self._manifest.put(replace(leader, path=known.path, sight=known.sight))
            return leader.sight.inode == inode
        if self._claimed.get(inode, _key(node)) != _key(node) or node.kind != known.sight.kind:
            return False
        if known.shown == shown and not known.behind:
            return True
        origin = self._origin(node)
        if known.sight.stamp.mtime != shown.stamp.mtime and self._is_as_known(known):
            return False
        if node.kind == stat.S_IFREG and not self._has_content(known, node, shown):
            return False
        self._note_read(node, origin)
        known = replace(known, origin=origin and sight_of(origin), behind=False, shown=None)
        is_alike = self._sides.attributes_in_view(node, status) == known.attributes
        self._manifest.put(replace(known, shown=shown) if is_alike else known)
        return is_alike

    def _has_content(self, known: Known, node: Node, shown: Sight) -> bool:
        if known.digest is None and known.sight.stamp.size == shown.stamp.size:
            origin = self._sides.origin_of(node)
            if (origin and sight_of(origin)) != known.origin and self._is_as_known(known):
                known = replace(known, digest=self._sides.digest_in_copy(known.path))
        return self._sides.has_same_content(known, node)

    def _origin(self, node: Node) -> os.stat_result | None:
        """Before the content is read, so that any later edit of the project's shows."""
        origin = self._sides.origin_of(node)
        if origin is not None:
            scan.outwait([sight_of(origin)])
        return origin

    def _note_read(self, node: Node, origin: os.stat_result | None) -> None:
        """A hunk that is written through the engine itself begins from this version."""
        path = self._live.lower_path(node)
        if origin is not None and path is not None and node.kind == stat.S_IFREG:
            above = self._parts.lower.status(parent_of(path))
            self._parts.seen.note(above.st_ino if above else 0, path, origin, None)

    def _replace(self, path: bytes, node: Node, status: Status, leader: Known | None) -> bool:
        known = self._known.get(path)
        if known is not None and not self._is_as_known(known):
            self._leave(path)
            return False
        new = self._link(path, leader) if leader else None
        new = new or self._stage(path, node, status)
        if known is not None:
            new = replace(new, earlier=self._earlier(known, new))
        # Copying may have taken long. What is written after this look, `put` finds.
        if (known is None or self._is_as_known(known)) and self._put(new, replaces=bool(known)):
            if leader is not None and leader.sight.inode == new.sight.inode:
                self._manifest.put(replace(leader, sight=self._known[path].sight))
            return True
        self._staging.discard()
        self._leave(path)
        return False

    def _link(self, path: bytes, leader: Known) -> Known | None:
        self._enter(b"")
        with self._sides.opened(leader.path, entries.LOCATE) as fd:
            try:
                entries.link(fd, self._staging.directory(), NEW)
            except OSError as error:
                if error.errno not in (errno.EPERM, errno.ENOTSUP, errno.EMLINK):
                    raise
                return None
        if entries.status(self._staging.directory(), NEW).st_ino == leader.sight.inode:
            return replace(leader, path=path)
        self._staging.discard()
        return None

    def _stage(self, path: bytes, node: Node, status: Status) -> Known:
        self._enter(b"")
        origin = None if node.is_directory else self._origin(node)
        rights, staging = self._sides.attributes_in_view(node, status), self._staging.directory()
        new = self._maker.stage(staging, path, node, rights, status.st_mtime_ns)
        self._note_read(node, origin)
        return replace(new, shown=sight_of(status), origin=origin and sight_of(origin))

    def _earlier(self, known: Known, new: Known) -> tuple[bytes, ...]:
        """Work that an abort took back may be done again, unlike what the project has replaced."""
        conventions, path = self._parts.conventions, known.path
        if known.digest in (None, new.digest):
            return known.earlier
        is_projects = self._debt is Debt.MERGES or (known.origin and new.origin)
        if is_projects:
            earlier: tuple[bytes | None, ...] = (known.digest, *known.earlier)
        else:
            earlier = (known.began,) if new.origin else ()
        if not earlier or conventions.has_rules(path) or conventions.is_volatile(path):
            return ()
        if conventions.has_markers(self._sides.texts.get(new.digest) or b""):
            return ()
        return tuple(each for each in earlier if each and each != new.digest)[:_MOST_EARLIER]

    def _put(self, new: Known, *, replaces: bool) -> bool:
        self._enter(parent_of(new.path))
        self._written.append(new.path)
        with _writing(new.path, PermissionError):
            return self._staging.put(new.path, new, replaces=replaces)

    def _enter(self, path: bytes) -> bool:
        """Take over a directory's attributes, unless somebody has changed them since the scan."""
        known = self._known[path]
        if not known.busy:
            sight = self._folder.sight(path)
            found = self._sides.inspect(path, sight) if sight else None
            if found is None or found.attributes != known.attributes:
                return False
            self._manifest.put(replace(known, busy=True))
            self._parts.journal.write()
        return True

    def _remove(self, top: bytes) -> bool:
        for path in reversed(self._manifest.subtree(top)):
            known = self._known[path]
            if self._folder.sight(path) is None:
                self._manifest.forget(path)
                continue
            self._enter(parent_of(path))
            with _writing(path, PermissionError):
                is_directory = known.sight.is_directory
                if self._remove_directory(path) if is_directory else self._unlink(known):
                    continue
            if known.sight.is_directory and self._manifest.children.get(path):
                self._manifest.put(replace(self._known[path], behind=True, unsettled=True))
            elif known.origin is None:
                self._manifest.forget(path)  # To the next scan it is new.
            else:
                self._leave(path)
        return self._folder.sight(top) is None

    def _unlink(self, known: Known) -> bool:
        self._enter(b"")
        return self._is_as_known(known) and self._staging.put(known.path, None, replaces=True)

    def _remove_directory(self, path: bytes) -> bool:
        self._folder.ease(parent_of(path), stat.S_IWUSR | stat.S_IXUSR)
        self._folder.forget(path)
        try:
            entries.remove_directory(self._folder.directory(parent_of(path)), name_of(path))
        except OSError as error:
            if error.errno not in (errno.ENOTEMPTY, errno.EEXIST, errno.ENOTDIR):
                raise
            return False
        self._manifest.forget(path)
        return True

    def _finish(self, path: bytes, node: Node) -> None:
        known = self._known[path]
        try:
            status = self._live.stat(node)
            if (known.shown == sight_of(status) and not known.busy) or not self._enter(path):
                return
            rights, sight = self._sides.attributes_in_view(node, status), self._folder.sight(path)
            found = self._sides.inspect(path, sight) if sight else None
            if found is None or sight is None or not sight.is_directory:
                return
            with self._sides.opened(path, entries.LOCATE) as fd:
                self._folder.release()
                dressed = making.dress(fd, found.attributes, rights, status.st_mtime_ns)
            sight = self._folder.sight(path) or sight
        except OSError as error:
            self._pass_over(path, error)
            return
        shown = sight_of(status)
        self._manifest.put(Known(path, sight, found.generation, dressed, shown=shown))
        self._parts.journal.make_room()
        self._written.append(path)

    def _flush(self) -> None:
        """Else a power cut could empty these files, which would look like changes to commit."""
        files = [path for path in self._written if path in self._known]
        files = [path for path in files if self._known[path].sight.kind == stat.S_IFREG]
        try:
            for path in files if len(files) <= MOST_FLUSHED else ():
                flushing.flush_entry(self._folder.directory(parent_of(path)), name_of(path))
            if len(files) <= MOST_FLUSHED:
                return
        except (PermissionError, FileNotFoundError, NotADirectoryError):
            pass
        self._folder.ease(b"", stat.S_IRUSR)
        flushing.flush_filesystem(self._folder.root)


@contextmanager
def _writing(path: bytes, kind: type[OSError] = OSError) -> Iterator[None]:
    try:
        yield
    except kind as error:
        shown = os.fsdecode(path) or "."
        raise Error(
            f"cannot write {shown} in the working copy: {error.strerror}",
            paths=[shown],
            hint="nothing is lost; remove the cause, and the next command finishes this",
        ) from error


def _key(node: Node) -> int:
    """The inode number that a view shows may change with the node, after a commit."""
    return -node.id or node.inode
