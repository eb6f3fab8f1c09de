"""Write the change to one path as a patch that `git apply` accepts."""

import hashlib
import re
import stat
import zlib
from base64 import b85encode
from string import ascii_letters
from typing import BinaryIO, Literal

from cowfs.review.hunks import hunks, whole_hunk
from cowfs.review.versions import Version

MAX_BINARY_SIZE = 8 << 20
"""A larger binary file gets only a marker, which makes `git apply` refuse the patch."""
MAX_TEXT_SIZE = 16 << 20
"""Any larger file gets that marker and is not read, not even to compare it."""

Written = Literal["whole", "binary", "large"]
"""Whether the patch holds the change, or else why a marker stands for it."""

# With the spellings that mean `.git` on Windows, which git refuses everywhere.
_GIT_DIRECTORY = re.compile(rb"(?:^|[/\\])(?:\.git|git~1)[. ]*(?:[/\\:]|\Z)", re.IGNORECASE)
_NO_BLOB = b"0" * 40
_LITERAL_LINE = 52
_LITERAL_LENGTHS = ascii_letters.swapcase().encode()
_NEEDS_ESCAPE = re.compile(rb'[^ -~]|["\\]')
_ESCAPES = dict(zip(b'\a\b\t\n\v\f\r"\\', b'abtnvfr"\\', strict=True))


def write_patch(
    out: BinaryIO, old: Version | None, new: Version | None, *, literals: bool = True
) -> Written:
    """Write nothing if git would see no difference. Files that share `read` are not read.

    Without `literals`, any binary file gets a marker.
    """
    if old and new and stat.S_ISLNK(old.mode) != stat.S_ISLNK(new.mode):
        removal = write_patch(out, old, None, literals=literals)
        addition = write_patch(out, None, new, literals=literals)
        return addition if removal == "whole" else removal
    if old and new and old.read == new.read:
        _write_unchanged(out, old, new)
    elif is_large(old, new):
        write_marker(out, old, new)
        return "large"
    elif old or new:
        before, after = content(old), content(new)
        if old and new and before == after:
            _write_unchanged(out, old, new)
        elif is_binary(before, after) and (
            not literals or max(len(before), len(after)) > MAX_BINARY_SIZE
        ):
            write_marker(out, old, new)
            return "large" if literals else "binary"
        elif old is None and new and after and not is_binary(before, after):
            out.write(new_text(new.path, new.mode, after))
        else:
            _write_changed(out, old, new, before, after)
    return "whole"


def is_large(old: Version | None, new: Version | None) -> bool:
    return max(old.size if old else 0, new.size if new else 0) > MAX_TEXT_SIZE


def is_binary(before: bytes, after: bytes) -> bool:
    return b"\0" in before or b"\0" in after


def content(version: Version | None) -> bytes:
    return version.read(0, version.size) if version and version.size else b""


def git_refuses(path: bytes) -> bool:
    """Whether `git apply` rejects any patch that names this path."""
    return b"git" in path.lower() and _GIT_DIRECTORY.search(path) is not None


def write_marker(out: BinaryIO, old: Version | None, new: Version | None) -> None:
    """Say only that the two differ."""
    out.write(_header(old, new) + _marker(old, new))


def _write_unchanged(out: BinaryIO, old: Version, new: Version) -> None:
    if old.path != new.path or _git_mode(old.mode) != _git_mode(new.mode):
        out.write(_header(old, new, same_content=True))
        if stat.S_ISLNK(old.mode):
            # Without the mode, git thinks that the link stays, and writes nothing in its place.
            blob = _blob_id(content(old))[:7]
            out.write(b"index %s..%s %s\n" % (blob, blob, _git_mode(old.mode)))


