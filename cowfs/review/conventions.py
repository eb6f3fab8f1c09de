"""What cowfs knows about git and about tools' caches."""

import contextlib
import re
from functools import partial

from cowfs.engine.conventions import Conventions
from cowfs.engine.trees import Tree, read_file
from cowfs.review.gitfiles import index_essence, read_head

VOLATILE = (
    "__pycache__",
    ".pytest_cache",
    ".mypy_cache",
    ".ruff_cache",
    ".next",
    ".nuxt",
    ".svelte-kit",
    ".parcel-cache",
    ".eslintcache",
    "node_modules/.vite",
    "node_modules/.cache",
)

_VOLATILE = re.compile(b"(?:^|/)(?:%s)(?:/|\\Z)" % "|".join(map(re.escape, VOLATILE)).encode())
_INDEX = re.compile(rb"(?:^|/)\.git/(?:(?:modules|worktrees)/.+/)?index\Z", re.DOTALL)


class ToolConventions(Conventions):
    distilled_names = frozenset([b"index"])

    def has_essence(self, path: bytes) -> bool:
        return path.endswith(b"index") and _INDEX.search(path) is not None

    def essence(self, content: bytes) -> bytes:
        return index_essence(content)

    def is_volatile(self, path: bytes) -> bool:
        return _VOLATILE.search(path) is not None

    def landmark(self, tree: Tree) -> bytes | None:
        """Where the project's own repository has its HEAD."""
        with contextlib.suppress(OSError):
            return read_head(partial(_read_git_file, tree))
        return None


def _read_git_file(tree: Tree, path: bytes) -> bytes | None:
    return read_file(tree, b".git/" + path)
