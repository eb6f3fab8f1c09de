"""A file as it is without the view's pending changes."""

import posixpath
import stat

from cowfs.engine.trees import find
from cowfs.errors import UsageError
from cowfs.review import paths
from cowfs.review.workspace import Workspace


def read_baseline(workspace: Workspace, path: str, limit: int) -> bytes:
    """At most `limit` bytes, and none if there is no such file."""
    with workspace.baseline() as tree:
        item = find(tree, paths.encode(path))
        if item is None:
            return b""
        if not stat.S_ISREG(item.mode):
            raise UsageError(f"{posixpath.normpath(path)} is not a regular file")
        return tree.read(item, 0, min(item.size, limit))
