"""Parting a backup from the file that it is a backup of.

`sed -i.bak` and many editors move a file aside and make a new one. To the user those are two
changes, and to the engine one rename. Once the backup is a copy, either can be settled alone.
"""

import contextlib
import os
import stat
from collections.abc import Collection

from cowfs.engine.engine import Engine
from cowfs.engine.nodes import Caller
from cowfs.engine.selection import NEW, OLD, Name, Outline, lies_under

_LARGEST = 8 << 20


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
    *above, name = path.split(b"/")
    directory = engine.root
    for part in above:
        directory = (engine.lookup(directory, part) or (directory,))[0]
    node, status = engine.lookup(directory, name) or (None, None)
    if node is None or status is None or status.st_nlink > 1:
        return
    files, caller = engine.files, Caller(pid, status.st_uid, status.st_gid, 0)
    content, done = files.read(node, 0, status.st_size), 0
    copy, _ = engine.naming.make_nameless(directory, stat.S_IFREG | 0o600, caller)
    while done < len(content):
        done += files.write(copy, done, content[done:], pid)
    for key in files.xattr_names(node):
        with contextlib.suppress(PermissionError):
            files.set_xattr(copy, key, files.get_xattr(node, key), 0, pid)
    files.set_mode(copy, stat.S_IMODE(status.st_mode), pid)
    files.set_times(copy, status.st_atime_ns, status.st_mtime_ns, pid)
    beside = b".cowfs-copy-" + os.urandom(4).hex().encode()
    engine.naming.link(copy, directory, beside, pid)
    engine.naming.rename(directory, beside, directory, name, 0, pid)
    engine.caches.stale_entry(directory, name)
    engine.prepare()
