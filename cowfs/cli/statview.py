"""A diff in short: a line for each change, and one for each folded directory."""

import shutil
from collections import Counter

from cowfs.cli import render
from cowfs.cli.console import Stream, Style, count, escape
from cowfs.results import Change, ChangeSize, DiffReport, Fold

Span = tuple[str, Style | None]

_LABEL = 9
_WIDEST_NAME = 50
_NARROWEST_BAR = 10


def show(out: Stream, report: DiffReport) -> None:
    sizes = report.sizes
    names = [_name(size.change) for size in sizes]
    name_width = min(_WIDEST_NAME, max(map(len, names), default=0))
    most = max((size.insertions + size.deletions for size in sizes), default=0)
    digits = len(f"{most:,}")
    columns = shutil.get_terminal_size().columns if out.is_terminal else 80
    room = max(_NARROWEST_BAR, columns - _LABEL - name_width - digits - len(" |   "))
    for size, name in zip(sizes, names, strict=True):
        kind, detail = size.change.change, _detail(size, digits, min(1, room / (most or 1)))
        column = f"{name:{name_width}} |" if detail else name
        out.spans((f"{kind:{_LABEL - 1}}", render.STYLES[kind]), (f" {column}", None), *detail)
    for fold in report.folds:
        out.line(f"{'ignored':{_LABEL}}{folded(fold)}", "dim")
    if sizes:
        out.line(_totals(sizes))


def folded(fold: Fold) -> str:
    """Such as `node_modules/  +31,204 files`."""
    return _counted(fold) + (", hidden by a new ignore rule" if fold.new_rule else "")


def _counted(fold: Fold) -> str:
    counts = {"+": fold.added, "~": fold.modified, "-": fold.deleted}
    files = sum(counts.values())
    if not files:
        noun = "directory" if fold.directories == 1 else "directories"
        return f"{fold.directory}/  {fold.directories:,} {noun}"
    signed = " ".join(f"{sign}{number:,}" for sign, number in counts.items() if number)
    noun = ("" if fold.whole else "ignored ") + ("file" if files == 1 else "files")
    more = f" and {files - len(fold.names):,} more" if files > len(fold.names) else ""
    names = f": {', '.join(fold.names)}{more}" if fold.names else ""
    return f"{fold.directory}/  {signed} {noun}{names}"


def _name(change: Change) -> str:
    slash = "/" if change.type == "directory" else ""
    origin = f"{change.old_path}{slash} -> " if change.old_path else ""
    return escape(f"{origin}{change.path}{slash}")


def _detail(size: ChangeSize, digits: int, scale: float) -> list[Span]:
    change = size.change
    spans: list[Span] = []
    if change.type not in ("file", "directory"):
        spans.append((f" {change.type}", "cyan"))
    elif size.content == "text":
        lines = size.insertions + size.deletions
        spans.append((f" {lines:{digits},}{' ' if lines else ''}", None))
        spans.append(("+" * _scaled(size.insertions, scale), "green"))
        spans.append(("-" * _scaled(size.deletions, scale), "red"))
    elif size.content != "none":
        sides = [size.old_size] * (change.change != "added")
        sides += [size.new_size] * (change.change != "deleted")
        spans.append((f" {size.content}, {' -> '.join(map(render.size, sides))}", "cyan"))
    if size.modes:
        spans.append((f" mode {size.modes[0]:o} -> {size.modes[1]:o}", "cyan"))
    if change.sensitive:
        spans += [(" ", None), (f"sensitive: {change.sensitive}", "on red")]
    return spans


def _scaled(lines: int, scale: float) -> int:
    return max(1, int(lines * scale)) if lines else 0


def _totals(sizes: list[ChangeSize]) -> str:
    kinds = Counter(size.change.change for size in sizes)
    text = f"{count(len(sizes), 'change')}: "
    text += ", ".join(f"{number:,} {kind}" for kind, number in sorted(kinds.items()))
    insertions = sum(size.insertions for size in sizes)
    deletions = sum(size.deletions for size in sizes)
    if insertions or deletions:
        text += f"; {count(insertions, 'insertion')}(+), {count(deletions, 'deletion')}(-)"
    return text
