"""The journal's newest transactions, appended to a shared mapping until LMDB takes them."""

import struct
import zlib

from cowfs.disk import attributes, data, places
from cowfs.errors import DamagedStoreError

SIZE = 384 << 10

# `end` is stored last and in one piece, which makes an append all or nothing under a kill.
_HEADER = struct.Struct("<QQ16sQQ")  # end, round, boot id, sizes of the two databases
_FRAME = struct.Struct("<II")  # length, checksum


def forget_log_size(fd: int) -> None:
    """For the copy of a tail whose journal starts with an empty log."""
    data.write(fd, 40, bytes(8))


class Tail:
    """Frames of one round. The journal starts a new round each time it folds them into LMDB."""

    def __init__(self, fd: int, path: str) -> None:
        self._fd = fd
        self._path = path
        self._size = attributes.status(fd).st_size
        self._map = data.share(fd, max(self._size, SIZE))
        self.end: int
        self.sizes: list[int]
        self.end, self._round, boot, *self.sizes = _HEADER.unpack_from(self._map)
        self.outlived_boot = boot not in (bytes(16), places.boot_id())
        """The machine went down while the journal was open."""

    def frames(self, current_round: int) -> list[bytes]:
        """What LMDB has not taken yet. After a power cut, as much of it as reached the disk."""
        if self._round != current_round:
            if self._round == current_round - 1 or self.outlived_boot:
                return []
            raise DamagedStoreError(f"the journal is damaged: {self._path} does not match it")
        found = []
        offset = _HEADER.size
        while offset < self.end:
            frame = self._frame_at(offset)
            if frame is None:
                if self.outlived_boot:
                    break
                raise DamagedStoreError(f"the journal is damaged: {self._path}, byte {offset}")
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
        """Go on with the frames that were read, and mark the journal as open in this boot."""
        if self._round != current_round:
            self.restart(current_round, self.sizes)
        self._end_at(self.end)
        self._map[16:32] = places.boot_id()

    def append(self, frame: bytes) -> None:
        end = self.end + _FRAME.size + len(frame)
        if end > len(self._map):
            larger = data.share(self._fd, end + SIZE // 4)
            self._map.close()
            self._map = larger
        checksum = zlib.crc32(frame, self._round)
        self._map[self.end : end] = _FRAME.pack(len(frame), checksum) + frame
        self._end_at(end)

    def _end_at(self, end: int) -> None:
        self._map[:8] = end.to_bytes(8, "little")
        self.end = end

    def restart(self, new_round: int, sizes: list[int]) -> None:
        self._map[32:48] = struct.pack("<QQ", *sizes)
        self._end_at(_HEADER.size)
        self._map[8:16] = new_round.to_bytes(8, "little")
        self._round = new_round

    def sync(self) -> None:
        data.sync(self._fd)

    def close(self, *, clean: bool) -> None:
        if clean:
            self._map[16:32] = bytes(16)
        self._map.close()
