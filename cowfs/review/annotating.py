"""A patch with comments for what git's format cannot say, and for what `git apply` would refuse.

A comment is a line that starts with `#`. No name or content can end one.
"""

import io
import os
import re
import stat
from typing import BinaryIO

from cowfs.engine.trees import Comparison
from cowfs.review import patch
from cowfs.review.changes import UNREADABLE, Difference, Placed
from cowfs.review.versions import Version, versions

_PLAIN = 64 << 10
_CONTROL = re.compile(rb"[\x00-\x1f\x7f]")
_USUAL_MODES = ({0o644, 0o755}, {0o664, 0o775})
_LEFT_OUT = {"large": "too large for a patch", "unreadable": "its content cannot be read"}


class AnnotatedPatch:
    """For `display`, nothing is commented out, and binary files get a marker."""

    def __init__(
        self, out: BinaryIO, trees: Comparison, found: list[Difference], *, display: bool
    ) -> None:
        self._out = out
        self._trees = trees
        self._display = display
        self._parents = {
            side.path.rpartition(b"/")[0] for each in found for side in (each.old, each.new) if side
        }
        self.left_out: dict[str, str] = {}

    def write(self, each: Difference, sensitive: str | None) -> None:
        if not sensitive and each.old is None and each.new and self._write_plain(each.new):
            return
        path = each.latest.path or b"."
        if sensitive:
            self._comment("sensitive", path, sensitive)
        if remark := self._remark(each):
            self._comment(each.kind, path, remark)
        old, new = versions(self._trees, each)
        if old and new and patch.git_refuses(old.path) != patch.git_refuses(new.path):
            self._write(old, None)
            self._write(None, new)
        else:
            self._write(old, new)

    def _write_plain(self, new: Placed) -> bool:
        """A quick way for new text files, of which there may be very many. False for others."""
        path, item = new.path, new.item
        if not (stat.S_ISREG(item.mode) and 0 < item.size <= _PLAIN) or patch.git_refuses(path):
            return False
        try:
            text = self._trees.new.read(item, 0, item.size)
        except UNREADABLE:
            return False
        if not text or b"\0" in text:
            return False
        self._out.write(patch.new_text(path, item.mode, text))
        return True

    def _write(self, old: Version | None, new: Version | None) -> None:
        latest = new or old
        if latest is None:
            return
        piece = io.BytesIO()
        written: str
        try:
            written = patch.write_patch(piece, old, new, literals=not self._display)
        except UNREADABLE:
            piece, written = io.BytesIO(), "unreadable"
            patch.write_marker(piece, old, new)
        text = piece.getvalue()
        why = _LEFT_OUT.get(written)
        if written != "whole":
            sizes = " -> ".join(f"{side.size:,}" for side in (old, new) if side) + " bytes"
            self._comment(written, latest.path, sizes)
        elif text and not self._display and patch.git_refuses(latest.path):
            why = "`git apply` does not write to .git"
        if why:
            self.left_out[os.fsdecode(latest.path)] = why
        self._out.write(commented(text) if why and not self._display else text)

    def _comment(self, label: str, path: bytes, text: str) -> None:
        line = b"# %s: %s: %s" % (label.encode(), path, os.fsencode(text))
        self._out.write(_CONTROL.sub(lambda found: b"\\x%02x" % found[0][0], line) + b"\n")

    def _remark(self, each: Difference) -> str | None:
        """What the patch itself will not tell."""
        kind = each.type
        if kind not in ("file", "symlink", "directory"):
            return f"a {kind}"
        if each.old is None or each.new is None:
            return self._emptiness(each) if kind == "directory" else None
        old, new = each.old.item, each.new.item
        remarks = []
        if stat.S_IFMT(old.mode) != stat.S_IFMT(new.mode):
            return None
        before, after = stat.S_IMODE(old.mode), stat.S_IMODE(new.mode)
        if before != after and (new.is_directory or {before, after} not in _USUAL_MODES):
            remarks.append(f"mode {before:o} -> {after:o}")
        if (old.uid, old.gid) != (new.uid, new.gid):
            remarks.append(f"owner {old.uid}:{old.gid} -> {new.uid}:{new.gid}")
        if each.kind == "metadata" and before == after and not remarks:
            remarks.append("times or extended attributes")
        return ", ".join(remarks) or self._emptiness(each)

    def _emptiness(self, each: Difference) -> str | None:
        is_empty = each.type == "directory" and each.latest.path not in self._parents
        return "an empty directory" if is_empty and each.kind != "metadata" else None


def commented(text: bytes) -> bytes:
    """Whole lines, made into comments."""
    return b"# " + text[:-1].replace(b"\n", b"\n# ") + b"\n" if text else b""
