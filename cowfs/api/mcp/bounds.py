"""Text that is fit for a model: valid, and of a bounded size."""

import io
from collections.abc import Sequence


def readable(data: bytes | str) -> str:
    """Bytes that are not UTF-8 become escapes."""
    raw = data if isinstance(data, bytes) else data.encode(errors="surrogateescape")
    return raw.decode(errors="backslashreplace")


def first(lines: Sequence[str], most: int, *, has_more: bool = False) -> str:
    """As many whole lines as fit, and a note if there are more."""
    kept, room = [], most
    for line in lines:
        if (room := room - len(line) - 1) < 0:
            break
        kept.append(line)
    if has_more or len(kept) < len(lines):
        kept.append(f"[only the first {len(kept)} lines are shown; ask for less]")
    return "\n".join(kept)


class Ends(io.BytesIO):
    """Takes any amount, and keeps its start and its end."""

    def __init__(self, most: int) -> None:
        super().__init__()
        self._half = most // 2
        self._head = self._tail = b""
        self._size = 0

    def write(self, piece: object, /) -> int:
        assert isinstance(piece, bytes)
        room = self._half - len(self._head)
        self._head += piece[:room]
        self._tail = (self._tail + piece[room:])[-self._half :]
        self._size += len(piece)
        return len(piece)

    def __len__(self) -> int:
        return self._size

    def text(self) -> str:
        if left_out := self._size - len(self._head) - len(self._tail):
            return f"{readable(self._head)}\n[{left_out} bytes left out]\n{readable(self._tail)}"
        return readable(self._head + self._tail)
