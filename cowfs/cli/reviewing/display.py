"""How an item, and the summary of all decisions, look."""

import stat
from collections import Counter
from collections.abc import Iterator

from cowfs.api.excerpts import Excerpts
from cowfs.cli import render
from cowfs.cli.console import Stream, Style, count
from cowfs.cli.patchview import PatchView
from cowfs.cli.reviewing import hunks, texts
from cowfs.cli.reviewing.items import Decision, Item, Text
from cowfs.review.inventory import Entry

STYLES: dict[Decision, Style] = {"keep": "green", "drop": "red", "skip": "dim"}
_NAMED_IN_A_FOLD = 5


def heading(out: Stream, excerpts: Excerpts, item: Item, progress: str) -> None:
    out.line()
    kind = _tally(item.entries) if item.fold else item.entries[0].change.change
    out.labelled(f"{progress} {item.name}", "bold", kind)
    if item.sensitive:
        out.labelled("sensitive:", "red", item.sensitive)
    if not item.earlier:
        return
    out.line("pending since before the review, and committed too if you keep this:", "yellow")
    if item.fold:
        out.line(f"  {_tally(item.earlier)}")
    for entry in () if item.fold else item.earlier:
        render.changes(out, [entry.change], indent="  ")
        _change(out, entry, texts.read(excerpts, "earlier", entry))
    out.line("in the review:", "yellow")


def body(out: Stream, item: Item, index: int) -> None:
    if item.hunks:
        _patch(out, item.hunks[index].text)
    elif item.text is not None:
        _change(out, item.entries[0], item.text)
    else:
        render.changes(out, (each.change for each in item.entries[:_NAMED_IN_A_FOLD]), indent="  ")
        if (more := len(item.entries) - _NAMED_IN_A_FOLD) > 0:
            out.line(f"  and {more:,} more, which `cowfs diff --review --all` shows", "dim")


def summary(out: Stream, items: list[Item]) -> None:
    out.line()
    for decision, style in STYLES.items():
        for item in items:
            if number := item.decisions.count(decision):
                part = "" if item.is_all(decision) else f" ({number} of {len(item.hunks)} hunks)"
                mark = " (sensitive)" if item.sensitive else ""
                out.labelled(f"  {decision}", style, f"{item.name}{part}{mark}")


def _tally(entries: list[Entry]) -> str:
    kinds = Counter(entry.change.change for entry in entries)
    totals = ", ".join(f"{number:,} {kind}" for kind, number in sorted(kinds.items()))
    return f"{count(len(entries), 'change')}: {totals}"


def _change(out: Stream, entry: Entry, text: Text) -> None:
    for remark in _remarks(entry, text):
        out.line(remark, "dim")
    for hunk in hunks.split(text.patch or b"")[1]:
        _patch(out, hunk.text)


def _remarks(entry: Entry, text: Text) -> Iterator[str]:
    """What no hunk says."""
    change, old, new = entry.change, entry.old, entry.new
    if change.type != "file":
        yield change.type
    if old and new and old.mode != new.mode:
        yield f"mode {stat.filemode(old.mode)} -> {stat.filemode(new.mode)}"
    elif old and new and (old.uid, old.gid) == (new.uid, new.gid) and change.change == "metadata":
        yield "its modification time or its xattrs changed"
    elif new and not old and stat.S_ISREG(new.mode) and new.mode & 0o7111:
        yield f"mode {stat.filemode(new.mode)}"
    if old and new and (old.uid, old.gid) != (new.uid, new.gid):
        yield f"owner {old.uid}:{old.gid} -> {new.uid}:{new.gid}"
    sizes = " -> ".join(render.size(side.size) for side in (old, new) if side)
    if text.patch is None:
        yield f"too large to show, or unreadable: {sizes}"
    elif text.old != text.new and not hunks.split(text.patch)[1]:
        yield f"binary: {sizes}" if text.old or text.new else "empty"


def _patch(out: Stream, hunk: bytes) -> None:
    with PatchView(out) as view:
        view.write(hunk)
