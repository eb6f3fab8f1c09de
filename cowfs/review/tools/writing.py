"""Giving a file new content, all of it or none.

A plain write replaces the file, so that no reader finds a mixture. What builds on the file's
content goes in place instead: a replacement would swallow the next write of whoever has it open.
"""

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from cowfs.engine.nodes import PRIVILEGES, Node, failure
from cowfs.engine.operations import Operations
from cowfs.engine.trees import read_file
from cowfs.errors import AmbiguousMatchError, NoMatchError, StaleError, UsageError
from cowfs.results import Edited, Written
from cowfs.review import paths, rewriting
from cowfs.review.tools.looking import version_of
from cowfs.review.tools.reach import Place, Reach

LARGEST_EDITED = 256 << 20


def write(reach: Reach, path: str, data: bytes, version: str | None, *, exclusive: bool) -> Written:
    with paths.explained("write", path):
        place = _place(reach, path, version, making=version is None)
        if place.node is None:
            node = _create(reach, place, data)
        elif exclusive:
            raise failure(errno.EEXIST)
        else:
            node = _change(reach, place, data, prefers_place=version is not None)
        made = version_of(reach, Place(place.directory, place.name, node), data)
        return Written(place.shown, len(data), made, created=place.node is None)


def edit(
    reach: Reach, path: str, old: bytes, new: bytes, version: str | None, *, everywhere: bool
) -> Edited:
    if not old:
        raise UsageError("the text to replace is empty")
    with paths.explained("edit", path):
        place = _place(reach, path, version, making=False)
        node = paths.require_file(place.node)
        reach.require(node, os.R_OK)
        _require_editable(path, reach.engine.status(node).st_size)
        before = paths.read_range(reach.using, node)
        count, first = before.count(old), before.find(old)
        if not count:
            raise NoMatchError(f"the text to replace is not in {path}", paths=[path])
        if not everywhere and before.find(old, first + 1) >= 0:
            raise AmbiguousMatchError(
                f"the text to replace is in {path} more than once",
                hint="give more of the lines around it, or replace it everywhere",
                paths=[path],
            )
        _require_editable(path, len(before) + count * (len(new) - len(old)))
        after = before.replace(old, new)
        node = _change(reach, place, after, prefers_place=True)
        made = version_of(reach, Place(place.directory, place.name, node), after)
        return Edited(place.shown, len(after), made, count)


def _require_editable(path: str, size: int) -> None:
    if size > LARGEST_EDITED:
        raise UsageError(f"an edited file is limited to {LARGEST_EDITED >> 20} MiB", paths=[path])


def _place(reach: Reach, path: str, version: str | None, *, making: bool) -> Place:
    if version is None:
        return reach.place(path, making=making)
    with suppress(FileNotFoundError):
        place = reach.place(path)
        node = paths.require_file(place.node)
        reach.require(node, os.R_OK)
        if not reach.engine.allows("read", node):
            reach.using.files.read(node, 0, 0)  # For the rule's own refusal, and its log entry.
        if version_of(reach, place) == version:
            return place
    raise StaleError(f"{path} has changed since it was read", hint="read it again", paths=[path])


def _create(reach: Reach, place: Place, data: bytes) -> Node:
    with _made(reach, reach.using, place.directory, place.name, 0o666) as node:
        if data:
            paths.fill(reach.engine, reach.using, node, data, reach.caller.pid)
    return node


@contextmanager
def _made(
    reach: Reach, using: Operations, directory: Node, name: bytes, mode: int
) -> Iterator[Node]:
    """A new file, which an exception removes."""
    reach.alter(directory, name)
    node, _ = using.naming.make(directory, name, stat.S_IFREG | mode, reach.caller)
    try:
        yield node
    except BaseException:
        with suppress(OSError):
            using.naming.unlink(directory, name, reach.caller.pid)
        raise


def _change(reach: Reach, place: Place, data: bytes, *, prefers_place: bool) -> Node:
    engine, node = reach.engine, paths.require_file(place.node)
    reach.require(node, os.W_OK)
    if not engine.allows("write", node):
        reach.using.files.write(node, 0, b"", reach.caller.pid)  # Refuses, as the read above.
    status = engine.status(node)
    is_revertible = status.st_size <= rewriting.LARGEST
    if status.st_nlink == 1 and not (prefers_place and is_revertible):
        # Not everybody who may write a file may make its like.
        with suppress(PermissionError):
            return _replace(reach, place, data)
    _overwrite(reach, place, data, is_revertible=is_revertible)
    return node


def _replace(reach: Reach, place: Place, data: bytes) -> Node:
    """By the engine's own operations: the rules allow the file, and need not allow a draft."""
    engine, directory, pid = reach.engine, place.directory, reach.caller.pid
    draft = b".cowfs-draft-" + os.urandom(6).hex().encode()
    with _made(reach, engine, directory, draft, 0o600) as node:
        if data:
            paths.fill(engine, engine, node, data, pid)
        _copy_attributes(reach, place.existing, node)
        reach.alter(directory, place.name)
        engine.caches.stale_attributes(place.existing)
        engine.naming.rename(directory, draft, directory, place.name, 0, pid)
    return node


def _copy_attributes(reach: Reach, old: Node, new: Node) -> None:
    files, pid = reach.engine.files, reach.caller.pid
    was, now = reach.engine.status(old), reach.engine.status(new)
    if (was.st_uid, was.st_gid) != (now.st_uid, now.st_gid):
        if reach.caller.uid:
            raise failure(errno.EPERM)
        files.set_owner(new, was.st_uid, was.st_gid, pid)
    wanted, inherited = _xattrs(reach, old), _xattrs(reach, new)
    for name in inherited.keys() - wanted.keys():
        files.remove_xattr(new, name, pid)
    for name, value in wanted.items():
        if inherited.get(name) != value and name != b"security.capability":
            files.set_xattr(new, name, value, 0, pid)
    lost = PRIVILEGES if reach.caller.uid else 0
    files.set_mode(new, stat.S_IMODE(was.st_mode) & ~lost, pid)


def _xattrs(reach: Reach, node: Node) -> dict[bytes, bytes]:
    files = reach.engine.files
    try:
        return {name: files.get_xattr(node, name) for name in files.xattr_names(node)}
    except OSError as error:
        if error.errno != errno.ENOTSUP:
            raise
        return {}


def _overwrite(reach: Reach, place: Place, data: bytes, *, is_revertible: bool) -> None:
    engine, node, pid = reach.engine, place.existing, reach.caller.pid
    before = read_file(engine.tree(), place.path) if is_revertible else None
    if before is None:
        paths.fill(engine, reach.using, node, data, pid)
        return
    with rewriting.revertible(engine, place.path, before, data, pid):
        try:
            paths.fill(engine, reach.using, node, data, pid)
        except OSError:
            if paths.read_range(engine, node) != before:
                paths.fill(engine, engine, node, before, pid)
            raise
