"""Typed tables within the journal's one key space."""

import struct
from typing import Any, Generic, TypeVar

import msgspec

T = TypeVar("T")

one = struct.Struct(">Q").pack
two = struct.Struct(">QQ").pack
three = struct.Struct(">QQQ").pack
"""Keys start with big-endian numbers, so that they sort by them."""

TABLES: dict[bytes, "Table[Any]"] = {}


class Table(Generic[T]):
    """The records whose keys start with one letter."""

    def __init__(self, prefix: bytes, record: type[T]) -> None:
        if prefix in TABLES:
            raise ValueError(f"two tables share the prefix {prefix!r}")
        self.prefix = prefix
        self.decode = msgspec.msgpack.Decoder(record).decode
        TABLES[prefix] = self


def number(key: bytes, position: int = 0) -> int:
    """The number at a position of a key."""
    return int.from_bytes(key[8 * position : 8 * position + 8], "big")
