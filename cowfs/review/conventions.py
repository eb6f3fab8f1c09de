"""What cowfs knows about git and about tools' caches."""

import contextlib
import re
from collections.abc import Sequence
from functools import partial

from cowfs.engine.conventions import Conventions
from cowfs.engine.rulings import Rulings, Touched
from cowfs.engine.trees import Tree, read_file
from cowfs.review import gitbasis
from cowfs.review.gitfiles import index_essence, read_head
from cowfs.review.patterns import Patterns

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
    ".DS_Store",
)

_DATABASE_LOGS = (b"-wal", b"-journal")
_VOLATILE = re.compile(b"(?:^|/)(?:%s)(?:/|\\Z)" % "|".join(map(re.escape, VOLATILE)).encode())
_INDEX = re.compile(rb"(?:^|/)\.git/(?:(?:modules|worktrees)/.+/)?index\Z", re.DOTALL)


class ToolConventions(Conventions):
    """What only a commit needs is imported then, so that no mount waits for it."""

    distilled_names = frozenset([b"index"])

    def __init__(self, volatile: Sequence[str] = ()) -> None:
        """`volatile` adds to the built-in list."""
        self._volatile = Patterns(volatile)

    def has_essence(self, path: bytes) -> bool:
        return path.endswith(b"index") and _INDEX.search(path) is not None

    def essence(self, content: bytes) -> bytes:
        return index_essence(content)

    def is_volatile(self, path: bytes) -> bool:
        return _VOLATILE.search(path) is not None or self._volatile.matches(path)

    def landmark(self, tree: Tree) -> bytes | None:
        """Where the project's own repository has its HEAD."""
        with contextlib.suppress(OSError):
            return read_head(partial(_read_git_file, tree))
        return None

    def has_rules(self, path: bytes) -> bool:
        return gitbasis.concerns(path)

    def needs_basis(self, path: bytes) -> bool:
        return gitbasis.needs_basis(path)

    def basis(self, view: Tree, path: bytes) -> bytes:
        return gitbasis.basis(view, path)

    def rule(
        self, ours: Tree, theirs: Tree, touched: Sequence[Touched], since: int, view_name: str
    ) -> Rulings:
        from cowfs.review import uniting

        return uniting.unite(ours, theirs, touched, since, view_name)

    def merge(self, base: bytes | None, ours: bytes, theirs: bytes) -> tuple[bytes, bool] | None:
        from cowfs.review import merge

        merged = merge.merge(base, ours, theirs)
        return (merged.content, merged.clean) if merged else None

    def lacks_edit(self, base: bytes, ours: bytes, theirs: bytes) -> bool:
        from cowfs.review import merge

        return merge.lacks_edit(base, ours, theirs)

    def has_markers(self, content: bytes) -> bool:
        from cowfs.review import merge

        return merge.has_markers(content)

    def pins(self, view: Tree, path: bytes, before: bytes | None) -> list[bytes]:
        """Once the view has staged something, its HEAD must stay on the commit that its index is
        for. Else its next commit would revert whatever the user has committed meanwhile."""
        if before is None or index_essence(before) == index_essence(read_file(view, path) or b""):
            return []
        directory = path.removesuffix(b"index")
        head = (read_file(view, directory + b"HEAD") or b"").strip()
        branch = re.fullmatch(rb"ref:\s*(refs(?:/[^./][^/]*)+)", head)
        return [
            directory + name
            for name in (b"HEAD", b"packed-refs", *(branch.groups() if branch else ()))
        ]

    def companions(self, name: bytes) -> list[bytes]:
        """SQLite applies a log to whatever database it finds beside it."""
        for suffix in _DATABASE_LOGS:
            if name.endswith(suffix):
                return [name.removesuffix(suffix)] if name != suffix else []
        return [name + suffix for suffix in _DATABASE_LOGS if len(name + suffix) <= 255]


def _read_git_file(tree: Tree, path: bytes) -> bytes | None:
    return read_file(tree, b".git/" + path)
