"""Git's object ids and pack files. Objects are written here rather than by `git add`, which would
apply the project's ignore rules, attributes and filters, and read each file a second time."""

import hashlib
import struct
import zlib
from typing import Literal

from cowfs.disk import data

Kind = Literal["commit", "tree", "blob"]

_TYPES = {"commit": 1, "tree": 2, "blob": 3}
_HEADER = struct.Struct(">4sII")
_BUFFER = 1 << 20
_ID_SIZE = 20
_INDEX_IDS = 8 + 256 * 4


def object_id(kind: Kind, content: bytes) -> bytes:
    digest = hashlib.sha1(b"%s %d\0" % (kind.encode(), len(content)), usedforsecurity=False)
    digest.update(content)
    return digest.digest()


def ids_in_index(fd: int) -> list[bytes]:
    """Of a pack's index in version 2, where they follow a table that ends with their number."""
    count = int.from_bytes(data.read(fd, _INDEX_IDS - 4, 4))
    listed = data.read(fd, _INDEX_IDS, count * _ID_SIZE)
    return [listed[start : start + _ID_SIZE] for start in range(0, len(listed), _ID_SIZE)]


class Pack:
    """Writes one into an empty file."""

    def __init__(self, fd: int) -> None:
        self.fd = fd
        self.ids: set[bytes] = set()
        self.size = _HEADER.size
        self._waiting = bytearray()

    def add(self, kind: Kind, content: bytes, identity: bytes) -> None:
        byte, rest = _TYPES[kind] << 4 | len(content) & 0x0F, len(content) >> 4
        while rest:
            self._waiting.append(byte | 0x80)
            byte, rest = rest & 0x7F, rest >> 7
        self._waiting.append(byte)
        self._waiting += zlib.compress(content, 1)
        self.ids.add(identity)
        if len(self._waiting) >= _BUFFER:
            self._flush()

    def finish(self) -> bytes:
        """Get it onto the disk. Returns its checksum."""
        self._flush()
        data.write(self.fd, 0, _HEADER.pack(b"PACK", 2, len(self.ids)))
        digest = hashlib.sha1(usedforsecurity=False)
        for start in range(0, self.size, _BUFFER):
            digest.update(data.read(self.fd, start, _BUFFER))
        data.write(self.fd, self.size, digest.digest())
        data.sync(self.fd)
        return digest.digest()

    def _flush(self) -> None:
        data.write(self.fd, self.size, bytes(self._waiting))
        self.size += len(self._waiting)
        self._waiting.clear()
