"""What the layers above know about a project's tools, and the engine must take into account."""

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
