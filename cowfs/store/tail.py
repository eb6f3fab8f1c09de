"""The journal's newest transactions, appended to a shared mapping until LMDB takes them."""

import struct
import zlib

from cowfs.disk import attributes, data, places
from cowfs.errors import NO_WAY_BACK, DamagedStoreError

SIZE = 384 << 10

# The header has four words of 40 bits, each with a checksum above them, and the mark between.
# The end is stored last and in one piece, which makes an append all or nothing under a kill.
_END, _ROUND, _MARK, _SIZES, _FRAMES = 0, 8, 16, (32, 40), 48
_WORD, _WORD_BITS = struct.Struct("<Q"), 40
# The mark of an open journal: the disk's attachment, and in strict mode where the latest two
# barriers ended. A checksum follows.
_OPEN = struct.Struct("<III")
_CLOSED = bytes(16)
_FRAME = struct.Struct("<II")  # length, checksum


def adapt_copy(fd: int) -> None:
    """The copy's journal is not open, and starts with an empty log."""
    data.write(fd, _MARK, _CLOSED)
    data.write(fd, _SIZES[1], bytes(8))


def _word(value: int) -> bytes:
    return _WORD.pack(zlib.crc32(value.to_bytes(5, "little")) >> 8 << _WORD_BITS | value)


class Tail:
    """Frames of one round. The journal starts a new round each time it folds them into LMDB."""

    def __init__(self, fd: int, path: str, *, create: bool = False, strict: bool = False) -> None:
        self._fd = fd
        self._path = path
        self._strict = strict
        self._size = attributes.status(fd).st_size
        if self._size < SIZE and not create:
            raise self._damaged("it has been cut short")
        header = data.read(fd, 0, _FRAMES).ljust(_FRAMES, b"\0")
        self.end, self._round, *self.sizes = (
            self._value(header[offset : offset + 8]) for offset in (_END, _ROUND, *_SIZES)
        )
        self._attachment = places.attachment(fd)
        mark = header[_MARK : _MARK + len(_CLOSED)]
        intact = mark == self._mark(*_OPEN.unpack_from(mark))
        attachment, self._barrier, self._synced = _OPEN.unpack_from(mark) if intact else (0, 0, 0)
        self.was_open = mark != _CLOSED
        self.outlived_boot = self.was_open and attachment != self._attachment
        """The machine or the disk went down while the journal was open. See `claim`."""
        self._claimed = False
        self._map = data.share(fd, max(self._size, SIZE))

    def _value(self, word: bytes) -> int:
        value = int.from_bytes(word, "little")
        if value >> _WORD_BITS and word != _word(value := value % (1 << _WORD_BITS)):
            raise self._damaged("its header fails its checksum")
        return value

    @staticmethod
    def _mark(attachment: int, barrier: int, synced: int) -> bytes:
        fields = _OPEN.pack(attachment, barrier, synced)
        return fields + zlib.crc32(fields).to_bytes(4, "little")

    def _damaged(self, reason: str) -> DamagedStoreError:
        return DamagedStoreError(
            f"the journal is damaged: {self._path}: {reason}",
            hint=NO_WAY_BACK,
            file=self._path,
        )

    def frames(self, current_round: int) -> list[bytes]:
        """What LMDB has not taken yet. After a power cut, as much of it as reached the disk; in
        strict mode nothing past the last barrier, since what it refers to may not have."""
        if self._round > current_round:
            raise self._damaged("it is newer than the rest of the journal")
        if self._round < current_round:
            return []
        end = self._barrier if self.outlived_boot and self._barrier else self.end
        found, offset = [], _FRAMES
        while offset < end:
            frame = self._frame_at(offset)
            if frame is None:
                if self.outlived_boot and offset >= self._synced:
                    break
                raise self._damaged(f"byte {offset} starts a record that fails its checksum")
            found.append(frame)
            offset += _FRAME.size + len(frame)
        self.end = offset
        return found

    def _frame_at(self, offset: int) -> bytes | None:
        if offset + _FRAME.size > self._size:
            return None
        length, checksum = _FRAME.unpack_from(self._map, offset)
        frame = self._map[offset + _FRAME.size : offset + _FRAME.size + length]
        return frame if length and zlib.crc32(frame, self._round) == checksum else None

    def resume(self, current_round: int) -> None:
        """Go on with the frames that were read."""
        if self._round != current_round:
            self.restart(current_round, self.sizes)
        self._end_at(self.end)
        if not self.outlived_boot:
            self.claim()

    def claim(self) -> None:
        """Mark the journal as open now. After a power cut this waits for the end of recovery, so
        that a recovery which is killed starts again."""
        self._claimed = True
        self._set_barriers(max(self._barrier, _FRAMES), max(self._synced, _FRAMES))

    def _set_barriers(self, barrier: int, synced: int) -> None:
        self._barrier, self._synced = (barrier, synced) if self._strict else (0, 0)
        attachment = self._attachment if self._claimed else 0
        self._map[_MARK : _MARK + len(_CLOSED)] = self._mark(
            attachment, self._barrier, self._synced
        )

    def append(self, frame: bytes) -> None:
        end = self.end + _FRAME.size + len(frame)
        if end > len(self._map):
            larger = data.share(self._fd, end + SIZE // 4)
            self._map.close()
            self._map = larger
        checksum = zlib.crc32(frame, self._round)
        self._map[self.end : end] = _FRAME.pack(len(frame), checksum) + frame
        self._map[_END : _END + 8] = _word(end)
        self.end = end

    def _end_at(self, end: int) -> None:
        self._map[_END : _END + 8] = _word(end)
        self.end = end

    def restart(self, new_round: int, sizes: list[int]) -> None:
        for offset, size in zip(_SIZES, sizes, strict=True):
            self._map[offset : offset + 8] = _word(size)
        self._end_at(_FRAMES)
        if self._claimed or self.outlived_boot:
            self._set_barriers(_FRAMES, _FRAMES)
        self._map[_ROUND : _ROUND + 8] = _word(new_round)
        self._round = new_round

    def sync(self) -> None:
        self._set_barriers(self.end, self._synced)
        data.sync(self._fd)
        self._set_barriers(self.end, self.end)

    def close(self, *, clean: bool) -> None:
        if clean and self._claimed:
            self._map[_MARK : _MARK + len(_CLOSED)] = _CLOSED
        self._map.close()
