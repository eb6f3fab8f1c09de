"""Turning the project from what one snapshot shows into what another does.

Others may be writing meanwhile. So a file is moved aside first, and deleted only if it then still
has the bytes that the snapshot saved. Whatever turns out to be newer is *kept* as it is.
"""

import contextlib
import errno
import os
import stat
from collections.abc import Callable, Iterator

from cowfs.disk import attributes, entries, flushing, limits
from cowfs.engine.git import contents, labels
from cowfs.engine.git.project import Project
from cowfs.engine.git.snapshots import Entry, Snapshot, differing, parent
from cowfs.engine.nodes import failure
from cowfs.engine.progress import Progress
from cowfs.engine.scanning.folder import GONE
from cowfs.engine.selection import lies_under
from cowfs.engine.trees import join

DRAFT = b"-new"
"""Ends the name of a file that is not whole yet."""

_RACES = (*GONE, errno.EEXIST, errno.ENOTEMPTY, errno.EISDIR, errno.ESTALE)


def moves(source: Snapshot, target: Snapshot) -> dict[bytes, bytes]:
    """The renames that simply go back. They spare a copy, and a shell its working directory."""
    paths = sorted(differing(source, target))
    homes = {
        (entry.identity, stat.S_IFMT(entry.mode)): path
        for path in paths
        if (entry := target.get(path)) and entry.links == 1 and path not in source.entries
    }
    found: dict[bytes, bytes] = {}
    for path in paths:
        entry = source.get(path)
        if entry and entry.links == 1 and path not in target.entries:
            home = homes.pop((entry.identity, stat.S_IFMT(entry.mode)), None)
            if home and source.has_directory(parent(home)) and not lies_under(path, found):
                found[path] = home
    return found


def moved(path: bytes, renames: dict[bytes, bytes]) -> bytes:
    top = path
    while top and top not in renames:
        top = parent(top)
    return renames[top] + path[len(top) :] if top else path


