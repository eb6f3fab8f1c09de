"""Parting a backup from the file that it is a backup of.

`sed -i.bak` and many editors move a file aside and make a new one. To the user those are two
changes, and to the engine one rename. Once the backup is a copy, either can be settled alone.
"""

import contextlib
import errno
import os
import stat
from collections.abc import Collection

from msgspec import Struct

from cowfs.engine.engine import Engine
from cowfs.engine.nodes import Caller, Node, Status
from cowfs.engine.selection import NEW, OLD, Name, Outline, lies_under
from cowfs.errors import Error
from cowfs.store.table import Table

_LARGEST = 8 << 20


class Copy(Struct, frozen=True, array_like=True):
    """A name that a copy has only until it takes the backup's."""

    directory: bytes
    name: bytes
    pid: int


COPY = Table(b"=", Copy)


def backups(outline: Outline, tops: Collection[bytes]) -> dict[int, bytes]:
    """The path of each, by key, where only the backup or only the file lies under `tops`."""
    names: tuple[dict[int, list[Name]], ...] = ({}, {})
    for side in (OLD, NEW):
        for name, item in outline.items[side].items():
            if item and stat.S_ISREG(item.mode) and item.size <= _LARGEST:
                names[side].setdefault(item.key, []).append(name)
    found = {}
    for key in names[OLD].keys() & names[NEW].keys():
        (was, *others), (now, *more) = names[OLD][key], names[NEW][key]
        if others or more or was == now or outline.key(NEW, was) is None:
            continue
        path = outline.path(NEW, now)
        if lies_under(outline.path(NEW, was), tops) != lies_under(path, tops):
            found[key] = path
    return found


def sever(engine: Engine, path: bytes, pid: int) -> None:
    """Replace a file by a copy that differs in nothing but its inode."""
    above, _, name = path.rpartition(b"/")
    directory = _directory(engine, above)
    found = None if directory is None else engine.lookup(directory, name)
    if directory is None or found is None or found[1].st_nlink > 1:
        return
    node, status = found
    mode, caller = stat.S_IFREG | 0o600, Caller(pid, status.st_uid, status.st_gid, 0)
    copy = None
    try:
        copy, _ = engine.naming.make_nameless(directory, mode, caller)
    except OSError as error:
        if error.errno != errno.ENOTSUP:
            raise
    if copy is not None:
        _fill(engine, copy, node, status, pid)
    beside = b".cowfs-copy-" + os.urandom(4).hex().encode()
    engine.store.journal.put(COPY, b"", Copy(above, beside, pid))
    try:
        engine.save()
        if copy is None:
            _fill(engine, engine.naming.make(directory, beside, mode, caller)[0], node, status, pid)
        else:
            engine.naming.link(copy, directory, beside, pid)
        engine.flush()  # Else a power cut could leave an empty copy under the backup's name.
        engine.naming.rename(directory, beside, directory, name, 0, pid)
    finally:
        engine.caches.stale_entry(directory, name)
        remove_stray(engine)
    engine.prepare()


def _fill(engine: Engine, copy: Node, node: Node, status: Status, pid: int) -> None:
    files = engine.files
    content, done = files.read(node, 0, status.st_size), 0
    while done < len(content):
        done += files.write(copy, done, content[done:], pid)
    for key in files.xattr_names(node):
        with contextlib.suppress(PermissionError):
            files.set_xattr(copy, key, files.get_xattr(node, key), 0, pid)
    files.set_mode(copy, stat.S_IMODE(status.st_mode), pid)
    files.set_times(copy, status.st_atime_ns, status.st_mtime_ns, pid)


def may_have_stray(engine: Engine) -> bool:
    return engine.store.journal.get(COPY, b"") is not None


def remove_stray(engine: Engine) -> None:
    """A stray harms nothing, so a failure stops no verb: the next one tries again."""
    copy = engine.store.journal.get(COPY, b"")
    if copy is None:
        return
    with contextlib.suppress(Error, OSError):
        directory = _directory(engine, copy.directory)
        if directory is not None and engine.lookup(directory, copy.name):
            engine.caches.stale_entry(directory, copy.name)
            engine.naming.unlink(directory, copy.name, copy.pid)
        engine.flush()
        engine.store.journal.put(COPY, b"", None)


def _directory(engine: Engine, path: bytes) -> Node | None:
    directory = engine.root
    for name in filter(None, path.split(b"/")):
        found = engine.lookup(directory, name)
        if found is None or not found[0].is_directory:
            return None
        directory = found[0]
    return directory
