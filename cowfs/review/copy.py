"""The verbs of a copy view: those of a private view, with a working copy in place of the mount."""

import contextlib
import os
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

from cowfs.engine.copying.manifest import Debt
from cowfs.engine.copying.workingcopy import WorkingCopy
from cowfs.engine.engine import Engine
from cowfs.results import Aborted, Committed, Undone, Updated
from cowfs.review import rewriting
from cowfs.review.private import PrivateWorkspace

_NAMED = 3


class CopyWorkspace(PrivateWorkspace):
    """`identify` makes sure of the directory `copy`, and tells it from others of that path."""

    def __init__(
        self,
        project: str,
        store: str,
        *,
        copy: str,
        identify: Callable[[], str],
        uid: str,
        **private: Any,
    ) -> None:
        self._place, self._identify = (copy, uid), identify
        self._debt = Debt.NOTHING
        super().__init__(project, store, uid=uid, **private)

    @cached_property
    def _copy(self) -> WorkingCopy:
        return WorkingCopy(self.engine, *self._place, self._identify())

    @contextlib.contextmanager
    def _verb(self) -> Iterator[None]:
        with super()._verb(), self._copy.around(self._debt):
            yield

    @contextlib.contextmanager
    def _for_tools(self) -> Iterator[Engine]:
        with super()._verb(), self._copy.plain() as plain:
            yield plain

    def _finish_rewrite(self) -> None:
        if not rewriting.is_edit(self.engine):
            super()._finish_rewrite()
            return
        with self._copy.plain() as plain:
            rewriting.finish(plain, shares_files=True)

    @contextlib.contextmanager
    def _owing(self, debt: Debt, *, dry_run: bool = False) -> Iterator[None]:
        self._debt = Debt.NOTHING if dry_run else debt
        try:
            yield
        finally:
            self._debt = Debt.NOTHING

    def commit(self, *message: str | None, **order: Any) -> Committed:
        with self._owing(Debt.MERGES, dry_run=order.get("dry_run", False)):
            return super().commit(*message, **order)

    def abort(self, **order: Any) -> Aborted:
        with self._owing(Debt.ALL, dry_run=order.get("dry_run", False)):
            return super().abort(**order)

    def undo(self, **order: Any) -> Undone:
        with self._owing(Debt.ALL, dry_run=order.get("dry_run", False)):
            return super().undo(**order)

    def settle_text(self, *texts: Any, **order: Any) -> None:
        with self._owing(Debt.OWN):
            super().settle_text(*texts, **order)

    def update(self, *, pid: int) -> Updated:
        with self._owing(Debt.MERGES):
            return super().update(pid=pid)

    def is_surely_at(self, checkpoint: int) -> bool:
        return False  # Only a scan can tell.

    def warnings(self, *, in_place: bool, for_command: bool = False) -> list[str]:
        with self._verb():
            pass  # A new view's working copy is filled by its first verb.
        found = super().warnings(in_place=in_place, for_command=for_command)
        if missing := sorted(set(map(os.fsdecode, self._copy.unreadable))):
            more = f" and {len(missing) - _NAMED} more" if len(missing) > _NAMED else ""
            found.append(
                f"the working copy lacks what you may not read or make: "
                f"{', '.join(missing[:_NAMED])}{more}"
            )
        return found

    def _guarantee(self) -> str:
        return (
            f"{super()._guarantee()}; it covers the working copy as commands find it, not states"
            " between two commands, nor writes to a file that stays open while it is rewound"
        )
