"""A view by paths, for adapters whose library knows no nodes and cannot drop a cache.

Nothing watches the project for them. Every path is walked anew, which is how outside edits show.
"""

import contextlib
import errno
import os
import stat
import threading
import traceback
from collections import Counter
from collections.abc import Iterator, Sequence

from msgspec import Struct

from cowfs.disk import entries, flushing
from cowfs.disk.folding import Fold
from cowfs.engine.caches import Unmounted
from cowfs.engine.engine import Engine
from cowfs.engine.nodes import Caller, Node, failure
from cowfs.engine.operations import Named
from cowfs.engine.spelling import Listing, Listings

Path = Sequence[bytes]
"""The names that lead from the root, in any spelling that the project's filesystem would take."""

_LINGERING_SECONDS = 0.05


class Spot(Struct, frozen=True):
    """Where a path leads. `name` is spelled as the view has it, or as asked if it is free."""

    directory: Node
    name: bytes
    found: Named | None

    def existing(self) -> Named:
        if self.found is None:
            raise failure(errno.ENOENT)
        return self.found


class Paths:
    """Every use but `sync`, `settled` and `close` goes inside `with paths:`, and a node or a spot
    is good only until that ends, unless the node is held."""

    def __init__(self, engine: Engine, fold: Fold | None = None) -> None:
        """`fold` is for a mount that must ignore case, whatever the project does."""
        self.engine = engine
        self.files = engine.permitted.files
        self.fold = fold or engine.fold
        self._naming = engine.permitted.naming
        self._listings = Listings(self.fold) if self.fold else None
        self._held: Counter[Node] = Counter()
        self._used = threading.Event()
        self._closed = threading.Event()
        with engine:
            engine.attach(Unmounted())
        self._tender = threading.Thread(target=self._tend, name="descriptors", daemon=True)
        self._tender.start()

    def __enter__(self) -> None:
        self.engine.__enter__()
        if self._closed.is_set():
            self.engine.__exit__()
            raise failure(errno.ENOTCONN)

    def __exit__(self, *_: object) -> None:
        self.engine.__exit__()
        if not self._used.is_set():
            self._used.set()

    @contextlib.contextmanager
    def settled(self) -> Iterator[None]:
        """Around a verb, which closes descriptors. A held file that has lost its name to an
        outside edit keeps its own, but only once that has been noticed."""
        with self.engine:
            for directory, name in [place for node in self._held for place in node.places()]:
                with contextlib.suppress(OSError):
                    self.engine.lookup(directory, name)
        try:
            yield
        finally:
            with self.engine:
                if self._listings:
                    self._listings.clear()
                for node in self._held:
                    self.engine.keep_in_reach(node)
                self._let_go()

    def close(self) -> None:
        with self.engine:
            self._closed.set()
            self.engine.detach()
        self._used.set()
        self._tender.join()

    def locate(self, path: Path) -> Spot:
        """Raises if a directory on the way is missing. The root is in no directory: EBUSY."""
        if not path:
            raise failure(errno.EBUSY)
        directory = self.engine.root
        for name in path[:-1]:
            directory = self._spot(directory, name).existing()[0]
            if not directory.is_directory:
                raise failure(errno.ENOTDIR)
        return self._spot(directory, path[-1])

    def find(self, path: Path) -> Named:
        root = self.engine.root
        return self.locate(path).existing() if path else (root, self.engine.status(root))

    def hold(self, node: Node) -> None:
        """Keep a node, through renames and the loss of its name, until it is released as often."""
        node.lookups += 1
        self._held[node] += 1
        self.engine.keep_in_reach(node)

    def release(self, node: Node) -> None:
        self._held[node] -= 1
        if not self._held[node]:
            del self._held[node]
        self.engine.nodes.forget(node, 1)

    def substitute(self, held: Node, node: Node) -> None:
        self.hold(node)
        self.release(held)

    def make(
        self, spot: Spot, mode: int, caller: Caller, *, device: int = 0, target: bytes = b""
    ) -> Node:
        with self._changing((spot, True)):
            return self._naming.make(
                spot.directory, spot.name, mode, caller, device=device, target=target
            )[0]

    def link(self, node: Node, spot: Spot, pid: int) -> None:
        with self._changing((spot, True)):
            self._naming.link(node, spot.directory, spot.name, pid)

    def unlink(self, spot: Spot, pid: int) -> None:
        with self._changing((spot, False)):
            self._naming.unlink(spot.directory, spot.name, pid)

    def remove_directory(self, spot: Spot, pid: int) -> None:
        with self._changing((spot, False)):
            self._naming.remove_directory(spot.directory, spot.name, pid)

    def rename(self, source: Spot, path: Path, pid: int, *, replace: bool = True) -> Spot:
        """Onto another spelling of itself, an entry takes that spelling. One that replaces
        another takes the other's. Returns where it went."""
        moved, target = source.existing(), self.locate(path)
        if target.directory is source.directory and target.name == source.name:
            target = Spot(source.directory, path[-1], None)
            if target.name == source.name:
                return source
        if target.found is not None and not replace:
            raise failure(errno.EEXIST)
        if target.found is None or target.found[0] is not moved[0]:
            flags = 0 if replace else entries.NOREPLACE
            with self._changing((source, False), (target, True)):
                self._naming.rename(
                    source.directory, source.name, target.directory, target.name, flags, pid
                )
        return Spot(target.directory, target.name, moved)

    def child(self, directory: Node, name: bytes) -> Named | None:
        """By a name as the directory lists it."""
        self.engine.outside.refresh_name(directory, name)
        found = self.engine.lookup(directory, name)
        self.engine.outside.note_name(directory, name, found and found[0])
        return found

    def write(
        self, node: Node, offset: int, content: bytes, pid: int, *, append: bool = False
    ) -> None:
        """All of it, for callers that take a short write for a whole one."""
        rest = memoryview(content)
        while rest:
            count = self.files.write(node, offset, rest, pid, append=append)
            if not count:
                raise failure(errno.EIO)
            offset, rest = offset + count, rest[count:]

    def sync(self, node: Node) -> None:
        """Of a held node. Verbs do not wait for the disk meanwhile."""
        with self:
            fd = self.files.descriptor_to_sync(node)
        try:
            flushing.flush(fd)
        except PermissionError:
            os.fsync(fd)  # Its mode has closed it since it was opened.
        finally:
            entries.close(fd)

    def reinstate(self, node: Node, spot: Spot, caller: Caller) -> Node:
        """Give a held file a name again: its own inode if it has another link, else a copy."""
        status = self.engine.status(node)
        if status.st_nlink:
            self.link(node, spot, caller.pid)
            return node
        copy, done = self.make(spot, stat.S_IFREG | 0o600, caller), 0
        while count := self.files.copy(node, done, copy, done, status.st_size - done, caller.pid):
            done += count
        for name in self.files.xattr_names(node):
            self.files.set_xattr(copy, name, self.files.get_xattr(node, name), 0, caller.pid)
        self.files.set_mode(copy, stat.S_IMODE(status.st_mode), caller.pid)
        self.files.set_times(copy, status.st_atime_ns, status.st_mtime_ns, caller.pid)
        return copy

    def _spot(self, directory: Node, name: bytes) -> Spot:
        if name in (b"", b".", b".."):
            raise failure(errno.EINVAL)
        if listing := self._listing(directory):
            name = listing.stored(name) or name
        return Spot(directory, name, self.child(directory, name))

    def _listing(self, directory: Node) -> Listing | None:
        if self._listings is None:
            return None
        status = self.engine.status(directory)
        try:
            return self._listings.get(directory, status, lambda: self.engine.names(directory))
        except PermissionError:
            return None

    @contextlib.contextmanager
    def _changing(self, *outcomes: tuple[Spot, bool]) -> Iterator[None]:
        """Each spot, with whether its name will be there afterwards."""
        listings = {spot.directory: self._listing(spot.directory) for spot, _ in outcomes}
        yield
        for spot, present in outcomes:
            node = spot.directory.children.get(spot.name)
            self.engine.outside.note_name(spot.directory, spot.name, node)
            if listing := listings[spot.directory]:
                listing.follow(self.engine.status(spot.directory), spot.name, present=present)

    def _tend(self) -> None:
        while self._used.wait() and not self._closed.wait(_LINGERING_SECONDS):
            try:
                with self.engine:
                    if not self._closed.is_set():
                        self._used.clear()
                        self._let_go()
            except OSError:
                traceback.print_exc()  # To the daemon's log. The next round tries again.

    def _let_go(self) -> None:
        """A directory's descriptor stays with it when an outside edit replaces it, and on Windows
        is in that edit's way."""
        self.engine.descriptors.close_directories()
        self.engine.caches.discard()
