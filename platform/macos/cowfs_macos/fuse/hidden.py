"""Open files that have lost their name.

libfuse needs a path for every file, so it renames those to `.fuse_hidden…` and unlinks them at the
last close. Here that rename is the real unlink, and the new name is in no listing and on no disk.
"""

import re

from cowfs.engine.bypath import Paths, Spot
from cowfs.engine.nodes import Node

_NAME = re.compile(rb"\.fuse_hidden[0-9a-f]{16}")


class Hidden:
    def __init__(self, paths: Paths) -> None:
        self._paths = paths
        self._spots: dict[bytes, Spot] = {}
        """Where each was, by its new name, which libfuse makes unique in the mount."""

    def is_name(self, name: bytes) -> bool:
        return _NAME.fullmatch(name) is not None

    def node(self, name: bytes) -> Node | None:
        spot = self._spots.get(name)
        return spot.existing()[0] if spot else None

    def hide(self, spot: Spot, name: bytes, pid: int) -> None:
        node = spot.existing()[0]
        self._paths.hold(node)
        try:
            self._paths.unlink(spot, pid)
        except BaseException:
            self._paths.release(node)
            raise
        self._spots[name] = spot

    def substitute(self, old: Node, new: Node) -> None:
        for name, spot in self._spots.items():
            if spot.existing()[0] is old:
                self._paths.substitute(old, new)
                self._spots[name] = Spot(spot.directory, spot.name, (new, spot.existing()[1]))

    def drop(self, name: bytes) -> bool:
        spot = self._spots.pop(name, None)
        if spot is not None:
            self._paths.release(spot.existing()[0])
        return spot is not None

    def drop_in(self, directory: Node) -> None:
        """Once their directory is gone, libfuse has no path by which to unlink them."""
        for name in [name for name, spot in self._spots.items() if spot.directory is directory]:
            self.drop(name)