class Restorer:
    def __init__(
        self,
        project: Project,
        saved: contents.Contents,
        progress: Progress,
        stem: bytes,
        before_rewriting: Callable[[bytes], None],
    ) -> None:
        """Temporary names start with `stem`."""
        self._project = project
        self._saved = saved
        self._progress = progress
        self._new, self._stem = stem + DRAFT, stem
        self._before_rewriting = before_rewriting
        self._kept: set[bytes] = set()

    def run(self, present: Snapshot, goal: Snapshot) -> list[bytes]:
        """Returns the paths that were kept."""
        try:
            renames = self._move(moves(present, goal))
            if renames:
                present = Snapshot({moved(p, renames): e for p, e in present.entries.items()})
            paths = sorted(differing(present, goal))
            self._change_names(present, goal, paths)
            changed = {*paths, *renames, *renames.values()}
            changed |= {parent(path) for path in changed}
            for path in sorted(filter(goal.has_directory, changed), reverse=True):
                with self._step(path):
                    self._label(path, goal.entries[path])
            self._flush(sorted(changed & goal.entries.keys()), goal)
        finally:
            self._project.release()
        return sorted(self._kept)

    def _change_names(self, present: Snapshot, goal: Snapshot, paths: list[bytes]) -> None:
        for path in self._progress.over("removing", paths[::-1]):
            have, want = present.get(path), goal.get(path)
            if have and (want is None or want.is_directory != have.is_directory):
                with self._step(path):
                    self._remove(path, have)
        for path in filter(goal.has_directory, paths):
            if not present.has_directory(path):
                with self._step(path):
                    self._make(*_split(path), stat.S_IFDIR | 0o700)
        files = (p for p in paths if p in goal.entries and not goal.has_directory(p))
        claimed: set[tuple[bytes, ...]] = set()
        reused = []
        for group in self._progress.over("restoring", sorted({goal.group(p) for p in files})):
            want = goal.entries[group[0]]
            keeper = self._keeper(present, group, want, claimed)
            if keeper is not None:
                claimed.add(present.group(keeper))
                reused.append((keeper, present.entries[keeper], want))
            origin, in_place = keeper, present.group(keeper) if keeper else ()
            for path in (each for each in group if each not in in_place):
                with self._step(path):
                    self._place(path, present.get(path), want, origin)
                    origin = origin or path
        # Last, since the other names of these files were to be found as the snapshot has them.
        for path, have, want in reused:
            with self._step(path):
                self._reuse(path, have, want)

    @contextlib.contextmanager
    def _step(self, path: bytes) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if error.errno not in _RACES:
                error.filename = os.fsdecode(path) or "."
                raise
            self._kept.add(path)

    def _move(self, renames: dict[bytes, bytes]) -> dict[bytes, bytes]:
        """Returns those that took place. The others are done by removing and making."""
        project, done = self._project, {}
        for path, home in renames.items():
            with contextlib.suppress(OSError):
                self._rename(path, home)
                done[path] = home
            project.release()  # It knows descriptors and modes by their paths.
        return done

    def _rename(self, path: bytes, new_path: bytes) -> None:
        (above, name), (new_above, new_name) = _split(path), _split(new_path)
        with (
            self._project.opened(above, entries.LOCATE) as source,
            self._project.opened(new_above, entries.LOCATE) as target,
        ):
            self._project.change(
                lambda: entries.rename(source, name, target, new_name, entries.NOREPLACE),
                above,
                new_above,
            )

    def _in(self, above: bytes, action: Callable[[int], object]) -> None:
        self._project.change(lambda: action(self._project.directory(above)), above)

    def _make(
        self, above: bytes, name: bytes, mode: int, device: int = 0, target: bytes = b""
    ) -> None:
        self._in(above, lambda fd: entries.make(fd, name, mode, device, target))

    def _remove(self, path: bytes, have: Entry) -> None:
        above, name = _split(path)
        if have.is_directory:
            with contextlib.suppress(FileNotFoundError):
                self._in(above, lambda fd: entries.remove_directory(fd, name))
            self._project.forget(path)
        elif name == self._new:  # Aside, it would pass for somebody's work.
            self._in(above, lambda fd: entries.unlink(fd, name))
        else:
            self._displace(path, have, None)

    def _displace(self, path: bytes, have: Entry, successor: bytes | None) -> None:
        above = parent(path)
        aside = join(above, b"%s-%s" % (self._stem, os.urandom(4).hex().encode()))
        access = entries.READ if stat.S_ISREG(have.mode) else entries.LOCATE
        with contextlib.ExitStack() as stack:
            try:
                fd = stack.enter_context(self._opened(path, access))
                self._rename(path, aside)
            except FileNotFoundError:
                if successor is not None:
                    self._rename(successor, path)
                return
            try:
                sight = self._project.sight(aside)
                if not sight or sight.inode != attributes.status(fd).st_ino or not _is(fd, have):
                    raise failure(errno.ESTALE)
            except OSError:
                try:
                    self._rename(aside, path)
                except FileExistsError:
                    self._kept.add(aside)
                raise
        try:
            if successor is not None:
                self._rename(successor, path)
        finally:
            self._in(above, lambda directory: entries.unlink(directory, _split(aside)[1]))

    @contextlib.contextmanager
    def _opened(self, path: bytes, access: int) -> Iterator[int]:
        """With its true mode, whatever it took to open it."""
        project = self._project
        sight = project.sight(path)
        if sight is not None and access == entries.WRITE:
            with contextlib.suppress(PermissionError), project.opened(path, access):
                sight = None
            if sight is not None:
                project.ease(path, stat.S_IRUSR | stat.S_IWUSR)
        with project.opened(path, access) as fd:
            project.put_back(path)
            yield fd

    def _keeper(
        self,
        present: Snapshot,
        group: tuple[bytes, ...],
        want: Entry,
        claimed: set[tuple[bytes, ...]],
    ) -> bytes | None:
        """One of the names whose file can stay. Its bytes are changed in place only for the sake
        of a process that is writing to it, or of its own links outside the project."""
        for path in group:
            have = present.get(path)
            if have is None or have.is_directory or present.group(path) in claimed:
                continue
            leads_outside = have.links > len(present.group(path))
            if (have.content, have.attributes) == (want.content, want.attributes):
                return path
            is_same = have.identity == want.identity
            if leads_outside and not is_same:
                continue  # Somebody else's file, as in the stores of pnpm and uv.
            if have.content == want.content:
                return path
            if is_same and stat.S_ISREG(have.mode) and stat.S_ISREG(want.mode):
                with contextlib.suppress(OSError), self._opened(path, entries.READ) as fd:
                    if leads_outside or self._project.is_being_written(fd):
                        return path
        return None

    def _place(self, path: bytes, have: Entry | None, want: Entry, origin: bytes | None) -> None:
        """Give a name to a new file, once that is whole, or to a link to `origin`."""
        above, project = parent(path), self._project
        draft = join(above, self._new)
        try:
            if origin is not None:
                with project.opened(origin, entries.LOCATE) as fd:
                    self._in(above, lambda directory: entries.link(fd, directory, self._new))
            else:
                self._draft(above, want)
                self._label(draft, want)
            if have is None or have.is_directory:
                self._rename(draft, path)
            else:
                self._displace(path, have, draft)
        except OSError:
            with contextlib.suppress(OSError):
                entries.unlink(project.directory(above), self._new)
            raise

    def _draft(self, above: bytes, want: Entry) -> None:
        if not stat.S_ISREG(want.mode):
            target = self._saved.read(want, 0, want.size)
            self._make(above, self._new, stat.S_IFMT(want.mode) | 0o600, want.device, target)
            return
        made: list[int] = []
        self._in(above, lambda fd: made.append(entries.create(fd, self._new, 0o600)))
        try:
            self._saved.fill(made[0], want)
        finally:
            entries.close(made[0])

    def _reuse(self, path: bytes, have: Entry, want: Entry) -> None:
        if have.content != want.content:
            self._before_rewriting(path)
            with self._opened(path, entries.WRITE) as fd:
                if not _is(fd, have):
                    raise failure(errno.ESTALE)
                self._saved.fill(fd, want, have)
        elif have.attributes == want.attributes:
            return
        else:
            with self._project.opened(path, entries.LOCATE) as fd:
                status = attributes.status(fd)
                if (status.st_ino, status.st_mtime_ns) != (have.inode, have.mtime.ns):
                    raise failure(errno.ESTALE)
        self._label(path, want)

    def _label(self, path: bytes, want: Entry) -> None:
        with self._project.opened(path, entries.LOCATE) as fd:
            if stat.S_IFMT(attributes.status(fd).st_mode) != stat.S_IFMT(want.mode):
                raise failure(errno.ESTALE)
            labels.apply(fd, want)
            self._project.forget(path)

    def _flush(self, paths: list[bytes], goal: Snapshot) -> None:
        """The view may be dropped next, and then the project has the only copy."""
        with contextlib.suppress(PermissionError):
            if len(paths) <= limits.MOST_FLUSHED_SINGLY:
                for path in paths:
                    if stat.S_IFMT(goal.entries[path].mode) in (stat.S_IFREG, stat.S_IFDIR):
                        self._flush_one(path)
                return
        self._project.change(lambda: flushing.flush_filesystem(self._project.root), b"")

    def _flush_one(self, path: bytes) -> None:
        try:
            with self._project.opened(path, entries.LOCATE) as fd:
                flushing.flush(fd)
        except OSError as error:
            if error.errno not in (*GONE, errno.EINVAL, errno.ENXIO):
                raise


def _split(path: bytes) -> tuple[bytes, bytes]:
    above, _, name = path.rpartition(b"/")
    return above, name


def _is(fd: int, entry: Entry) -> bool:
    """Whether an object has nothing that the entry lacks."""
    status = attributes.status(fd)
    if (status.st_mode, status.st_uid, status.st_gid) != (entry.mode, entry.uid, entry.gid):
        return False
    if stat.S_ISLNK(entry.mode):
        return [contents.name_only(entries.read_link(fd))] == [p.blob for p in entry.pieces or ()]
    return not stat.S_ISREG(entry.mode) or contents.holds(fd, entry)
