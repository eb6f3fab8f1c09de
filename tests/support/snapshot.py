"""Record a directory tree and compare two records. Shares no code with cowfs.

The walk goes through directory descriptors, so the length of a path does not matter. It follows no
symlink and opens only regular files and directories.
"""

import ctypes
import errno
import hashlib
import os
import stat
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, fields, replace
from unittest.mock import ANY

from tests.support import ways

ROOT = "."
UNREADABLE = "unreadable"
_FUSE_MAGIC = 0x65735546
_REPORTED = 30
_CHUNK = 1 << 20
_LARGE = 1 << 14
_REMEMBERED = 64
_digests: dict[bytes, tuple[bytes, bytes]] = {}
_TYPES = {
    stat.S_IFREG: "file",
    stat.S_IFDIR: "directory",
    stat.S_IFLNK: "symlink",
    stat.S_IFIFO: "fifo",
    stat.S_IFSOCK: "socket",
    stat.S_IFCHR: "character device",
    stat.S_IFBLK: "block device",
}


@dataclass(frozen=True)
class Entry:
    """All that is compared of one name.

    `content` is a file's digest, a symlink's target or a device's number, or UNREADABLE where
    permissions keep this user out. `group` lists all names in the tree of a hard-linked inode.
    """

    type: str
    mode: str
    owner: tuple[int, int]
    mtime_ns: int
    xattrs: tuple[tuple[str, bytes | None], ...]
    size: int | None = None
    content: str | None = None
    holes: tuple[tuple[int, int], ...] = ()
    links: int | None = None
    group: tuple[str, ...] = ()


Snapshot = dict[str, Entry]


def snapshot(path: str | os.PathLike[str], *, exclude: Collection[str] = ()) -> Snapshot:
    """Map each relative path under `path` to its Entry, leaving out the subtrees in `exclude`."""
    entries: Snapshot = {}
    names_by_inode: dict[tuple[int, int], list[str]] = defaultdict(list)

    def visit(parent: int, name: str, relative: str) -> None:
        status = os.stat(name, dir_fd=parent, follow_symlinks=False)
        entry = entries[relative] = _describe(parent, name, status)
        if entry.type != "directory":
            names_by_inode[status.st_dev, status.st_ino].append(relative)
        elif not os.access(name, os.R_OK | os.X_OK, dir_fd=parent):
            entries[relative] = replace(entry, content=UNREADABLE)
        else:
            directory = os.open(name, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=parent)
            try:
                for child in sorted(os.listdir(directory)):
                    below = child if relative == ROOT else f"{relative}/{child}"
                    assert below not in entries, f"{below!r} is listed twice"
                    if below not in exclude:
                        visit(directory, child, below)
            finally:
                os.close(directory)

    root = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
    try:
        visit(root, ROOT, ROOT)
    finally:
        os.close(root)
    for names in names_by_inode.values():
        if len(names) > 1:
            for name in names:
                entries[name] = replace(entries[name], group=tuple(names))
    return entries


def differences(a: Snapshot, b: Snapshot, *, times: bool = True, links: bool = True) -> list[str]:
    """One line for each way in which the trees differ."""
    ignored = {name for name, wanted in (("mtime_ns", times), ("links", links)) if not wanted}
    compared = [field.name for field in fields(Entry) if field.name not in ignored]
    found = []
    for path in sorted(a.keys() | b.keys()):
        shown = repr(path if len(path) <= 120 else f"{path[:40]}...{path[-77:]}")
        if path not in b:
            found.append(f"{shown}: {a[path].type} only in the first")
        elif path not in a:
            found.append(f"{shown}: {b[path].type} only in the second")
        elif a[path] != b[path]:
            for name in compared:
                first, second = getattr(a[path], name), getattr(b[path], name)
                if first != second:
                    found.append(f"{shown}: {name} {first!r} != {second!r}")
    return found


