"""WinFsp's calls, as winfspy makes them, translated into calls on the engine.

WinFsp itself checks access, sharing among the volume's handles, and pending deletes. winfspy
cannot resolve reparse points, so a link shows as a file that holds its target, as git's do.
"""

import bisect
import contextlib
import errno
import stat
from collections.abc import Callable, Iterator

from msgspec import Struct

from cowfs import host
from cowfs.disk import folding
from cowfs.engine.bypath import Paths, Spot
from cowfs.engine.nodes import Caller, Node, failure
from cowfs_windows.winfsp import information, names
from cowfs_windows.winfsp.information import Information
from cowfs_windows.winfsp.statuses import RefusedError, Status, status_of

DIRECTORY_FILE, WRITE_THROUGH, DELETE_ON_CLOSE = 0x1, 0x2, 0x1000
CLEANUP_DELETE = 0x1

Listed = dict[str, int | str]


class Handle(Struct, eq=False):
    """One CreateFile. WinFsp tells the process only then, and at a rename."""

    node: Node
    pid: int
    path: str
    """As the view spelled it at that time."""
    writes_through: bool
    listing: list[bytes] | None = None


class Volume:
    """Its methods may be called from several threads, and raise RefusedError.

    `probe` raises if a program outside the view would keep a node from being deleted.
    """

    def __init__(
        self, paths: Paths, process: Callable[[], int], probe: Callable[[Node], None]
    ) -> None:
        self._paths = paths
        self._engine, self._files = paths.engine, paths.files
        self._process = process
        self._probe = probe
        self.in_use: set[Handle] = set()
        """Those that a program still has. Windows may close the others much later."""

    def get_volume_info(self) -> dict[str, int | str]:
        with self._calling():
            space = self._engine.space()
        total, free = space.f_blocks * space.f_frsize, space.f_bavail * space.f_frsize
        return {"total_size": total, "free_size": free, "volume_label": "cowfs"}

    def attributes(self, path: str) -> int:
        """For GetSecurityByName."""
        with self._calling():
            found = self._spot(path).existing() if names.split(path) else self._paths.find([])
            return information.attributes_of(self._paths, *found)

    def create(self, path: str, options: int, attributes: int) -> Handle:
        with self._calling():
            if not names.split(path):
                raise failure(errno.EEXIST)
            spot, pid = self._spot(path), self._process()
            if spot.found is not None:
                raise failure(errno.EEXIST)
            names.require_usable(spot.name)
            is_directory = options & DIRECTORY_FILE
            if options & DELETE_ON_CLOSE and attributes & stat.FILE_ATTRIBUTE_READONLY:
                raise RefusedError(Status.CANNOT_DELETE)
            mode = stat.S_IFDIR | 0o755 if is_directory else stat.S_IFREG | 0o644
            node = self._paths.make(spot, mode, Caller(pid, host.user(), host.group(), 0))
            try:
                information.set_attributes(self._paths, node, attributes, pid)
            except OSError:
                self._remove(
                    Spot(spot.directory, spot.name, (node, self._engine.status(node))), pid
                )
                raise
            return self._open(node, spot, options)

    def open(self, path: str, options: int) -> Handle:
        with self._calling():
            if not names.split(path):
                return self._open(self._engine.root, None, options)
            spot = self._spot(path)
            node = spot.existing()[0]
            if options & DELETE_ON_CLOSE:  # No CanDelete will come, and Cleanup cannot fail.
                self._require_removable(spot, self._process())
            return self._open(node, spot, options)

    def overwrite(self, handle: Handle, attributes: int, replaces_attributes: bool) -> None:
        with self._calling():
            node = _regular(handle)
            if not replaces_attributes:
                attributes |= information.attributes_of(
                    self._paths, node, self._engine.status(node)
                )
            self._files.truncate(node, 0, handle.pid)
            information.set_attributes(self._paths, node, attributes, handle.pid)

    def cleanup(self, handle: Handle, path: str | None, flags: int) -> None:
        """The other flags ask for times that the writes have set already."""
        with self._calling():
            self.in_use.discard(handle)
            if flags & CLEANUP_DELETE and path is not None:
                self._remove(self._own_spot(handle, path), handle.pid)

    def close(self, handle: Handle) -> None:
        with self._calling():
            self.in_use.discard(handle)
            self._paths.release(handle.node)

    def read(self, handle: Handle, offset: int, length: int) -> bytes:
        with self._calling():
            if handle.node.kind == stat.S_IFLNK:
                content = self._files.read_link(handle.node)[offset : offset + length]
            else:
                content = self._files.read(_regular(handle), offset, length)
        if length and not content:
            raise RefusedError(Status.END_OF_FILE)
        return content

    def write(
        self, handle: Handle, content: bytes, offset: int, appends: bool, constrained: bool
    ) -> int:
        """A constrained write is of whole pages of a mapping, and must not extend the file."""
        with self._calling():
            node = _regular(handle)
            if constrained:
                content = content[: max(0, self._engine.status(node).st_size - offset)]
            elif appends:
                offset = self._engine.status(node).st_size
            self._paths.write(node, offset, content, handle.pid, append=appends and not constrained)
        if handle.writes_through:
            self.flush(handle)
        return len(content)

    def flush(self, handle: Handle | None) -> None:
        """None stands for the whole volume."""
        with _translated():
            for each in list(self.in_use) if handle is None else [handle]:
                if each.node.kind in (stat.S_IFREG, stat.S_IFDIR):
                    self._paths.sync(each.node)

    def get_file_info(self, handle: Handle) -> Information:
        with self._calling():
            return information.of(self._paths, handle.node, self._engine.status(handle.node))

    def set_basic_info(
        self, handle: Handle, attributes: int, accessed: int, written: int
    ) -> Information:
        atime, mtime = information.moment(accessed), information.moment(written)
        with self._calling():
            if atime is not None or mtime is not None:
                self._files.set_times(handle.node, atime, mtime, handle.pid)
            if attributes != information.UNCHANGED:
                information.set_attributes(self._paths, handle.node, attributes, handle.pid)
        return self.get_file_info(handle)

    def set_file_size(self, handle: Handle, size: int, is_allocation: bool) -> None:
        """An allocation reserves nothing, but one below the size cuts the file."""
        with self._calling():
            now = self._engine.status(_regular(handle)).st_size
            if size < now or (size > now and not is_allocation):
                self._files.truncate(handle.node, size, handle.pid)

    def can_delete(self, handle: Handle, path: str) -> None:
        with self._calling():
            if handle.node is self._engine.root:
                raise RefusedError(Status.CANNOT_DELETE)
            spot, node = self._own_spot(handle, path), handle.node
            listed = self._engine.names(node) if node.is_directory else []
            if any(self._paths.child(node, name) for name in listed):
                raise failure(errno.ENOTEMPTY)
            self._require_removable(spot, handle.pid)

    def rename(self, handle: Handle, path: str, new_path: str, replaces: bool) -> None:
        with self._calling():
            source, target = self._own_spot(handle, path), self._spot(new_path)
            new_names, pid = names.split(new_path), self._process() or handle.pid
            names.require_usable(new_names[-1])
            is_itself = target.directory is source.directory and target.name == source.name
            if target.found is not None and not is_itself:
                if not replaces:
                    raise failure(errno.EEXIST)
                if target.found[0].is_directory or handle.node.is_directory:
                    raise failure(errno.EACCES)
                if target.found[0] is handle.node:  # Two links. POSIX would keep both.
                    self._paths.unlink(target, pid)
            arrived = self._paths.rename(source, new_names, pid, replace=replaces)
            if arrived.name != new_names[-1]:
                self._paths.rename(arrived, new_names, pid)

    def read_directory(self, handle: Handle, marker: str | None) -> Iterator[Listed]:
        """The entries after the marker, which may have gone meanwhile. winfspy stops taking them
        when its buffer is full, so each is looked at only when it is taken."""
        with self._calling():
            if not handle.node.is_directory:
                raise failure(errno.ENOTDIR)
            if marker is None or handle.listing is None:
                handle.listing = sorted(self._engine.names(handle.node), key=_order)
            listing, dots = (
                handle.listing,
                [] if handle.node is self._engine.root else [b".", b".."],
            )
        if marker in (None, "."):
            return self._entries(handle.node, dots[marker is not None :] + listing)
        after = b"" if marker == ".." else names.encoded(marker or "")
        start = bisect.bisect_right(listing, _order(after), key=_order)
        return self._entries(handle.node, listing[start:])

    def _entries(self, directory: Node, listing: list[bytes]) -> Iterator[Listed]:
        for name in listing:
            described: Information | None
            try:
                with self._paths:
                    described = self._described(directory, name)
            except OSError:
                described = {}  # The name is there; opening it will say what is wrong.
            if described is not None:
                yield {"file_name": names.decoded(name), **described}

    def _described(self, directory: Node, name: bytes) -> Information | None:
        if name in (b".", b".."):
            node = directory if name == b"." else directory.parent or directory
            return information.of(self._paths, node, self._engine.status(node))
        found = self._paths.child(directory, name)
        return found and information.of(self._paths, *found)

    def _open(self, node: Node, spot: Spot | None, options: int) -> Handle:
        path = b"" if spot is None else spot.directory.path(spot.name) or b""
        spelled = "\\" + names.decoded(path).replace("/", "\\")
        handle = Handle(node, self._process(), spelled, bool(options & WRITE_THROUGH))
        self._paths.hold(node)
        self.in_use.add(handle)
        return handle

    def _spot(self, path: str) -> Spot:
        try:
            return self._paths.locate(names.split(path))
        except (FileNotFoundError, NotADirectoryError):
            raise RefusedError(Status.OBJECT_PATH_NOT_FOUND) from None

    def _own_spot(self, handle: Handle, path: str) -> Spot:
        """An abort or an outside edit may have given the handle's name to another file."""
        spot = self._spot(path)
        if spot.existing()[0] is not handle.node:
            raise failure(errno.ESTALE)
        return spot

    def _require_removable(self, spot: Spot, pid: int) -> None:
        self._engine.require_removable(spot.directory, spot.name, pid)
        self._probe(spot.existing()[0])

    def _remove(self, spot: Spot, pid: int) -> None:
        is_directory = spot.existing()[0].is_directory
        (self._paths.remove_directory if is_directory else self._paths.unlink)(spot, pid)

    @contextlib.contextmanager
    def _calling(self) -> Iterator[None]:
        with _translated(), self._paths:
            yield


@contextlib.contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise RefusedError(status_of(error)) from error


def _regular(handle: Handle) -> Node:
    if handle.node.kind != stat.S_IFREG:
        raise failure(errno.EISDIR if handle.node.is_directory else errno.EACCES)
    return handle.node


def _order(name: bytes) -> tuple[bytes, bytes]:
    """That of NTFS, which some programs count on."""
    return folding.upcased(name), name
