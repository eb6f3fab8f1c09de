"""What cowfs knows about git and about tools' caches."""

import contextlib
import re
from collections.abc import Sequence
from functools import partial

from cowfs.engine.conventions import Conventions
from cowfs.engine.rulings import Rulings, Touched
from cowfs.engine.trees import Tree, read_file
from cowfs.review import merge, uniting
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

    def has_rules(self, path: bytes) -> bool:
        return uniting.concerns(path)

    def needs_basis(self, path: bytes) -> bool:
        return uniting.concerns(path) and uniting.needs_basis(path)

    def basis(self, view: Tree, path: bytes) -> bytes:
        return uniting.basis(view, path)

    def rule(
        self, ours: Tree, theirs: Tree, touched: Sequence[Touched], since: int, view_name: str
    ) -> Rulings:
        return uniting.unite(ours, theirs, touched, since, view_name)

    def merge(self, base: bytes | None, ours: bytes, theirs: bytes) -> tuple[bytes, bool] | None:
        merged = merge.merge(base, ours, theirs)
        return (merged.content, merged.clean) if merged else None

    def has_markers(self, content: bytes) -> bool:
        return merge.has_markers(content)


def _read_git_file(tree: Tree, path: bytes) -> bytes | None:
    return read_file(tree, b".git/" + path)
