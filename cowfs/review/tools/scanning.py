"""Walking a directory a page at a time, so that the mount is never held up for long."""

import os
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import BinaryIO

from msgspec import Struct
from msgspec.structs import replace

from cowfs.engine.caches import Unmounted
from cowfs.engine.nodes import Node, Status
from cowfs.engine.trees import read_file
from cowfs.errors import UsageError
from cowfs.results import FileInfo, FileType, Scanned
from cowfs.review import paths
from cowfs.review.ignore import IgnoreRules, glob_matcher
from cowfs.review.tools import looking
from cowfs.review.tools.reach import Place, Reach

LARGEST_SEARCHED = 16 << 20

_PAGE_BYTES = 4 << 20
_PAGE_ENTRIES = 5000
_MOUNTED_SECONDS = 0.05
_UNMOUNTED_SECONDS = 0.5
"""Nobody else waits, and each page opens the view anew."""

Visit = tuple[bytes, Node, Status]
Test = Callable[[bytes, bool], bool]


class Wanted(Struct, frozen=True):
    """Without `globs`, any name is."""

    globs: tuple[str, ...]
    type: FileType | None
    ignored: bool


def page(
    reach: Reach, path: str, wanted: Wanted, after: str | None, contents: BinaryIO | None
) -> Scanned:
    """With `contents`, each entry's file is appended there, and binary files are left out."""
    is_mounted = not isinstance(reach.engine.caches.adapter, Unmounted)
    due = time.monotonic() + (_MOUNTED_SECONDS if is_mounted else _UNMOUNTED_SECONDS)
    entries, skipped = list[FileInfo](), list[str]()
    with paths.explained("search", path):
        top = reach.place(path)
        is_wanted, is_hidden = _selector(top, wanted), _hider(reach, top, wanted)
        for found, node, status in _walk(reach, top, after, is_hidden, skipped):
            if not is_hidden(found, node.is_directory) and is_wanted(found, node):
                info = looking.info_of(reach, found, node, status)
                entries += (
                    [info] if contents is None else _taken(reach, info, node, contents, skipped)
                )
            is_heavy = contents is not None and contents.tell() >= _PAGE_BYTES
            if is_heavy or len(entries) >= _PAGE_ENTRIES or time.monotonic() > due:
                return Scanned(entries, skipped, os.fsdecode(found))
    return Scanned(entries, skipped, None)


def _walk(
    reach: Reach, top: Place, after: str | None, is_hidden: Test, skipped: list[str]
) -> Iterator[Visit]:
    """Parents first and by name, which is the order of their paths as lists of names."""
    if not top.existing.is_directory:
        if after is None:
            yield top.path, top.existing, reach.engine.status(top.existing)
        return
    last = [] if after is None else os.fsencode(after).split(b"/")

    def below(path: bytes, directory: Node) -> Iterator[Visit]:
        names = path.split(b"/") if path else []
        resumes = len(last) > len(names) and last[: len(names)] == names
        return looking.children(reach, directory, path, last[len(names)] if resumes else b"")

    levels = [(top.path, below(top.path, top.existing))]
    while levels:
        path = levels[-1][0]
        try:
            if (visit := next(levels[-1][1], None)) is None:
                levels.pop()
                continue
            path, node, _ = visit
            if not last or path.split(b"/") > last:
                yield visit
            if node.is_directory and not is_hidden(path, True):
                levels.append((path, below(path, node)))
        except (PermissionError, FileNotFoundError, NotADirectoryError):
            skipped.append(os.fsdecode(path or b"."))


def _selector(top: Place, wanted: Wanted) -> Callable[[bytes, Node], bool]:
    matchers = []
    for glob in wanted.globs:
        if (matcher := glob_matcher(os.fsencode(glob))) is None:
            raise UsageError(f"{glob!r} is not a glob")
        matchers.append(matcher)
    base = top.path if top.existing.is_directory else top.path.rpartition(b"/")[0]
    start = len(base) + 1 if base else 0

    def is_wanted(path: bytes, node: Node) -> bool:
        if wanted.type not in (None, looking.type_of(node)):
            return False
        return not matchers or any(each(path[start:], node.is_directory) for each in matchers)

    return is_wanted


def _hider(reach: Reach, top: Place, wanted: Wanted) -> Test:
    """Whoever names an ignored path wants what is there."""
    rules = IgnoreRules(partial(_rules_file, reach))
    if wanted.ignored or rules.ignored(top.path, top.existing.is_directory):
        return lambda *_: False
    return rules.ignored


def _rules_file(reach: Reach, path: bytes) -> bytes | None:
    try:
        return read_file(reach.engine.tree(), path)
    except OSError:
        return None


def _taken(
    reach: Reach, info: FileInfo, node: Node, contents: BinaryIO, skipped: list[str]
) -> list[FileInfo]:
    try:
        reach.require(node, os.R_OK)
        if info.size <= LARGEST_SEARCHED:
            data = paths.read_range(reach.using, node, 0, info.size + 1)
            return [] if b"\0" in data else [replace(info, size=contents.write(data))]
    except OSError:
        pass
    skipped.append(info.path)
    return []
