"""Making directories, and removing and renaming. Each returns what it changed."""

import errno
import stat

from cowfs.engine.nodes import Node, failure
from cowfs.errors import PathError
from cowfs.results import Change
from cowfs.review import paths
from cowfs.review.tools.looking import type_of
from cowfs.review.tools.reach import Place, Reach


def make_directory(reach: Reach, path: str) -> list[Change]:
    with paths.explained("make", path):
        place = reach.place(path, making=True)
        if place.node is not None:
            if not place.node.is_directory:
                raise failure(errno.EEXIST)
            return []
        reach.alter(place.directory, place.name)
        reach.using.naming.make(place.directory, place.name, stat.S_IFDIR | 0o777, reach.caller)
        return [Change(place.shown, "added", "directory")]


def remove(reach: Reach, path: str, *, recursive: bool) -> list[Change]:
    with paths.explained("remove", path):
        place = _named(reach, path)
        change = Change(place.shown, "deleted", type_of(place.existing))
        waiting = [(place.directory, place.name, recursive)]
        while waiting:
            directory, name, may_be_full = waiting.pop()
            if (found := reach.engine.lookup(directory, name)) is None:
                continue
            if may_be_full and (node := found[0]).is_directory:
                waiting.append((directory, name, False))
                waiting += [(node, below, True) for below in reach.engine.names(node)]
            else:
                _remove_one(reach, directory, name, found[0])
        return [change]


def rename(reach: Reach, path: str, to: str, *, overwrite: bool) -> list[Change]:
    with paths.explained("rename", path):
        source = _named(reach, path)
        node, old_path = source.existing, source.shown
    with paths.explained(f"rename {path} to", to):
        target = _named(reach, to, making=True)
        if target.node is not None and not overwrite:
            raise failure(errno.EEXIST)
        for place in (source, target):
            reach.alter(place.directory, place.name)
            if place.node is not None:
                reach.engine.caches.stale_attributes(place.node)
        reach.using.naming.rename(
            source.directory, source.name, target.directory, target.name, 0, reach.caller.pid
        )
        return [Change(target.shown, "renamed", type_of(node), old_path)]


def _named(reach: Reach, path: str, *, making: bool = False) -> Place:
    place = reach.place(path, follow=False, making=making)
    if not place.name:
        raise PathError("the project itself cannot be removed or replaced", errno="EINVAL")
    return place


def _remove_one(reach: Reach, directory: Node, name: bytes, node: Node) -> None:
    reach.alter(directory, name)
    reach.engine.caches.stale_attributes(node)
    naming = reach.using.naming
    (naming.remove_directory if node.is_directory else naming.unlink)(
        directory, name, reach.caller.pid
    )
