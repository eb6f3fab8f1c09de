"""Write the change to one path as a patch that `git apply` accepts."""

import hashlib
import re
import stat
import zlib
from base64 import b85encode
from collections.abc import Iterator
from string import ascii_letters
from typing import BinaryIO

from cowfs.review.linediff import Edit, diff_lines, split_lines
from cowfs.review.versions import Version

MAX_BINARY_SIZE = 8 << 20
"""A larger binary file gets only a marker, which makes `git apply` refuse the patch."""
MAX_TEXT_SIZE = 16 << 20
"""Any larger file gets that marker and is not read, not even to compare it."""

_CONTEXT = 3
_NO_BLOB = b"0" * 40
_LITERAL_LINE = 52
_LITERAL_LENGTHS = ascii_letters.swapcase().encode()
_NEEDS_ESCAPE = re.compile(rb'[^ -~]|["\\]')
_ESCAPES = dict(zip(b'\a\b\t\n\v\f\r"\\', b'abtnvfr"\\', strict=True))


def write_patch(out: BinaryIO, old: Version | None, new: Version | None) -> None:
    """Write nothing if git would see no difference. Versions that share `read` are not read."""
    if old and new and stat.S_ISLNK(old.mode) != stat.S_ISLNK(new.mode):
        write_patch(out, old, None)
        write_patch(out, None, new)
    elif old and new and old.read == new.read:
        _write_unchanged(out, old, new)
    elif any(side and side.size > MAX_TEXT_SIZE for side in (old, new)):
        write_marker(out, old, new)
    elif old or new:
        before = old.read(0, old.size) if old else b""
        after = new.read(0, new.size) if new else b""
        if old and new and before == after:
            _write_unchanged(out, old, new)
        else:
            _write_changed(out, old, new, before, after)


def write_marker(out: BinaryIO, old: Version | None, new: Version | None) -> None:
    """Say only that the two differ."""
    out.write(_header(old, new) + _marker(old, new))


def _write_unchanged(out: BinaryIO, old: Version, new: Version) -> None:
    if old.path != new.path or _git_mode(old) != _git_mode(new):
        out.write(_header(old, new, same_content=True))


def _write_changed(
    out: BinaryIO, old: Version | None, new: Version | None, before: bytes, after: bytes
) -> None:
    out.write(_header(old, new))
    binary = b"\0" in before or b"\0" in after
    if binary and max(len(before), len(after)) > MAX_BINARY_SIZE:
        out.write(_marker(old, new))
        return
    # git applies a binary patch only if both ids are given in full.
    digits = None if binary else 7
    old_id = (_blob_id(before) if old else _NO_BLOB)[:digits]
    new_id = (_blob_id(after) if new else _NO_BLOB)[:digits]
    mode = b" " + _git_mode(old) if old and new and _git_mode(old) == _git_mode(new) else b""
    out.write(b"index %s..%s%s\n" % (old_id, new_id, mode))
    if binary:
        # The second literal is for `git apply --reverse`.
        out.write(b"GIT binary patch\n" + _literal(after) + _literal(before))
    elif before or after:
        out.write(_name_line(b"---", _label(b"a/", old)) + _name_line(b"+++", _label(b"b/", new)))
        old_lines, new_lines = split_lines(before), split_lines(after)
        groups = _group_by_context(diff_lines(old_lines, new_lines))
        out.writelines(_hunk(old_lines, new_lines, edits) for edits in groups)


def _header(old: Version | None, new: Version | None, *, same_content: bool = False) -> bytes:
    lines = [b"diff --git %s %s" % (_label(b"a/", old or new), _label(b"b/", new or old))]
    if old and new:
        if _git_mode(old) != _git_mode(new):
            lines += [b"old mode " + _git_mode(old), b"new mode " + _git_mode(new)]
        if old.path != new.path:
            if same_content:
                lines.append(b"similarity index 100%")
            lines += [b"rename from " + _quote(old.path), b"rename to " + _quote(new.path)]
    elif old:
        lines.append(b"deleted file mode " + _git_mode(old))
    elif new:
        lines.append(b"new file mode " + _git_mode(new))
    return b"\n".join(lines) + b"\n"


def _name_line(sign: bytes, label: bytes) -> bytes:
    # The tab tells patch(1) where a name with spaces ends.
    return b"%s %s%s\n" % (sign, label, b"\t" if b" " in label else b"")


def _marker(old: Version | None, new: Version | None) -> bytes:
    return b"Binary files %s and %s differ\n" % (_label(b"a/", old), _label(b"b/", new))


def _git_mode(version: Version) -> bytes:
    if stat.S_ISLNK(version.mode):
        return b"120000"
    return b"100755" if version.mode & stat.S_IXUSR else b"100644"


def _label(prefix: bytes, version: Version | None) -> bytes:
    return _quote(prefix + version.path) if version else b"/dev/null"


def _quote(path: bytes) -> bytes:
    escaped = _NEEDS_ESCAPE.sub(lambda found: _escape(found[0][0]), path)
    return path if escaped == path else b'"%s"' % escaped


def _escape(byte: int) -> bytes:
    return b"\\%c" % _ESCAPES[byte] if byte in _ESCAPES else b"\\%03o" % byte


def _blob_id(content: bytes) -> bytes:
    digest = hashlib.sha1(b"blob %d\0" % len(content), usedforsecurity=False)
    digest.update(content)
    return digest.hexdigest().encode()


def _literal(content: bytes) -> bytes:
    packed = zlib.compress(content, zlib.Z_BEST_SPEED)
    lines = [b"literal %d" % len(content)]
    for start in range(0, len(packed), _LITERAL_LINE):
        piece = packed[start : start + _LITERAL_LINE]
        lines.append(b"%c%s" % (_LITERAL_LENGTHS[len(piece) - 1], b85encode(piece, pad=True)))
    return b"\n".join(lines) + b"\n\n"


def _group_by_context(edits: list[Edit]) -> Iterator[list[Edit]]:
    group: list[Edit] = []
    for edit in edits:
        if group and edit.old_start - group[-1].old_end > 2 * _CONTEXT:
            yield group
            group = []
        group.append(edit)
    yield group


def _hunk(old: list[bytes], new: list[bytes], edits: list[Edit]) -> bytes:
    first, last = edits[0], edits[-1]
    lead, trail = min(_CONTEXT, first.old_start), min(_CONTEXT, len(old) - last.old_end)
    old_range = _range(first.old_start - lead, last.old_end + trail)
    new_range = _range(first.new_start - lead, last.new_end + trail)
    parts = [b"@@ -%s +%s @@\n" % (old_range, new_range)]
    position = first.old_start - lead
    for edit in edits:
        parts.append(_signed(b" ", old[position : edit.old_start]))
        parts.append(_signed(b"-", old[edit.old_start : edit.old_end]))
        parts.append(_signed(b"+", new[edit.new_start : edit.new_end]))
        position = edit.old_end
    parts.append(_signed(b" ", old[position : position + trail]))
    return b"".join(parts)


def _range(start: int, end: int) -> bytes:
    if end - start == 1:
        return b"%d" % end
    # An empty range is named after the line before it.
    return b"%d,%d" % (start + 1 if end > start else start, end - start)


def _signed(sign: bytes, lines: list[bytes]) -> bytes:
    if not lines:
        return b""
    ending = b"" if lines[-1].endswith(b"\n") else b"\n\\ No newline at end of file\n"
    return sign + sign.join(lines) + ending
