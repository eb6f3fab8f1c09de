"""What the commit on top of the view's own holds: the view's changes, and none of the user's."""

import hashlib
import os
import stat
from collections.abc import Iterator
from typing import BinaryIO

from cowfs.api.excerpts import Excerpts
from cowfs.api.export.scratch import Blob, Scratch
from cowfs.errors import OutsideEditError
from cowfs.results import Change
from cowfs.review.gitrefs import parents
from cowfs.review.inventory import Piece
from cowfs.review.merge import merge

_CHUNK = 1 << 20
_MERGED_UP_TO = 8 << 20
_LINK, _SUBMODULE = b"120000", b"160000"


class TopCommit:
    """`head` and `first` are the files of the view's HEAD, now and at the baseline."""

    def __init__(
        self,
        scratch: Scratch,
        spool: BinaryIO,
        head: dict[bytes, Blob],
        first: dict[bytes, Blob],
        *,
        prefix: bytes,
        hash_name: str,
    ) -> None:
        self._scratch = scratch
        self._spool = spool
        self._head = head
        self._first = first
        self._prefix = prefix
        self._hash_name = hash_name
        self._deleted: list[bytes] = []
        self._written: list[tuple[bytes, bytes, Piece | str]] = []
        self.changes: list[Change] = []
        """Those that the branch holds, in this commit or in the view's own."""
        self.left_out = 0
        self.beyond: list[str] = []
        self.mixed: list[str] = []

    def __len__(self) -> int:
        return len(self._deleted) + len(self._written)

    def gather(self, excerpts: Excerpts, changes: list[Change]) -> None:
        pending = self._concerned(changes)
        self.changes = list(pending.values())
        # The view may have committed a change, and then put the file back as it was.
        differing = {path for path, _ in self._head.items() ^ self._first.items()}
        paths = sorted({*pending, *map(os.fsdecode, differing)})
        now = excerpts.contents("pending", paths, self._spool, old=False, limit=None)
        origins = [_origin(pending.get(path), path) for path in now]
        before = excerpts.contents("pending", origins, self._spool, old=True, limit=_MERGED_UP_TO)
        for path in paths:
            change = pending.get(path)
            self._decide(path, change, before.get(_origin(change, path)), now.get(path))

    def commands(self) -> Iterator[bytes]:
        """For `git fast-import`. Deletions come first, since a directory may take a file's name."""
        yield from (b"D %s\n" % _quoted(path) for path in self._deleted)
        for path, mode, content in self._written:
            if isinstance(content, str):
                yield b"M %s %s %s\n" % (mode, content.encode(), _quoted(path))
            else:
                yield b"M %s inline %s\ndata %d\n" % (mode, _quoted(path), content.size)
                yield from chunks(self._spool, content)
                yield b"\n"

    def _concerned(self, changes: list[Change]) -> dict[str, Change]:
        pending = {}
        holders = {os.path.dirname(change.path) for change in changes}
        for change in changes:
            for path in filter(None, (change.old_path, change.path)):
                name = self._name(path)
                if ".git" in path.split("/"):
                    continue
                if change.ignored and name not in self._head:
                    self.left_out += path == change.path
                elif any(self._is_submodule(parent) for parent in parents(name)):
                    self.beyond.append(path)
                elif change.type != "directory":
                    pending[path] = change
                elif change.change == "added" and path not in holders:
                    self.beyond.append(path)
        return pending

    def _decide(
        self, path: str, change: Change | None, before: Piece | None, now: Piece | None
    ) -> None:
        name = self._name(path)
        head, first = self._head.get(name), self._first.get(name)
        if change is None and (self._is_submodule(name) or (first and first.mode == _SUBMODULE)):
            return
        if now is None:
            if change and change.path == path and change.type not in ("file", "symlink"):
                self.beyond += [] if change.change == "deleted" else [path]
            if head is not None and not self._is_submodule(name):
                self._deleted.append(name)
        elif now.ignored and head is None:
            self.left_out += change is not None
        elif now.offset is None:
            raise OutsideEditError("the view's version of a file cannot be read", paths=[path])
        elif change is None:
            if first is not None and Blob(_mode(now), self._id(now)) != head:
                self._written.append((name, first.mode, first.id))
        else:
            self._take(path, change, before, now)

    def _take(self, path: str, change: Change, before: Piece | None, now: Piece) -> None:
        name, origin = self._name(path), self._name(_origin(change, path))
        base = self._head.get(name) or self._head.get(origin)
        same_mode = before is not None and _mode(before) == _mode(now)
        # As under core.fileMode=false, a mode that the view did not change is no change.
        plain = base is not None and _LINK not in (base.mode, _mode(now))
        mode = base.mode if base and plain and same_mode else _mode(now)
        content: Piece | str = now
        if change.change == "metadata":
            if base is None:
                return
            content = base.id
        elif before and before.offset is not None and base == self._first.get(origin):
            content = self._without_users_edits(path, base, before, now)
        blob = Blob(mode, content if isinstance(content, str) else self._id(content))
        if blob != self._head.get(name):
            self._written.append((name, mode, content))

    def _without_users_edits(
        self, path: str, base: Blob | None, before: Piece, now: Piece
    ) -> Piece | str:
        started_from = self._id(before)
        if base is not None and base.id == started_from:
            return now
        if base is not None and self._id(now) == started_from:
            return base.id
        if base is not None and _LINK not in (base.mode, _mode(now)) and now.size <= _MERGED_UP_TO:
            committed = self._scratch.git("cat-file", "blob", base.id)
            old, new = (b"".join(chunks(self._spool, piece)) for piece in (before, now))
            if (merged := merge(old, new, committed)) and merged.clean:
                offset = self._spool.seek(0, os.SEEK_END)
                self._spool.write(merged.content)
                return Piece(now.mode, len(merged.content), offset, False)
        self.mixed.append(path)
        return now

    def _name(self, path: str) -> bytes:
        return self._prefix + os.fsencode(path)

    def _is_submodule(self, name: bytes) -> bool:
        return name in self._head and self._head[name].mode == _SUBMODULE

    def _id(self, piece: Piece) -> str:
        digest = hashlib.new(self._hash_name, b"blob %d\0" % piece.size, usedforsecurity=False)
        for chunk in chunks(self._spool, piece):
            digest.update(chunk)
        return digest.hexdigest()


def chunks(spool: BinaryIO, piece: Piece) -> Iterator[bytes]:
    assert piece.offset is not None
    for start in range(0, piece.size, _CHUNK):
        spool.seek(piece.offset + start)
        yield spool.read(min(_CHUNK, piece.size - start))


def _origin(change: Change | None, path: str) -> str:
    return (change and change.old_path) or path


def _mode(piece: Piece) -> bytes:
    if stat.S_ISLNK(piece.mode):
        return _LINK
    return b"100755" if piece.mode & stat.S_IXUSR else b"100644"


def _quoted(path: bytes) -> bytes:
    return b'"%s"' % path.replace(b"\\", b"\\\\").replace(b'"', b'\\"').replace(b"\n", b"\\n")
