"""The patch of an export: whole however large the files are, in bounded memory."""

import hashlib
import io
import os
import stat
import zlib
from base64 import b85encode
from collections.abc import Iterable, Iterator
from functools import partial
from string import ascii_letters
from typing import BinaryIO

from cowfs.engine.trees import Comparison, Tree
from cowfs.errors import OutsideEditError
from cowfs.results import Change, ExportedPatch
from cowfs.review.changes import Difference, Placed
from cowfs.review.excerpts import changing, chunks, has_content, write_all
from cowfs.review.patch import git_refuses, write_marker, write_patch
from cowfs.review.versions import Version

STREAMED_ABOVE = 1 << 20
"""A larger file goes into the patch as binary, even if it is text."""

_GIT_APPLY_LIMIT = 1023 << 20
_LINE = 52
_ENCODED_LINE = 65
_LENGTHS = ascii_letters.swapcase().encode()
_NO_BLOB = b"0" * 40


def write_whole(
    out: BinaryIO,
    trees: Comparison,
    found: list[Difference],
    changes: list[Change],
    *,
    everything: bool,
) -> ExportedPatch:
    """`changes` describe `found`, one for one."""
    written, left_out, has_git = 0, 0, False
    beyond = []
    parents = {each.latest.path.rpartition(b"/")[0] for each in found}
    for each, change in zip(found, changes, strict=True):
        old, new = (side if everything or not _in_git(side) else None for side in _sides(each))
        if (change.ignored and not everything) or not (old or new):
            left_out += 1
            continue
        start = out.tell()
        try:
            _write(out, trees, _held(old), _held(new), same=each.same_content)
        except (OutsideEditError, PermissionError) as error:
            raise OutsideEditError(
                f"a version of a file cannot be read, so the patch would not be whole: {error}",
                paths=[change.path],
                hint="`cowfs diff` gives a patch of the rest",
            ) from error
        if out.tell() > start:
            written += 1
            has_git = has_git or _in_git(old) or _in_git(new)
        if _is_beyond(each, parents, wrote=out.tell() > start):
            beyond.append(os.fsdecode(each.latest.path or b"."))
    notices = []
    if has_git:
        notices.append("git applies no path in .git, so it needs `--exclude='*.git/*'` for this")
    if out.tell() >= _GIT_APPLY_LIMIT:
        notices.append("git 2.39 and later apply no patch of 1 GiB or more; a branch has no limit")
    return ExportedPatch(written, out.tell(), left_out, beyond, notices)


def _sides(each: Difference) -> tuple[Placed | None, Placed | None]:
    return each.old, each.new


def _in_git(side: Placed | None) -> bool:
    return side is not None and git_refuses(side.path)


def _held(side: Placed | None) -> Placed | None:
    return side if side is not None and has_content(side.item) else None


def _is_beyond(each: Difference, parents: set[bytes], *, wrote: bool) -> bool:
    """Whether applying the patch leaves out all of this change, or a part that matters."""
    old, new = _sides(each)
    if each.latest.item.is_directory:
        return each.kind == "metadata" or each.latest.path not in parents
    if not wrote or any(side and not has_content(side.item) for side in (old, new)):
        return True
    if new is None or stat.S_ISLNK(new.item.mode):
        return False
    # A patch has one bit for a mode, and git fills in the others from the umask.
    if old is None or stat.S_ISLNK(old.item.mode):
        return bool(new.item.mode & 0o7000) or new.item.mode & 0o644 != 0o644
    return bool((old.item.mode ^ new.item.mode) & 0o7666)


def _write(
    out: BinaryIO, trees: Comparison, old: Placed | None, new: Placed | None, *, same: bool
) -> None:
    before, after = _version(trees.old, old), _version(trees.new, new)
    if before and after and same:
        write_patch(out, before, Version(after.path, after.mode, after.size, before.read))
    elif all(side.item.size <= STREAMED_ABOVE for side in (old, new) if side):
        write_patch(out, before, after)
    elif old and new and stat.S_ISLNK(old.item.mode) != stat.S_ISLNK(new.item.mode):
        _write(out, trees, old, None, same=False)
        _write(out, trees, None, new, same=False)
    else:
        old_id = _blob_id(trees.old, old) if old else _NO_BLOB
        new_id = _blob_id(trees.new, new) if new else _NO_BLOB
        out.write(_header(before, after))
        out.write(b"index %s..%s\nGIT binary patch\n" % (old_id, new_id))
        out.write(b"literal %d\n" % (new.item.size if new else 0))
        write_all(out, _lines(_deflated(_verified(trees.new, new, new_id) if new else ())))
        out.write(b"\n")


def _header(old: Version | None, new: Version | None) -> bytes:
    marker = io.BytesIO()
    write_marker(marker, old, new)
    return b"".join(marker.getvalue().splitlines(keepends=True)[:-1])


def _version(tree: Tree, side: Placed | None) -> Version | None:
    if side is None:
        return None
    return Version(side.path, side.item.mode, side.item.size, partial(tree.read, side.item))


def _digest(side: Placed) -> "hashlib._Hash":
    return hashlib.sha1(b"blob %d\0" % side.item.size, usedforsecurity=False)


def _blob_id(tree: Tree, side: Placed) -> bytes:
    digest = _digest(side)
    for chunk in chunks(tree, side):
        digest.update(chunk)
    return digest.hexdigest().encode()


def _verified(tree: Tree, side: Placed, blob_id: bytes) -> Iterator[bytes]:
    """Some writes need no engine, so its lock does not keep a file still between two readings."""
    digest = _digest(side)
    for chunk in chunks(tree, side):
        digest.update(chunk)
        yield chunk
    if digest.hexdigest().encode() != blob_id:
        raise changing(side.path)


def _deflated(content: Iterable[bytes]) -> Iterator[bytes]:
    packer = zlib.compressobj(zlib.Z_BEST_SPEED)
    yield from map(packer.compress, content)
    yield packer.flush()


def _lines(packed: Iterable[bytes]) -> Iterator[bytes]:
    rest = b""
    for chunk in packed:
        rest += chunk
        whole = len(rest) - len(rest) % _LINE
        text, rest = b85encode(rest[:whole]), rest[whole:]
        starts = range(0, len(text), _ENCODED_LINE)
        yield b"".join(b"z%s\n" % text[start : start + _ENCODED_LINE] for start in starts)
    if rest:
        yield b"%c%s\n" % (_LENGTHS[len(rest) - 1], b85encode(rest, pad=True))
