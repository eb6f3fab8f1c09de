"""Read what matters from git's index and HEAD, without running git."""

import hashlib
import re
from collections.abc import Callable

_HASH_SIZES = (20, 32)
_HEADER_SIZE = 12
_MODE_OFFSET = 24
_ID_OFFSET = 40
_EXTENDED = 0x40
_LONG_NAME = 0xFFF
_Keep = Callable[[bytes], None]

_MAX_SYMBOLIC_REFS = 5
_REFTABLE_HEAD = b"refs/heads/.invalid"
# No name may start with a dot, which rules out `..`. Colons and backslashes are Windows' ways out.
_REF_NAME = re.compile(rb"refs(?:/(?!\.)[^\x00-\x20/\\:]+)+")


def index_essence(data: bytes) -> bytes:
    """A digest of an index's entries that refreshing their stat data leaves unchanged.

    A split or unparsable index is digested whole, so any change to it counts.
    """
    # The index does not name its hash, but only the right size makes its lengths add up.
    for hash_size in _HASH_SIZES:
        try:
            return _digest(b"entries", _entries(data, hash_size))
        except (ValueError, IndexError):
            continue
    return _digest(b"bytes", data)


def tracked_paths(read: Callable[[bytes], bytes | None]) -> set[bytes]:
    """The paths in an index, or none if it is unparsable; `read` is as for `read_head`.

    Those that a split index has deleted from its shared part still count.
    """
    paths, shared = _paths(read(b"index") or b"")
    if any(shared):
        paths += _paths(read(b"sharedindex." + shared.hex().encode()) or b"")[0]
    return set(filter(None, paths))


def read_head(read: Callable[[bytes], bytes | None]) -> bytes | None:
    """A value that changes when HEAD moves; `read` takes paths within the git directory.

    With reftable it changes on any update or compaction of refs, since tables are not parsed.
    """
    head = read(b"HEAD")
    if head is None:
        return None
    value = head.strip()
    names: list[bytes] = []
    while value.startswith(b"ref:") and len(names) < _MAX_SYMBOLIC_REFS:
        name = value.removeprefix(b"ref:").strip()
        if name == _REFTABLE_HEAD:
            return b"reftable " + (read(b"reftable/tables.list") or b"")
        if not _REF_NAME.fullmatch(name):
            break
        names.append(name)
        # Loose first: git writes packed-refs before it removes the loose file, so one is found.
        loose = read(name)
        value = _packed(read(b"packed-refs") or b"", name) if loose is None else loose.strip()
    return b" ".join([*names, value])


def _packed(refs: bytes, name: bytes) -> bytes:
    """The object id of a packed ref; empty for an unborn branch."""
    end = refs.find(b" " + name + b"\n")
    return b"" if end < 0 else refs[refs.rfind(b"\n", 0, end) + 1 : end]


def _digest(kind: bytes, data: bytes) -> bytes:
    return hashlib.blake2b(data, digest_size=16, person=kind).digest()


def _entries(data: bytes, hash_size: int) -> bytes:
    """Each entry's mode, id, flags and path, spelled alike in every version of the format."""
    parts: list[bytes] = []
    for signature in _scan(data, hash_size, parts.append, parts.append):
        # Capitals mark an optional extension, and `sdir` only announces directory entries.
        if not signature[:1].isupper() and signature != b"sdir":
            raise ValueError("the entries depend on an extension")
    return b"".join(parts)


def _paths(data: bytes) -> tuple[list[bytes], bytes]:
    """With the id of the shared index, if there is one."""
    for hash_size in _HASH_SIZES:
        paths: list[bytes] = []
        try:
            link = _scan(data, hash_size, lambda _: None, paths.append).get(b"link")
        except (ValueError, IndexError):
            continue
        return [path[:-1] for path in paths], data[link : link + hash_size] if link else b""
    return [], b""


def _scan(data: bytes, hash_size: int, keep: _Keep, name: _Keep) -> dict[bytes, int]:
    """Where each extension's data starts. `name` gets each path with its NUL, `keep` the rest."""
    version, count = int.from_bytes(data[4:8]), int.from_bytes(data[8:12])
    if data[:4] != b"DIRC" or version not in (2, 3, 4):
        raise ValueError("not an index")
    scan = _scan_compressed if version == 4 else _scan_padded
    position = scan(data, count, _ID_OFFSET + hash_size, keep, name)
    end = len(data) - hash_size
    extensions = {}
    while position < end:
        extensions[data[position : position + 4]] = position + 8
        position += 8 + int.from_bytes(data[position + 4 : position + 8])
    if position != end:
        raise ValueError("the lengths do not add up")
    return extensions


def _scan_padded(data: bytes, count: int, flags_offset: int, keep: _Keep, name: _Keep) -> int:
    start = _HEADER_SIZE
    for _ in range(count):
        flags = start + flags_offset
        high = data[flags]
        length = (high & 0xF) << 8 | data[flags + 1]
        path = flags + (4 if high & _EXTENDED else 2)
        end = path + length
        if length == _LONG_NAME:
            end = data.index(0, end)
        elif data[end]:
            raise ValueError("a path is not as long as stated")
        keep(data[start + _MODE_OFFSET : start + _MODE_OFFSET + 4])
        keep(data[start + _ID_OFFSET : path])
        name(data[path : end + 1])
        start += (end - start + 8) & ~7
    return start


def _scan_compressed(data: bytes, count: int, flags_offset: int, keep: _Keep, name: _Keep) -> int:
    """Version 4 gives each path as a number of bytes to drop from the last, and a new ending."""
    start = _HEADER_SIZE
    path = b"\0"
    for _ in range(count):
        flags = start + flags_offset
        high = data[flags]
        position = flags + (4 if high & _EXTENDED else 2)
        keep(data[start + _MODE_OFFSET : start + _MODE_OFFSET + 4])
        keep(data[start + _ID_OFFSET : position])
        drop = data[position] & 0x7F
        while data[position] & 0x80 and drop < len(path):
            position += 1
            drop = (drop + 1) << 7 | data[position] & 0x7F
        if drop >= len(path):
            raise ValueError("more is dropped than there was")
        start = data.index(0, position + 1) + 1
        path = path[: -1 - drop] + data[position + 1 : start]
        length = (high & 0xF) << 8 | data[flags + 1]
        if length != len(path) - 1 and length != _LONG_NAME:
            raise ValueError("a path is not as long as stated")
        name(path)
    return start
