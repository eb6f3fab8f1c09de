"""Judge what a writer's script left behind, by replaying it in a plain directory."""

import os
import stat
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path


@dataclass(frozen=True)
class Item:
    """What a replay can reproduce of one name, which leaves out its times."""

    mode: int
    links: int
    xattrs: dict[str, bytes]
    content: bytes

    def __repr__(self) -> str:
        return f"{self.mode:o}, {self.links} links, {len(self.content)} bytes, {list(self.xattrs)}"


State = dict[str, Item]


def state(root: Path) -> State:
    found = {}
    for path in root.rglob("*"):
        status = path.lstat()
        content, xattrs = b"", {}
        if stat.S_ISLNK(status.st_mode):
            content = os.readlink(bytes(path))
        else:
            xattrs = {name: os.getxattr(path, name) for name in os.listxattr(path)}
        if stat.S_ISREG(status.st_mode):
            content = path.read_bytes()
        found[str(path.relative_to(root))] = Item(status.st_mode, status.st_nlink, xattrs, content)
    return found


def is_torn(found: bytes, old: bytes, new: bytes) -> bool:
    """Whether `found` is `old` after the first part of a write that leads to `new`."""
    if not len(old) <= len(found) <= len(new):
        return False
    low, high = 0, len(found)
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if found[:middle] == new[:middle] else (low, middle - 1)
    return found[low:] == old[low:]


def _is_between(found: State, old: State, new: State) -> bool:
    """The kernel may split one write into several requests. All other calls are atomic."""
    if found in (old, new):
        return True
    return found.keys() == old.keys() == new.keys() and all(
        replace(item, content=b"") == replace(new[name], content=b"")
        and is_torn(item.content, old[name].content, new[name].content)
        for name, item in found.items()
    )


def assert_replays(found: State, steps: Iterator[object], model: Path, least: int, most: int):
    """`found` is what `steps` make of `model` after `least` to `most` calls, or one more."""
    __tracebackhide__ = True
    for _ in range(least):
        next(steps)
    first = old = state(model)
    for _ in range(least, most + 1):
        next(steps)
        if _is_between(found, old, new := state(model)):
            return
        old = new
    differing = {
        name: (first.get(name), found.get(name))
        for name in sorted(first.keys() | found.keys())
        if first.get(name) != found.get(name)
    }
    raise AssertionError(f"{model.name} after {least} to {most} calls; due, found: {differing}")
