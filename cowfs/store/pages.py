"""Walking an LMDB file without LMDB, which trusts every offset in it and dies of a wrong one.

The layout is that of LMDB 0.9 on a 64-bit machine.
"""

import struct
import sys
from array import array
from collections.abc import Iterator

from cowfs.disk import attributes, data

_PAGE = struct.Struct("=Q2xHHH")  # number, flags, end of the offsets, start of the nodes
_NODE = struct.Struct("=HHHH")  # size or page in two halves, flags or a third part, key size
_TREE = struct.Struct("=IHH32xQ")  # page size (in the first tree), flags, depth, root
_FREE_TREE, _MAIN_TREE, _END = 40, 88, 136  # Within a meta page.
_ENDING = struct.Struct("=QQ")  # last page, transaction
_BRANCH, _LEAF, _OVERFLOW = 1, 2, 4
_ELSEWHERE = 1
_NO_ROOT = (1 << 64) - 1


class MalformedError(Exception):
    pass


def require_well_formed(fd: int) -> None:
    if sys.maxsize > 1 << 32:
        try:
            _Walk(fd).run()
        except struct.error:
            raise MalformedError("it has an offset that leads nowhere") from None


class _Walk:
    def __init__(self, fd: int) -> None:
        self._fd = fd
        self._size: int = _TREE.unpack_from(data.read(fd, 0, 256), _FREE_TREE)[0]
        if self._size not in (1 << bits for bits in range(9, 17)):
            raise MalformedError("its page size is wrong")
        self._count = attributes.status(fd).st_size // self._size
        self._used = {0, 1}

    def run(self) -> None:
        metas = [data.read(self._fd, number * self._size, 256) for number in (0, 1)]
        meta = max(metas, key=lambda page: _ENDING.unpack_from(page, _END)[1])
        self._last = _ENDING.unpack_from(meta, _END)[0]
        size, _, free_depth, free_root = _TREE.unpack_from(meta, _FREE_TREE)
        _, flags, depth, root = _TREE.unpack_from(meta, _MAIN_TREE)
        if size != self._size or flags:
            raise MalformedError("its header is wrong")
        for _ in self._values(root, depth):
            pass
        free = []
        for offset, length in self._values(free_root, free_depth):
            count, *numbers = array("Q", data.read(self._fd, offset, length - length % 8)) or [1]
            if count > len(numbers):
                raise MalformedError("its list of free pages is cut short")
            free += numbers[:count]
        for number in free:
            self._claim(number)
        if self._last > 2 * len(self._used):
            raise MalformedError("its count of pages is wrong")

    def _claim(self, number: int) -> None:
        if number in self._used or number > self._last:
            raise MalformedError(f"page {number} is out of place")
        self._used.add(number)

    def _read(self, number: int, kind: int) -> tuple[bytes, int, int]:
        self._claim(number)
        page = data.read(self._fd, min(number, self._count) * self._size, self._size)
        own, flags, lower, upper = _PAGE.unpack_from(page)
        if (own, flags, len(page)) != (number, kind, self._size):
            raise MalformedError(f"page {number} is not what it should be")
        return page, lower, upper

    def _values(self, root: int, depth: int) -> Iterator[tuple[int, int]]:
        """The offset and length of each."""
        waiting = [] if root == _NO_ROOT else [(root, depth)]
        while waiting:
            number, depth = waiting.pop()
            page, lower, upper = self._read(number, _LEAF if depth == 1 else _BRANCH)
            if not _PAGE.size < lower <= upper <= self._size or lower % 2:
                raise MalformedError(f"page {number} has wrong bounds")
            for offset in array("H", page[_PAGE.size : lower]):
                low, high, flags, key_size = _NODE.unpack_from(page, offset)
                start, length = offset + _NODE.size + key_size, low | high << 16
                here = 0 if depth > 1 else 8 if flags else length
                if (
                    offset < upper
                    or start + here > self._size
                    or (depth == 1 and flags > _ELSEWHERE)
                ):
                    raise MalformedError(f"page {number} has a malformed record")
                if depth > 1:
                    waiting.append((length | flags << 32, depth - 1))
                elif flags:
                    yield self._overflow(struct.unpack_from("=Q", page, start)[0], length), length
                else:
                    yield number * self._size + start, length

    def _overflow(self, number: int, length: int) -> int:
        _, low, high = self._read(number, _OVERFLOW)
        count = low | high << 16
        if _PAGE.size + length > count * self._size or number + count > self._count:
            raise MalformedError(f"page {number} has wrong bounds")
        for following in range(number + 1, number + count):
            self._claim(following)
        return number * self._size + _PAGE.size
