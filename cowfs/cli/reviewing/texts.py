"""Reading the two sides of a change, when its turn comes."""

import io
import os
import stat

from cowfs.api.excerpts import Excerpts
from cowfs.cli.reviewing import hunks
from cowfs.cli.reviewing.items import Item, Text
from cowfs.results import Span
from cowfs.review.inventory import Entry, Facts
from cowfs.review.patch import write_patch
from cowfs.review.versions import Version

LARGEST = 1 << 20
"""Of a file that is shown, and that can be settled in part."""


def load(excerpts: Excerpts, item: Item) -> None:
    if item.text is not None or item.fold:
        return
    entry = item.entries[0]
    item.text = text = read(excerpts, "review", entry)
    old, new = entry.old, entry.new
    # Hunks cannot say what becomes of a new name, mode or owner.
    if (
        entry.change.change == "modified"
        and old
        and new
        and stat.S_ISREG(new.mode)
        and (old.mode, old.uid, old.gid) == (new.mode, new.uid, new.gid)
        and len(found := hunks.split(text.patch or b"")[1]) > 1
    ):
        item.hunks = found
        item.decisions *= len(found)


def read(excerpts: Excerpts, span: Span, entry: Entry) -> Text:
    old_path, new_path = entry.paths[0], entry.paths[-1]
    old = content(excerpts, span, old_path, old=True) if _has_content(entry.old) else None
    new = content(excerpts, span, new_path, old=False) if _has_content(entry.new) else None
    if (old is None and _has_content(entry.old)) or (new is None and _has_content(entry.new)):
        return Text(old, new, None)
    patch = io.BytesIO()
    write_patch(patch, _version(old_path, entry.old, old), _version(new_path, entry.new, new))
    return Text(old, new, patch.getvalue())


def content(excerpts: Excerpts, span: Span, path: str, *, old: bool) -> bytes | None:
    out = io.BytesIO()
    piece = excerpts.contents(span, [path], out, old=old, limit=LARGEST).get(path)
    return None if piece is None or piece.offset is None else out.getvalue()


def _has_content(side: Facts | None) -> bool:
    return side is not None and (stat.S_ISREG(side.mode) or stat.S_ISLNK(side.mode))


def _version(path: str, side: Facts | None, text: bytes | None) -> Version | None:
    if side is None or text is None:
        return None
    return Version(
        os.fsencode(path), side.mode, len(text), lambda start, size: text[start : start + size]
    )