def new_text(path: bytes, mode: int, text: bytes) -> bytes:
    """The commonest change by far, in half the time that the general way takes."""
    label = _quote(b"b/" + path)
    return b"diff --git %s %s\nnew file mode %s\nindex 0000000..%s\n--- /dev/null\n%s%s" % (
        label.replace(b"b/", b"a/", 1),
        label,
        _git_mode(mode),
        _blob_id(text)[:7],
        _name_line(b"+++", label),
        whole_hunk(text),
    )


def _write_changed(
    out: BinaryIO, old: Version | None, new: Version | None, before: bytes, after: bytes
) -> None:
    out.write(_header(old, new))
    binary = is_binary(before, after)
    # git applies a binary patch only if both ids are given in full.
    digits = None if binary else 7
    old_id = (_blob_id(before) if old else _NO_BLOB)[:digits]
    new_id = (_blob_id(after) if new else _NO_BLOB)[:digits]
    mode = (
        b" " + _git_mode(old.mode)
        if old and new and _git_mode(old.mode) == _git_mode(new.mode)
        else b""
    )
    out.write(b"index %s..%s%s\n" % (old_id, new_id, mode))
    if binary:
        # The second literal is for `git apply --reverse`.
        out.write(b"GIT binary patch\n" + _literal(after) + _literal(before))
    elif before or after:
        out.write(_name_line(b"---", _label(b"a/", old)) + _name_line(b"+++", _label(b"b/", new)))
        out.writelines(hunks(before, after))


def _header(old: Version | None, new: Version | None, *, same_content: bool = False) -> bytes:
    lines = [b"diff --git %s %s" % (_label(b"a/", old or new), _label(b"b/", new or old))]
    if old and new:
        if _git_mode(old.mode) != _git_mode(new.mode):
            lines += [b"old mode " + _git_mode(old.mode), b"new mode " + _git_mode(new.mode)]
        if old.path != new.path:
            if same_content:
                lines.append(b"similarity index 100%")
            lines += [b"rename from " + _quote(old.path), b"rename to " + _quote(new.path)]
    elif old:
        lines.append(b"deleted file mode " + _git_mode(old.mode))
    elif new:
        lines.append(b"new file mode " + _git_mode(new.mode))
    return b"\n".join(lines) + b"\n"


def _name_line(sign: bytes, label: bytes) -> bytes:
    # The tab tells patch(1) where a name with spaces ends.
    return b"%s %s%s\n" % (sign, label, b"\t" if b" " in label else b"")


def _marker(old: Version | None, new: Version | None) -> bytes:
    return b"Binary files %s and %s differ\n" % (_label(b"a/", old), _label(b"b/", new))


def _git_mode(mode: int) -> bytes:
    if stat.S_ISLNK(mode):
        return b"120000"
    return b"100755" if mode & stat.S_IXUSR else b"100644"


def _label(prefix: bytes, version: Version | None) -> bytes:
    return _quote(prefix + version.path) if version else b"/dev/null"


def _quote(path: bytes) -> bytes:
    # Some versions of git cannot split a header whose bare names have a slash after a space.
    if not _NEEDS_ESCAPE.search(path) and b" /" not in path:
        return path
    escaped = _NEEDS_ESCAPE.sub(lambda found: _escape(found[0][0]), path)
    return b'"%s"' % escaped


def _escape(byte: int) -> bytes:
    return b"\\%c" % _ESCAPES[byte] if byte in _ESCAPES else b"\\%03o" % byte


def _blob_id(blob: bytes) -> bytes:
    digest = hashlib.sha1(b"blob %d\0" % len(blob), usedforsecurity=False)
    digest.update(blob)
    return digest.hexdigest().encode()


def _literal(blob: bytes) -> bytes:
    packed = zlib.compress(blob, zlib.Z_BEST_SPEED)
    lines = [b"literal %d" % len(blob)]
    for start in range(0, len(packed), _LITERAL_LINE):
        piece = packed[start : start + _LITERAL_LINE]
        lines.append(b"%c%s" % (_LITERAL_LENGTHS[len(piece) - 1], b85encode(piece, pad=True)))
    return b"\n".join(lines) + b"\n\n"
