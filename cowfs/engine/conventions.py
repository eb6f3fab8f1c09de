"""What the layers above know about a project's tools, and the engine must take into account."""

from collections.abc import Sequence

from cowfs.engine.rulings import Rulings, Touched
from cowfs.engine.trees import Tree


class Conventions:
    """The default knows of none."""

    distilled_names: frozenset[bytes] = frozenset()
    """File names for which `essence` is worth asking."""

    def has_essence(self, path: bytes) -> bool:
        """Whether tools rewrite this file without meaning to change it."""
        return False

    def essence(self, content: bytes) -> bytes:
        """A digest of the part of such a file that counts."""
        return content

    def is_volatile(self, path: bytes) -> bool:
        """Whether this is a cache, whose outside edits are nobody's work."""
        return False

    def landmark(self, tree: Tree) -> bytes | None:
        """A small value to keep with each checkpoint."""
        return None

    def has_rules(self, path: bytes) -> bool:
        """Whether `rule` has a say in publishing this path."""
        return False

    def needs_basis(self, path: bytes) -> bool:
        return False

    def basis(self, view: Tree, path: bytes) -> bytes:
        """What `rule` will want to know of the moment before a private view changed this name."""
        return b""

    def rule(
        self, ours: Tree, theirs: Tree, touched: Sequence[Touched], since: int, view_name: str
    ) -> Rulings:
        return Rulings()

    def merge(self, base: bytes | None, ours: bytes, theirs: bytes) -> tuple[bytes, bool] | None:
        """The merged text and whether it is free of conflicts; None for what is not text."""
        return None

    def lacks_edit(self, base: bytes, ours: bytes, theirs: bytes) -> bool:
        """Whether `ours` is as `base` in a place where `theirs` is not."""
        return False

    def has_markers(self, content: bytes) -> bool:
        return False

    def pins(self, view: Tree, path: bytes, before: bytes | None) -> list[bytes]:
        """The paths that must stop following the project, now that a private view has replaced
        this file with an essence. `before` is the content that it began from."""
        return []

    def companions(self, name: bytes) -> list[bytes]:
        """The names of the files beside this one that are only valid together with it."""
        return []
