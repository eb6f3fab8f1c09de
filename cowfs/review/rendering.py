"""From differences to what a user sees: change records, a patch, and a report."""

import io
import os
import stat
from collections.abc import Iterator, Mapping, Sequence
from typing import BinaryIO

from msgspec.structs import replace

from cowfs.engine.trees import Comparison, within
from cowfs.results import Change, ChangeSize, DiffForm, DiffReport
from cowfs.review import patch, sensitive
from cowfs.review.annotating import AnnotatedPatch, commented
from cowfs.review.changes import UNREADABLE, Difference
from cowfs.review.folding import Folding
from cowfs.review.hunks import line_counts
from cowfs.review.layout import layouts
from cowfs.review.versions import versions


class Rendering:
    """Sensitive changes are looked for only where `project`, the absolute path, is given."""

    def __init__(self, trees: Comparison, paths: Sequence[bytes] = ()) -> None:
        self._trees = trees
        self._paths = paths
        self._folding = Folding(*layouts(trees))

    def changes(self, found: list[Difference], *, project: str | None = None) -> list[Change]:
        reasons = self._reasons(found, project)
        return [self._change(each, reasons) for each in self._selected(found)]

    def patch(
        self,
        out: BinaryIO,
        found: list[Difference],
        *,
        everything: bool,
        project: str | None = None,
    ) -> None:
        """For a caller who hears no warning: what it cannot hold makes `git apply` refuse it."""
        reasons = self._reasons(found, project)
        for each in self._selected(found):
            if everything or not self._folding.is_ignored(each):
                out.write(self._piece(each))
            elif each.latest.path in reasons:
                piece = self._piece(each)
                out.write(commented(piece) if patch.git_refuses(each.latest.path) else piece)

    def report(
        self,
        out: BinaryIO,
        found: list[Difference],
        form: DiffForm,
        *,
        everything: bool,
        project: str,
    ) -> DiffReport:
        """Sensitive changes come first."""
        reasons = self._reasons(found, project)
        selected = list(self._selected(found))
        shown = [each for each in selected if each.latest.path in reasons]
        marked = {os.fsdecode(each.latest.path): reasons[each.latest.path] for each in shown}
        for each in selected:
            if each.latest.path in reasons:
                continue
            if everything or not self._folding.is_ignored(each):
                shown.append(each)
            else:
                self._folding.add(each)
        report = DiffReport(len(selected), self._folding.folds(), marked)
        if form == "stat":
            return replace(report, sizes=[self._size(each, reasons) for each in shown])
        annotated = AnnotatedPatch(out, self._trees, found, display=form == "display")
        for each in shown:
            annotated.write(each, reasons.get(each.latest.path))
        return replace(report, left_out=annotated.left_out)

    def _reasons(self, found: list[Difference], project: str | None) -> Mapping[bytes, str]:
        return {} if project is None else sensitive.by_change(self._trees, found, project)

    def _change(self, each: Difference, reasons: Mapping[bytes, str]) -> Change:
        return Change(
            os.fsdecode(each.latest.path or b"."),
            each.kind,
            each.type,
            os.fsdecode(each.old.path) if each.old and each.kind == "renamed" else None,
            self._folding.is_ignored(each),
            reasons.get(each.latest.path),
        )

    def _piece(self, each: Difference) -> bytes:
        piece, (old, new) = io.BytesIO(), versions(self._trees, each)
        try:
            patch.write_patch(piece, old, new)
        except UNREADABLE:
            piece = io.BytesIO()
            patch.write_marker(piece, old, new)
        return piece.getvalue()

    def _size(self, each: Difference, reasons: Mapping[bytes, str]) -> ChangeSize:
        old, new = versions(self._trees, each)
        size = ChangeSize(
            self._change(each, reasons),
            old_size=old.size if old else 0,
            new_size=new.size if new else 0,
            modes=_modes(each),
        )
        if each.same_content or not (old or new):
            return size
        if patch.is_large(old, new):
            return replace(size, content="large")
        try:
            before, after = patch.content(old), patch.content(new)
        except UNREADABLE:
            return replace(size, content="unreadable")
        if patch.is_binary(before, after):
            return replace(size, content="binary")
        insertions, deletions = line_counts(before, after)
        return replace(size, content="text", insertions=insertions, deletions=deletions)

    def _selected(self, found: list[Difference]) -> Iterator[Difference]:
        return filter(self._is_wanted, found) if self._paths else iter(found)

    def _is_wanted(self, each: Difference) -> bool:
        # A renamed directory also concerns the paths within it.
        carries = each.kind == "renamed" and each.latest.item.is_directory
        return any(
            within(side.path, wanted) or (carries and within(wanted, side.path))
            for side in (each.old, each.new)
            if side is not None
            for wanted in self._paths
        )


def _modes(each: Difference) -> tuple[int, int] | None:
    if each.old is None or each.new is None:
        return None
    before, after = each.old.item.mode, each.new.item.mode
    if before == after or stat.S_IFMT(before) != stat.S_IFMT(after):
        return None
    return stat.S_IMODE(before), stat.S_IMODE(after)