def assert_same(a: Snapshot, b: Snapshot, *, times: bool = True, links: bool = True) -> None:
    """Fail with a report unless the trees are equal.

    `times=False` ignores mtimes. `links=False` ignores link counts, though not which names share
    an inode: after a commit the store may still hold a link to the inode of a removed name.
    """
    __tracebackhide__ = True
    found = differences(a, b, times=times, links=links)
    if found:
        more = [f"and {len(found) - _REPORTED} more"] if len(found) > _REPORTED else []
        raise AssertionError("\n  ".join(["the trees differ:", *found[:_REPORTED], *more]))


def _describe(parent: int, name: str, status: os.stat_result) -> Entry:
    entry = Entry(
        type=_TYPES[stat.S_IFMT(status.st_mode)],
        mode=f"{stat.S_IMODE(status.st_mode):04o}",
        owner=(status.st_uid, status.st_gid),
        mtime_ns=status.st_mtime_ns,
        xattrs=_xattrs(parent, name),
        links=status.st_nlink,
    )
    if entry.type == "symlink":
        return replace(entry, content=os.readlink(name, dir_fd=parent))
    if entry.type.endswith("device"):
        return replace(entry, content=f"{os.major(status.st_rdev)}:{os.minor(status.st_rdev)}")
    if entry.type != "file":
        return entry
    try:
        file = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=parent)
    except PermissionError:
        return replace(entry, size=status.st_size, content=UNREADABLE)
    try:
        # Bytes first: preallocated blocks count as a hole only until they have been read.
        content = _digest(file)
        found = ANY if _hides_holes(file) else holes(file)
        return replace(entry, size=status.st_size, content=content, holes=found)
    finally:
        os.close(file)


def _hides_holes(file: int) -> bool:
    """Only the native mount can answer SEEK_HOLE. The project's own holes are always compared."""
    if ways.WAY not in ways.PROVIDERS:
        return False
    answer = (ctypes.c_long * 32)()
    assert ctypes.CDLL(None).fstatfs(file, answer) == 0
    return answer[0] == _FUSE_MAGIC


def _xattrs(parent: int, name: str) -> tuple[tuple[str, bytes | None], ...]:
    # The xattr calls take no directory descriptor, but /proc turns one into a short path.
    path = f"/proc/self/fd/{parent}/{name}"

    def value(key: str) -> bytes | None:
        try:
            return os.getxattr(path, key, follow_symlinks=False)
        except PermissionError:
            return None

    return tuple((key, value(key)) for key in sorted(os.listxattr(path, follow_symlinks=False)))


def _digest(file: int) -> str:
    """A digest of the bytes, and the first few of them to make a report readable."""
    digest = hashlib.sha256()
    with open(file, "rb", closefd=False) as reader:
        start = chunk = reader.read(_CHUNK)
        while chunk:
            digest.update(chunk if len(chunk) < _LARGE else _digest_of_large(chunk))
            chunk = reader.read(_CHUNK)
    return f"{digest.hexdigest()[:24]} {start[:24]!r}"


def _digest_of_large(chunk: bytes) -> bytes:
    """The tests read the same few megabytes all the time, and comparing is faster than hashing."""
    sample = chunk[::_LARGE]
    known, digest = _digests.get(sample, (b"", b""))
    if known != chunk:
        if len(_digests) >= _REMEMBERED:
            _digests.clear()
        digest = hashlib.sha256(chunk).digest()
        _digests[sample] = chunk, digest
    return digest


def holes(file: int) -> tuple[tuple[int, int], ...]:
    """The start and end of each hole in an open file."""
    size = os.fstat(file).st_size
    found = []
    offset = 0
    while offset < size and (start := os.lseek(file, offset, os.SEEK_HOLE)) < size:
        try:
            offset = os.lseek(file, start, os.SEEK_DATA)
        except OSError as error:
            if error.errno != errno.ENXIO:
                raise
            offset = size
        found.append((start, offset))
    return tuple(found)
