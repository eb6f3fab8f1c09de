"""Where a command's output goes, and how much of it."""

import os
import select
from collections.abc import Callable

Sink = Callable[[bytes], object]

_TAIL = 32 << 10


class Output:
    """Without a `sink` it is kept. Beyond `limit` bytes it is dropped, and the command goes on."""

    def __init__(self, sink: Sink | None, limit: int | None) -> None:
        self._pieces: list[bytes] = []
        self._sink = sink or self._pieces.append
        self._room = limit
        self.truncated = False
        self.tail = b""

    def take(self, piece: bytes) -> None:
        self.tail = (self.tail + piece)[-_TAIL:]
        if self._room is not None:
            self.truncated |= len(piece) > self._room
            piece = piece[: self._room]
            self._room -= len(piece)
        if piece:
            self._sink(piece)

    @property
    def kept(self) -> bytes:
        return b"".join(self._pieces)


def writing_to(descriptor: int) -> Sink:
    def write(piece: bytes) -> None:
        while piece:
            try:
                piece = piece[os.write(descriptor, piece) :]
            except BlockingIOError:
                select.select([], [descriptor], [])

    return write
