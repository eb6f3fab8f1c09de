"""Telling the kernel which of its caches are stale.

A notification waits for locks that requests in flight hold. So none is ever sent from a handler,
or with the engine's lock held.
"""

import errno
import os
import struct
import time
from collections.abc import Callable
from operator import attrgetter

from cowfs.engine.engine import Engine
from cowfs.engine.nodes import Node, failure
from cowfs_linux import protocol

_INODE = struct.Struct("=IiQQqq")
_ENTRY = struct.Struct("=IiQQII")
_ATTRIBUTES_ONLY = -1
FIRST_SUSPECT_MINOR = 45
"""Some kernels from 6.19 on fail to drop the entry of an absent name."""
_MOST_PROBES = 32
_PROBING_PAUSE_SECONDS = 0.05


class Invalidator:
    def __init__(
        self, engine: Engine, device: int, node_id: Callable[[Node], int] = attrgetter("number")
    ) -> None:
        self._engine = engine
        self._device = device
        self._node_id = node_id
        self._entry_flags = 0
        self._sending: set[tuple[Node, bytes]] = set()
        self._told: dict[tuple[Node, bytes], Node | None] = {}
        """What lookups have answered for names whose invalidation is still due."""
        self._drops_absent = False
        self._probes_left, self._next_probe = _MOST_PROBES, 0.0
        self._probe: tuple[Node, bytes, int] | None = None
        self.root_is_known = False
        """The kernel starts with a root of mode 0, and discards attributes that cross an
        invalidation. So until somebody has got in, the root's are neither cached nor dropped."""

    def adapt(self, minor: int, can_expire: bool) -> None:
        # A plain invalidation breaks getcwd below the entry and detaches the mounts there.
        self._entry_flags = protocol.EXPIRE_ONLY if can_expire else 0
        self._drops_absent = minor < FIRST_SUSPECT_MINOR

    def drops_absent(self, directory: Node, name: bytes) -> bool:
        """Whether the kernel can be made to forget that a name is absent. Until that is known,
        the names asked about serve as probes. Called with the engine's lock held."""
        is_open = not self._drops_absent and self._probe is None and self._probes_left
        if is_open and time.monotonic() >= self._next_probe:
            self._probe = directory, name, directory.ctime
            self._engine.caches.adapter.wake()
        return self._drops_absent

    def follow_rename(self, *ends: tuple[Node, bytes]) -> None:
        """The kernel moves the entry that it has, so a stale one would escape its invalidation.
        Called with the engine's lock held."""
        if any(map(self._is_due, ends)):
            for directory, name in ends:
                self._engine.caches.stale_entry(directory, name)

    def note_lookup(self, directory: Node, name: bytes) -> None:
        self.root_is_known = True
        if self._is_due((directory, name)):
            self._told[directory, name] = directory.children.get(name)

    def insist_on_fresh(self, directory: Node, name: bytes) -> None:
        """The kernel marks the directory that it has under a removed name as dead for good, even
        if that one lives on elsewhere. ESTALE makes it look again first."""
        node = directory.children.get(name)
        due = node is not None and node.is_directory and self._is_due((directory, name))
        if due and self._told.get((directory, name)) is not node:
            raise failure(errno.ESTALE)

    def _is_due(self, entry: tuple[Node, bytes]) -> bool:
        return entry in self._engine.caches.entries or entry in self._sending

    def flush(self) -> None:
        """Send all that is due. When this returns, the kernel shows what the engine does."""
        caches = self._engine.caches
        with self._engine:
            entries, caches.entries = caches.entries, set()
            self._sending = entries
            self._told = {entry: node for entry, node in self._told.items() if entry in entries}
            contents, caches.contents = caches.contents, set()
            attributes, caches.attributes = caches.attributes - contents, set()
            rewound = caches.rewound & contents
            if not self.root_is_known:
                contents.discard(self._engine.root)
                attributes.discard(self._engine.root)
        try:
            for directory, name in entries:
                self._drop_entry(directory, name)
            for node in contents:
                self._drop_inode(node, 0)
            for node in attributes:
                self._drop_inode(node, _ATTRIBUTES_ONLY)
        finally:
            self._sending = set()
            if rewound:
                with self._engine:
                    caches.rewound -= rewound - caches.contents
        if self._probe is not None:
            self._run_probe(*self._probe)

    def write_back_all(self) -> None:
        """Before the connection ends under a process that still has dirty pages mapped."""
        with self._engine:
            for node in self._engine.nodes.by_number.values():
                if not node.is_directory:
                    self._engine.caches.stale_content(node)
        self.flush()

    def _run_probe(self, directory: Node, name: bytes, ctime: int) -> None:
        found = self._drop_entry(directory, name)
        with self._engine:
            # Had the name been created meanwhile, the entry that was found might be its own.
            if directory.ctime == ctime and name not in directory.children:
                self._drops_absent |= found
                self._probes_left -= 1
            else:
                self._next_probe = time.monotonic() + _PROBING_PAUSE_SECONDS
            self._probe = None

    def _drop_entry(self, directory: Node, name: bytes) -> bool:
        size = _ENTRY.size + len(name) + 1
        head = _ENTRY.pack(
            size, protocol.INVAL_ENTRY, 0, self._node_id(directory), len(name), self._entry_flags
        )
        return self._send(head + name + b"\0")

    def _drop_inode(self, node: Node, offset: int) -> None:
        if not self._send_inode(node, offset) and node.lookups:
            # A reply with the old attributes may be on its way to make the inode. Dropping the
            # entry waits for the directory's lock, and so for that reply.
            with self._engine:
                places = node.places()
            for directory, name in places:
                self._drop_entry(directory, name)
            self._send_inode(node, offset)

    def _send_inode(self, node: Node, offset: int) -> bool:
        node_id = self._node_id(node)
        return self._send(_INODE.pack(_INODE.size, protocol.INVAL_INODE, 0, node_id, offset, 0))

    def _send(self, message: bytes) -> bool:
        """False if the kernel had nothing cached, or the mount has ended."""
        try:
            os.write(self._device, message)
        except OSError as error:
            if error.errno not in (errno.ENOENT, errno.ENODEV, errno.EINVAL, errno.ENOTDIR):
                raise
            return False
        return True
