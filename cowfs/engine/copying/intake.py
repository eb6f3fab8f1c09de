"""Taking the working copy's changes into the view, as ordinary mutations."""

import errno
import itertools
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from msgspec.structs import replace

from cowfs.engine.copying.bases import Bases
from cowfs.engine.copying.filling import Filler
from cowfs.engine.copying.manifest import Known, name_of, parent_of
from cowfs.engine.copying.sides import NOBODY, Inspected, Sides
from cowfs.engine.scanning import scan
from cowfs.engine.scanning.folder import GONE, Sight
from cowfs.engine.trees import within
from cowfs.errors import Error

_MOST_RETAKES = 8


class Intake:
    """The manifest follows each mutation, and a path that a kill leaves half done is *doubtful*."""

    def __init__(self, sides: Sides) -> None:
        self._sides = sides
        self._parts, self._naming = sides.parts, sides.engine.naming
        self._manifest, self._known = sides.manifest, sides.manifest.known
        self._bases = Bases(sides)
        self._filler = Filler(sides, self._bases)
        self._now: dict[bytes, Sight] = {}
        self._homes: dict[int, list[bytes]] = defaultdict(list)
        """By inode number, the paths at which the manifest has or had it."""
        self._directories: set[bytes] = set()
        """Those whose attributes are still to be taken."""
        self._entered = self._bases.entered

    def run(self) -> None:
        self._finish_move()
        hidden = self._sides.staging, self._parts.live.hidden
        self._now = now = scan.scan(self._sides.folder, hidden.__contains__)
        changed, gone = self._changed(), self._gone()
        if not changed and not gone:
            return
        scan.outwait(now[path] for path in changed)
        self._manifest.note(level=None)
        self._ready_repositories([*changed, *gone])
        for known in self._known.values():
            self._homes[known.sight.inode].append(known.path)
        self._take_all(self._sides.engine.progress.over("scanning", now))
        self._retake_doubtful()
        for path in sorted(self._directories | self._entered, reverse=True):
            with self._taking(path):
                self._finish_directory(path)
        self._sides.engine.outside.yield_all_unmeant()

    def _take_all(self, paths: Iterable[bytes]) -> None:
        for path in paths:
            if self._differs(path, self._now[path]):  # A rename may have changed that.
                with self._taking(path):
                    self._take(path)
        for path in sorted(self._gone(), reverse=True):
            with self._taking(path):
                self._remove(path)

    def _retake_doubtful(self) -> None:
        """No verb may meet a file that is half taken in: it would commit or restore it empty."""
        for retakes in itertools.count():
            doubtful = sorted(set(self._manifest.standing.doubtful))
            if not doubtful:
                return
            if retakes == _MOST_RETAKES:
                shown = os.fsdecode(doubtful[0])
                raise Error(
                    f"cannot record the change to {shown}: it keeps being replaced",
                    paths=[shown],
                    hint="the working copy is as you left it; try again",
                )
            sights = {path: self._sides.folder.sight(path) for path in doubtful}
            for path in doubtful:
                self._now.pop(path, None)
            there = {path: sight for path, sight in sights.items() if sight is not None}
            self._now.update(there)
            scan.outwait(there.values())
            self._take_all(there)

    def _changed(self) -> list[bytes]:
        return [path for path, sight in self._now.items() if self._differs(path, sight)]

    def _differs(self, path: bytes, sight: Sight) -> bool:
        known = self._known.get(path)
        if known is None or known.sight != sight or known.unsettled:
            return True
        return path in self._manifest.standing.doubtful

    def _gone(self) -> set[bytes]:
        return {*self._known, *self._manifest.standing.doubtful}.difference(self._now)

    @contextmanager
    def _taking(self, path: bytes) -> Iterator[None]:
        try:
            yield
            self._parts.journal.make_room()
        except OSError as error:
            shown = os.fsdecode(path) or "."
            scanned = self._now.get(path)
            if error.errno in GONE and self._sides.folder.sight(path) != scanned:
                return  # The next scan finds what has become of it.
            if isinstance(error, PermissionError):
                raise scan.unreadable(path, error) from error
            raise Error(
                f"cannot record the change to {shown}: {error.strerror}",
                paths=[shown],
                hint="the working copy is as you left it; free some space, or delete that file"
                if error.errno == errno.ENOSPC
                else "the working copy is as you left it; try again",
            ) from error

    @contextmanager
    def _doubting(self, path: bytes) -> Iterator[bool]:
        """Gives whether it was doubtful already."""
        manifest = self._manifest
        was = path in manifest.standing.doubtful
        manifest.note(doubtful=(*manifest.standing.doubtful, path))
        yield was
        manifest.note(doubtful=tuple(each for each in manifest.standing.doubtful if each != path))

    def _ready_repositories(self, paths: list[bytes]) -> None:
        ruled = [
            path
            for path in filter(self._parts.conventions.needs_basis, paths)
            if self._has_parent(path) and not self._is_directory(path)
        ]
        with self._taking(ruled[0] if ruled else b""):
            meant = [path for path in ruled if self._filler.is_meant(path, self._now.get(path))]
            if meant:
                self._bases.pin_repositories()
            for path in meant:
                self._bases.note_basis(path)

    def _is_directory(self, path: bytes) -> bool:
        return (self._now.get(path) or self._known[path].sight).is_directory

    def _has_parent(self, path: bytes) -> bool:
        parent = self._known.get(parent_of(path))
        is_there = path in self._now or path in self._known
        return is_there and parent is not None and parent.sight.is_directory

    def _take(self, path: bytes) -> None:
        sight = self._now[path]
        if not self._has_parent(path):
            return
        found = self._sides.inspect(path, sight)
        if found is None:
            return
        known = self._known.get(path)
        is_same = known is not None and _is_same(known, sight, found)
        is_whole = is_same and path not in self._manifest.standing.doubtful
        source = None if is_whole else self._source(path, sight, found)
        if known is not None and not _continues(known, sight, found, is_same, source is not None):
            self._remove(path)
            source = source if source in self._known else None
        if path not in self._known and source is not None and self._has_left(source):
            self._move(source, path)
            source = None
        if sight.is_directory:
            self._directories.add(path)
            if is_whole:
                return
        with self._doubting(path) as was_doubtful:
            if path not in self._known or (was_doubtful and not sight.is_directory):
                self._make(path, found, source, was_doubtful)
            else:
                self._filler.update(self._known[path], sight, found)
        self._homes[sight.inode].append(path)

    def _source(self, path: bytes, sight: Sight, found: Inspected) -> bytes | None:
        """Another path at which the manifest has this very object; at best one that it has left."""
        homes = (self._known.get(each) for each in self._homes.get(sight.inode, ()) if each != path)
        same = [each.path for each in homes if each and _is_same(each, sight, found)]
        same = [each for each in same if each not in self._manifest.standing.doubtful]
        left = [each for each in same if self._has_left(each) and not within(path, each)]
        return next(iter(left or ([] if sight.is_directory else same)), None)

    def _has_left(self, path: bytes) -> bool:
        return path not in self._now or self._now[path].inode != self._known[path].sight.inode

    def _move(self, source: bytes, path: bytes) -> None:
        if self._bases.pin(source) is None or self._bases.pin(path) is not None:
            return
        moved = self._manifest.move(source, path)
        doubtful = [
            path + each[len(source) :] if within(each, source) else each
            for each in self._manifest.standing.doubtful
        ]
        self._manifest.note(moving=(source, path), doubtful=tuple(doubtful))
        self._finish_move()
        for known in moved:
            self._homes[known.sight.inode].append(known.path)

    def _finish_move(self) -> None:
        if (moving := self._manifest.standing.moving) is None:
            return
        source, path = moving
        if self._bases.find(source) is not None and self._bases.find(path) is None:
            left, entered = map(self._bases.directory, map(parent_of, moving))
            self._naming.rename(left, name_of(source), entered, name_of(path), 0, NOBODY)
        self._manifest.note(moving=None)
        self._bases.forget_directories()
        self._entered.update(map(parent_of, moving))

    def _make(self, path: bytes, found: Inspected, source: bytes | None, retried: bool) -> None:
        """Also over whatever an intake that was killed has left here."""
        sight, rights, name = self._now[path], found.attributes, name_of(path)
        node = self._bases.pin(path, is_directory=sight.is_directory)
        directory = self._bases.directory(parent_of(path))
        is_unseen = node is not None and not retried
        linked = None if source is None else self._bases.pin(source)
        if node is not None and (linked or not self._filler.can_hold(node, rights)):
            self._bases.clear(directory, name, node)
            node = None
        if linked is not None and source is not None:
            node = self._naming.link(linked, directory, name, NOBODY)[0]
            if source in self._bases.hollow:
                self._bases.hollow.add(path)
            self._filler.update(replace(self._known[source], path=path), sight, found)
        else:
            is_made = node is None
            if node is None:
                node = self._bases.make(path, rights)
            self._filler.fill(node, path, sight, found, is_made=is_made)
        self._entered.add(parent_of(path))
        if is_unseen:
            self._bases.call_stale(path)

    def _remove(self, top: bytes) -> None:
        for path in reversed(self._manifest.subtree(top) or [top]):
            known, parent = self._known.get(path), self._known.get(parent_of(path))
            with self._doubting(path):
                if parent is not None and parent.sight.is_directory:
                    self._remove_one(path, known)
                self._manifest.forget(path)

    def _remove_one(self, path: bytes, known: Known | None) -> None:
        if self._bases.find(parent_of(path)) is None:
            return  # The project has removed it too.
        directory, name = self._bases.directory(parent_of(path)), name_of(path)
        if self._parts.live.find(directory, name) and (node := self._bases.pin(path)):
            self._bases.clear(directory, name, node)
            self._entered.add(parent_of(path))
            if known is not None and known.behind:
                self._bases.call_stale(path)
        elif known is None:
            self._bases.reveal(directory, name)

    def _finish_directory(self, path: bytes) -> None:
        known, sight = self._known.get(path), self._now.get(path)
        if known is None or sight is None or not (known.sight.is_directory and sight.is_directory):
            return
        if (found := self._sides.inspect(path, sight)) is not None:
            self._filler.update_directory(known, sight, found, entered=path in self._entered)


def _is_same(known: Known, sight: Sight, found: Inspected) -> bool:
    """Whether it is the same object. Inode numbers are reused at once."""
    was = known.sight
    if (was.inode, was.kind, known.generation) != (sight.inode, sight.kind, found.generation):
        return False
    return bool(found.generation) or sight.is_directory or was.stamp.mtime == sight.stamp.mtime


def _continues(known: Known, sight: Sight, found: Inspected, is_same: bool, moved: bool) -> bool:
    """Whether the view's object can stand for the copy's. An editor's save is a change to it."""
    was, now = known.attributes, found.attributes
    if known.sight.kind != sight.kind or (was.target, was.device) != (now.target, now.device):
        return False
    if sight.is_directory or is_same:
        return True
    keeps_links = known.sight.inode == sight.inode and not found.generation
    return not moved and (known.sight.links == 1 or keeps_links)
