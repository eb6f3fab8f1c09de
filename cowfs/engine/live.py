"""The project as it is now: finding nodes, and reaching the objects behind them."""

import errno
import os
import stat
from collections.abc import Callable

from cowfs.disk import attributes, data, entries, folding
from cowfs.engine.caches import Caches
from cowfs.engine.descriptors import Descriptors
from cowfs.engine.nodes import LOCATE, ROOT, WRITE, Adjusted, Node, Nodes, Status, failure
from cowfs.engine.spelling import Spelling

Found = tuple[Node, os.stat_result]

_FLAGS = (entries.LOCATE, entries.READ, entries.WRITE)
_BITS = (0, stat.S_IRUSR, stat.S_IRUSR | stat.S_IWUSR)
_GONE = (errno.ENOENT, errno.ELOOP, errno.EISDIR, errno.ENXIO, errno.ESTALE)


class Live:
    """Whatever it finds changed behind its back, it reports to the caches."""

    identify: Callable[[Node], int]
    """Looks a node up in the journal, which also tells whether the store holds it."""
    ease: Callable[[Node, int], bool]
    """Grants the owner these bits until the operation ends; False if that changes nothing."""

    def __init__(
        self,
        root_fd: int,
        held: int,
        descriptors: Descriptors,
        caches: Caches,
        hidden: bytes | None,
    ) -> None:
        status = attributes.status(root_fd)
        self.device = status.st_dev
        self.root = Node(ROOT, stat.S_IFDIR, status.st_ino, entries.generation(root_fd), 0, {})
        self.nodes = Nodes(self.root, descriptors.close)
        self.hidden = hidden
        fold = folding.of(root_fd)
        self.spelling = Spelling(fold) if fold else None
        self.true_modes: dict[Node, int] = {}
        """The modes of the nodes that are eased at the moment."""
        self.changing = False
        """A mutation is under way, so a new ctime is the view's own."""
        self._held = held
        self._descriptors = descriptors
        self._caches = caches
        descriptors.pin(self.root)
        descriptors.give(self.root, root_fd, LOCATE)

    def inode(self, status: os.stat_result) -> int:
        """The inode number, made unique across the filesystems mounted within the project."""
        if status.st_dev == self.device:
            return status.st_ino
        return status.st_ino ^ ((status.st_dev % 0x7FFF + 1) << 48)

    def shown(self, node: Node, status: os.stat_result) -> Status:
        """The status as the view shows it: without the store's link or an eased mode."""
        plain = not node.held and node.inode == status.st_ino and node is not self.root
        return status if plain and node not in self.true_modes else self.adjusted(node, status)

    def adjusted(self, node: Node, status: os.stat_result) -> Adjusted:
        unseen = node.held or (node is self.root and bool(self.hidden) and status.st_nlink > 2)
        return Adjusted(
            node.inode,
            self.true_modes.get(node, status.st_mode),
            0 if node.held and node.is_directory else max(0, status.st_nlink - unseen),
            status.st_uid,
            status.st_gid,
            status.st_rdev,
            status.st_size,
            status.st_blocks,
            status.st_atime_ns,
            status.st_mtime_ns,
            status.st_ctime_ns,
        )

    def names(self, directory: Node) -> list[bytes]:
        try:
            names = entries.names(self.fd(directory))
        except PermissionError:
            if not self.ease(directory, stat.S_IRUSR):
                raise
            names = entries.names(self.fd(directory))
        if directory is self.root and self.hidden in names:
            names.remove(self.hidden)
        return names

    def lookup(self, directory: Node, name: bytes) -> Found | None:
        if name == self.hidden and directory is self.root:
            return None
        status = self._entry_status(directory, name)
        known = directory.children.get(name)
        if known is None and status is not None and (met := self._meet(directory, name, status)):
            return met, status
        if status is None:
            if known is not None:
                self._lose(directory, name)
            return None
        if known is not None and self._is(known, status, directory.fd, name):
            return known, status
        if known is not None:
            self._lose(directory, name)
        node = self._node_for(status, directory.fd, name)
        if node.is_directory and node.parent is not None:
            self._caches.stale_entry(node.parent, node.name)
        self.place(node, directory, name)
        return node, status

    def _meet(self, directory: Node, name: bytes, status: os.stat_result) -> Node | None:
        """Most of what is looked up is an ordinary file that has no node yet."""
        nodes, inode = self.nodes, status.st_ino
        is_plain = status.st_nlink == 1 and status.st_dev == self.device
        if not is_plain or not stat.S_ISREG(status.st_mode) or inode in nodes.by_inode:
            return None
        generation = entries.generation(directory.fd, name)
        node = nodes.add(stat.S_IFREG, inode, generation, status.st_ctime_ns)
        nodes.place(node, directory, name)
        node.watched = directory.watched
        return node

    def meet_all(self, *, until: Node | None = None) -> None:
        """Look up every name in the project, or enough of them that a node has one."""
        waiting = [self.root]
        while waiting and (until is None or until.parent is None):
            directory = waiting.pop()
            try:
                found = [self.lookup(directory, name) for name in self.names(directory)]
            except PermissionError:
                continue
            waiting += [node for node, _ in filter(None, found) if node.is_directory]

    def is_unknown_directory(self, directory: Node, name: bytes) -> bool:
        """Asks without making a node, which would take a watch."""
        status = self._entry_status(directory, name)
        if status is None or not stat.S_ISDIR(status.st_mode):
            return False
        return name not in directory.children and self.inode(status) not in self.nodes.by_inode

    def made(self, directory: Node, name: bytes) -> Found:
        """The node of what the view just created, which is new whatever its inode number."""
        fd = self.fd(directory)
        status = entries.status(fd, name)
        node = self.fresh(status, entries.generation(fd, name))
        self.place(node, directory, name)
        return node, status

    def fresh(self, status: os.stat_result, generation: int) -> Node:
        kind = stat.S_IFMT(status.st_mode)
        return self.nodes.add(kind, self.inode(status), generation, status.st_ctime_ns)

    def adopt_descriptor(self, node: Node, fd: int, access: int = WRITE) -> int:
        if access == WRITE and not self._descriptors.writable:
            self._caches.adapter.wake()
        return self._descriptors.give(node, fd, access)

    def place(self, node: Node, directory: Node, name: bytes) -> None:
        self.nodes.place(node, directory, name)
        self._descriptors.unpin(node)
        if not node.is_directory:
            node.watched = directory.watched
        elif not node.watched:
            self.watch(node)

    def watch(self, directory: Node) -> None:
        # The watch comes before any listing or lookup in it, so that no edit falls between.
        try:
            directory.watched = self._caches.adapter.watch(directory, self.fd(directory))
        except OSError:
            directory.watched = False

    def in_store(self, object_id: int) -> Found | None:
        """The object that the store holds under an id."""
        name = b"%d" % object_id
        try:
            status = entries.status(self._held, name)
        except FileNotFoundError:
            return None
        return self._node_for(status, self._held, name), status

    def status(self, node: Node) -> os.stat_result:
        if node.fd < 0 and node.parent is not None:
            found = self._lookup_if_reachable(node.parent, node.name)
            if found is not None and found[0] is node:
                return found[1]
        return attributes.status(self.fd(node))

    def status_after_change(self, node: Node) -> os.stat_result:
        """The status of a node that the view itself has just changed, which is no news."""
        status = self.status(node)
        node.ctime = status.st_ctime_ns
        return status

    def refresh(self, node: Node) -> os.stat_result:
        """The status, with the caches told if it is not the version that they have."""
        status = self.status(node)
        self._notice(node, status)
        return status

    def confirm(self, node: Node) -> os.stat_result | None:
        """The status, or None if this call finds that an outside edit took its last name."""
        if node.parent is None:
            return self.refresh(node)
        for directory, name in node.places():
            found = self._lookup_if_reachable(directory, name)
            if found is not None and found[0] is node:
                return found[1]
        return self.refresh(node) if node.held else None

    def read_small(self, node: Node, length: int) -> tuple[bytes, os.stat_result] | None:
        """All of a closed file, if it is as it was last seen and no longer than `length`.

        The kernel then keeps it, so its descriptor only serves a reader who still has the file
        open when an outside edit takes its name.
        """
        directory = node.parent
        if node.fd >= 0 or directory is None or directory.fd < 0:
            return None
        try:
            fd = entries.open_entry(self._descriptors.use(directory), node.name, entries.READ)
        except OSError:
            return None
        try:
            status = attributes.status(fd)
            is_same = (status.st_ino, status.st_ctime_ns) == (node.inode, node.ctime)
            is_small = status.st_size <= length and stat.S_ISREG(status.st_mode)
            if not (is_same and is_small):
                return None
            content = data.read(fd, 0, length)
            self._descriptors.give_briefly(node, fd)
            return content, status
        finally:
            if node.fd != fd:
                entries.close(fd)

    def fd(self, node: Node, access: int = LOCATE) -> int:
        if node.access >= access:
            return self._descriptors.use(node)
        try:
            fd = self._open(node, access)
        except PermissionError:
            # The kernel checked the caller when the file was opened; its mode may differ by now.
            if not access or not self.ease(node, _BITS[access]):
                raise
            fd = self._open(node, access)
        return self.adopt_descriptor(node, fd, access)

    def _open(self, node: Node, access: int) -> int:
        if node.fd >= 0:
            try:
                return entries.reopen(node.fd, _FLAGS[access])
            except OSError as error:
                # macOS reopens by a name, and may know only one that is gone.
                if error.errno != errno.ESTALE:
                    raise
        for directory, name in node.places():
            try:
                self._open_ancestors(directory)
                return self._open_as(node, directory, name, access)
            except OSError as error:
                if error.errno not in _GONE:
                    raise
        if node.held:
            return self._verified(node, self._held, b"%d" % node.id, access)
        raise failure(errno.ESTALE)

    def _open_ancestors(self, directory: Node) -> None:
        closed = []
        while directory.fd < 0 and directory.parent is not None:
            closed.append(directory)
            if self._opens_by_itself(directory):
                break
            directory = directory.parent
        above = None
        for node in reversed(closed):
            self.fd(node)
            if above is not None:
                self._descriptors.close(above)  # A deep path must not empty the cache.
            above = node if len(closed) > 8 else None

    def _opens_by_itself(self, directory: Node) -> bool:
        """Whether a directory is reached by other means than through its parent."""
        return False

    def _open_as(self, node: Node, directory: Node, name: bytes, access: int) -> int:
        try:
            return self._verified(node, self.fd(directory), name, access)
        except PermissionError:
            if not self.ease(directory, stat.S_IXUSR):
                raise
            return self._verified(node, self.fd(directory), name, access)

    def _verified(self, node: Node, directory: int, name: bytes, access: int) -> int:
        fd = entries.open_entry(directory, name, _FLAGS[access])
        try:
            if not self._is(node, attributes.status(fd), fd, b""):
                raise failure(errno.ESTALE)
        except OSError:
            entries.close(fd)
            raise
        return fd

    def _entry_status(self, directory: Node, name: bytes) -> os.stat_result | None:
        try:
            status = entries.status(self.fd(directory), name)
            if self.spelling:
                self.spelling.require(directory.fd, name)
            return status
        except FileNotFoundError:
            return None
        except PermissionError:
            if not self.ease(directory, stat.S_IXUSR):
                raise
            return self._entry_status(directory, name)

    def _lookup_if_reachable(self, directory: Node, name: bytes) -> Found | None:
        try:
            return self.lookup(directory, name)
        except OSError as error:
            if error.errno != errno.ESTALE:
                raise
            return None

    def _is(self, node: Node, status: os.stat_result, directory: int, name: bytes) -> bool:
        if node.inode != self.inode(status) or node.kind != stat.S_IFMT(status.st_mode):
            return False
        if node.ctime != status.st_ctime_ns:
            # An open descriptor keeps the inode number from being reused.
            if node.fd < 0 and node.generation != entries.generation(directory, name):
                return False
            self._notice(node, status)
        return True

    def _notice(self, node: Node, status: os.stat_result) -> None:
        if node.ctime != status.st_ctime_ns and not self.changing:
            if node.loaned and node.access == WRITE:
                return  # The adapter's own writes; the recall tells of any others.
            node.ctime = status.st_ctime_ns
            self._caches.stale_content(node)

    def _node_for(self, status: os.stat_result, directory: int, name: bytes) -> Node:
        node = self.nodes.by_inode.get(self.inode(status))
        if node is None or not self._is(node, status, directory, name):
            node = self.fresh(status, entries.generation(directory, name))
            if status.st_nlink > 1 and not node.is_directory:
                self.identify(node)
        return node

    def _lose(self, directory: Node, name: bytes) -> None:
        """An outside edit took this name from its node."""
        node = directory.children[name]
        self.nodes.unplace(directory, name)
        self._caches.stale_entry(directory, name)
        if node.parent is not None or node.held:
            self._caches.stale_attributes(node)
        elif node.is_directory:
            self._descriptors.close_cached()  # They might now lead out of the project.
        elif node.fd >= 0 and node.lookups and self._descriptors.may_pin():
            self._descriptors.pin(node)
        else:
            self._descriptors.close(node)
