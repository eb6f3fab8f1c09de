"""Whether a repository has an object, without running git."""

from bisect import bisect_left

from cowfs.engine.trees import Item, Tree, find
from cowfs.review.gitbasis import files

_INDEX_MAGIC = b"\xfftOc"
_FANOUT_SIZE = 256 * 4


def has_object(tree: Tree, directory: bytes, object_id: bytes) -> bool:
    """Loose or packed in the git directory itself; alternates are not followed."""
    if find(tree, b"%sobjects/%s/%s" % (directory, object_id[:2], object_id[2:])) is not None:
        return True
    wanted = bytes.fromhex(object_id.decode())
    return any(
        name.endswith(b".idx") and _lists(tree, index, wanted)
        for name, index in files(tree, directory, b"objects/pack")
    )


def _lists(tree: Tree, index: Item, wanted: bytes) -> bool:
    """Version 1 of a pack's index has no header, and puts an offset before each id."""
    header, gap = (8, 0) if tree.read(index, 0, 4) == _INDEX_MAGIC else (0, 4)
    table = header + _FANOUT_SIZE
    count = int.from_bytes(tree.read(index, table - 4, 4))

    def entry(position: int) -> bytes:
        return tree.read(index, table + position * (gap + len(wanted)) + gap, len(wanted))

    position = bisect_left(range(count), wanted, key=entry)
    return position < count and entry(position) == wanted
